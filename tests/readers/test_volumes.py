import gzip
import shutil
import subprocess
import zipfile

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from phantoms import RAS, encoded, reordered, save_enhanced, save_nifti, save_series, slice_dataset

from hilum import Refusal
from hilum.readers import Input, find_inputs, volume_files

VALUES = np.random.default_rng(0).integers(-1000, 1000, (7, 6, 9), dtype=np.int16)
AFFINE = np.array([[0.7, 0, 0, -20], [0, 0.9, 0, 31], [0, 0, 2.5, -400], [0, 0, 0, 1]])
TILTED = np.array([[0.7, 0, 0, -20], [0, 0.85, 0, 31], [0, -0.29, 2.5, -400], [0, 0, 0, 1]])
layouts = st.tuples(st.permutations(range(3)), st.tuples(*[st.sampled_from((1, -1))] * 3))


def assert_original(path, affine=AFFINE):
    volume = Input.at(path).read()
    np.testing.assert_array_equal(volume.values.T, VALUES)
    np.testing.assert_allclose(volume.grid.upright.affine, affine, atol=1e-3)
    return volume


def refusal(path):
    with pytest.raises(Refusal) as raised:
        Input.at(path).read()
    return raised.value


@given(layout=layouts, affine=st.sampled_from((AFFINE, TILTED)))
def test_every_axis_order_gives_one_volume_and_a_mask_on_its_own_grid(tmp_path, layout, affine):
    values, stored = reordered(VALUES, affine, *layout)
    volume = assert_original(save_nifti(tmp_path / "scan.nii", values, stored), affine)
    volume_files.write_mask((volume.values > 0).view(np.uint8), volume.grid, tmp_path / "mask.nii.gz")
    mask = nibabel.load(tmp_path / "mask.nii.gz")
    np.testing.assert_array_equal(mask.dataobj, values > 0)
    np.testing.assert_allclose(RAS @ mask.affine, stored, atol=1e-3)
    assert volume_files.is_own_mask(tmp_path / "mask.nii.gz") and not volume_files.is_own_mask(tmp_path / "scan.nii")


@given(layout=layouts)
def test_dicom_slices_may_lie_in_any_plane_and_run_either_way(tmp_path, layout):
    shutil.rmtree(tmp_path / "series", ignore_errors=True)
    assert_original(save_series(tmp_path / "series", *reordered(VALUES, AFFINE, *layout)))


def test_a_tilted_series_and_an_enhanced_file_keep_their_geometry(tmp_path):
    assert_original(save_series(tmp_path / "series", VALUES, TILTED), TILTED)
    assert_original(save_enhanced(tmp_path / "enhanced", VALUES, TILTED), TILTED)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "packed.nrrd"])
def test_itk_agrees_on_what_it_converts_and_on_the_mask(tmp_path, name):
    folder = save_series(tmp_path / "series", *reordered(VALUES, AFFINE, (0, 1, 2), (-1, 1, 1)))
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    sitk.WriteImage(image, tmp_path / name, useCompression="packed" in name)
    assert_original(tmp_path / name)
    volume = assert_original(folder)
    volume_files.write_mask((volume.values > 0).view(np.uint8), volume.grid, tmp_path / "mask.nii.gz")
    overlaid = sitk.Resample(sitk.ReadImage(tmp_path / "mask.nii.gz"), image, interpolator=sitk.sitkNearestNeighbor)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(overlaid), sitk.GetArrayFromImage(image) > 0)


@pytest.mark.parametrize("tool", [("dcmcjpeg",), ("dcmcjpls",), ("dcmcrle",), ("dcmconv", "+td"), ("dcmconv", "+tb")])
def test_series_compressed_by_dcmtk_are_decoded(tmp_path, program, tool):
    for file in list(save_series(tmp_path, VALUES, AFFINE).iterdir()):
        subprocess.run([program(tool[0]), *tool[1:], file, file], check=True)
    assert_original(tmp_path)


def test_scaled_floats_metres_a_fourth_axis_and_nifti_2_are_read(tmp_path):
    image = nibabel.Nifti2Image((VALUES[..., None] / 2 + 7).astype(">f4"), np.diag([1e-3] * 3 + [1]) @ RAS @ AFFINE)
    image.header.set_xyzt_units("meter")
    image.header.set_slope_inter(2, -14)
    nibabel.save(image, tmp_path / "a.nii")
    assert_original(tmp_path / "a.nii")


def test_a_nrrd_in_ras_is_read_and_one_that_names_another_file_is_not(tmp_path):
    header = {"space": "RAS", "space directions": (RAS @ AFFINE)[:3, :3].T, "space origin": (RAS @ AFFINE)[:3, 3]}
    nrrd.write(str(tmp_path / "a.nrrd"), VALUES, header | {"encoding": "bzip2"})
    assert_original(tmp_path / "a.nrrd")
    nrrd.write(str(tmp_path / "b.nhdr"), VALUES, header)
    assert refusal(tmp_path / "b.nhdr").code == "unsupported_format"


def test_a_file_without_orientation_is_refused_and_not_guessed(tmp_path):
    nibabel.save(nibabel.Nifti1Image(VALUES, None), tmp_path / "a.nii")
    mirrored = nibabel.Nifti1Image(VALUES, AFFINE)
    mirrored.set_qform(np.diag([-1, 1, 1, 1]) @ AFFINE, 1)
    nibabel.save(mirrored, tmp_path / "b.nii")
    nrrd.write(str(tmp_path / "a.nrrd"), VALUES, {"spacings": (1, 1, 2)})
    save_series(tmp_path / "series", VALUES, AFFINE, PixelSpacing=None)
    assert {refusal(path).code for path in tmp_path.iterdir()} == {"no_geometry"}


def test_a_header_that_claims_too_much_is_refused_before_any_voxel(tmp_path):
    header = nibabel.Nifti1Image(VALUES, AFFINE).header
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(400)))
    assert refusal(tmp_path / "a.nii.gz").code == "too_large"
    assert refusal(save_nifti(tmp_path / "b.nii", np.stack([VALUES] * 2, 3), AFFINE)).code == "multiple_volumes"


@given(name=st.sampled_from(("a.nii", "a.nii.gz")), share=st.floats(0.01, 0.98), damage=st.binary(max_size=4))
def test_damage_is_refused_or_read_and_never_raises_anything_else(tmp_path, name, share, damage):
    data = save_nifti(tmp_path / name, VALUES, AFFINE).read_bytes()
    at = int(share * len(data))
    (tmp_path / name).write_bytes(data[:at] + damage + data[at + len(damage) :] * bool(damage))
    try:
        volume = Input.at(tmp_path / name).read()
    except Refusal:
        return
    assert damage and (name == "a.nii" or np.array_equal(volume.values.T, VALUES))


def test_a_missing_slice_is_interpolated_and_said_and_a_wide_gap_is_named(tmp_path):
    volume = Input.at(save_series(tmp_path / "a", VALUES, AFFINE, [0, 1, 2, 3, 5, 6, 7, 8])).read()
    np.testing.assert_allclose(volume.values[4].T, VALUES[:, :, [3, 5]].mean(axis=2), atol=0.5)
    np.testing.assert_array_equal(volume.values[5:].T, VALUES[:, :, 5:])
    assert [each.code for each in volume.notices] == ["uneven_slices"]
    refused = refusal(save_series(tmp_path / "b", VALUES, AFFINE, [0, 1, 2, 7, 8]))
    assert refused.code == "missing_slices" and "12.5 mm after slice 3" in refused.cause


def test_copies_of_slices_are_dropped_and_a_second_pass_is_refused(tmp_path):
    save_series(tmp_path, VALUES, AFFINE)
    save_series(tmp_path, VALUES, AFFINE, prefix="copy")
    assert assert_original(tmp_path).notices == ()
    save_series(tmp_path, -VALUES, AFFINE, prefix="copy")
    assert refusal(tmp_path).code == "doubled_slices"


def test_each_series_of_a_folder_is_its_own_input_and_patients_are_never_merged(tmp_path):
    save_series(tmp_path, VALUES, AFFINE, range(5), prefix="a", SeriesNumber=2, PatientID="1")
    save_series(tmp_path, VALUES, AFFINE, range(5, 9), prefix="b", SeriesNumber=2, PatientID="2")
    scout = slice_dataset(VALUES, AFFINE, 0, SeriesNumber=2, PatientID="1", ImageType=["ORIGINAL", "LOCALIZER"])
    (tmp_path / "c").write_bytes(encoded(scout))
    (tmp_path / "notes.txt").write_text("notes")
    found = list(find_inputs([tmp_path]))
    assert [(each.name, each.series) for each in found] == [
        (str(tmp_path), "series 2, 5 images"),
        (str(tmp_path), "series 2, 4 images"),
        (str(tmp_path / "c"), "series 2, 1 image"),
        (str(tmp_path / "notes.txt"), None),
    ]
    assert (refusal(tmp_path).code, refusal(tmp_path / "c").code) == ("several_inputs", "scout")


def test_a_series_goes_on_into_the_next_folder_of_a_zip_but_a_copy_does_not(tmp_path):
    save_series(tmp_path / "disc/1", VALUES, AFFINE, range(4))
    save_series(tmp_path / "disc/2", VALUES, AFFINE, range(4, 9))
    with zipfile.ZipFile(tmp_path / "disc.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in (tmp_path / "disc").rglob("IM*"):
            archive.write(file, file.relative_to(tmp_path))
    assert_original(tmp_path / "disc.zip")
    save_series(tmp_path / "disc/3", VALUES, AFFINE)
    assert [each.name for each in find_inputs([tmp_path / "disc"])] == [f"{tmp_path}/disc", f"{tmp_path}/disc/3"]


def test_a_damaged_slice_refuses_its_series(tmp_path):
    file = save_series(tmp_path, VALUES, AFFINE) / "IM3"
    file.write_bytes(file.read_bytes()[:-20])
    assert refusal(tmp_path).code == "damaged_file"


def test_a_real_tilted_and_uneven_series_is_resampled(data):
    volume = Input.at(data / "formats/dicom/ct_gantry_tilt.zip").read()
    affine = volume.grid.upright.affine
    assert np.degrees(np.arctan2(abs(affine[2, 1]), affine[1, 1])) == pytest.approx(18.5, abs=0.1)
    assert affine[2, 2] * (len(volume.values) - 1) == pytest.approx(4.22 + 4.22 + 1.14 + 7.38 + 7.38, abs=0.05)
    assert [each.code for each in volume.notices] == ["uneven_slices"]


def test_stray_files_and_subfolders_do_not_split_a_series(tmp_path):
    save_series(tmp_path / "1", VALUES, AFFINE, range(4))
    save_series(tmp_path / "1/IM1-other", VALUES, AFFINE, series="9.9", ImageType=["DERIVED", "CT_SOM5 MIP"])
    save_series(tmp_path / "2", VALUES, AFFINE, range(4, 9), RescaleType="US")
    (tmp_path / "2/CONTENT.XML.gz").write_bytes(gzip.compress(b"<index/>"))
    assert_original(tmp_path)
    assert refusal(tmp_path / "1/IM1-other").code == "projection"


@pytest.mark.parametrize(("offset_mm", "acquisition"), [(1.25, 2), (0.1, 1)])
def test_a_second_pass_at_other_positions_is_refused(tmp_path, offset_mm, acquisition):
    moved = AFFINE.copy()
    moved[2, 3] += offset_mm
    save_series(tmp_path, VALUES, AFFINE, AcquisitionNumber=1)
    save_series(tmp_path, -VALUES, moved, prefix="second", AcquisitionNumber=acquisition)
    assert refusal(tmp_path).code == "doubled_slices"
