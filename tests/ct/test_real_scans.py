"""The starter on real scans and slices."""

import csv
import re

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from making import WITHOUT_TORCH, lines, manifest, run
from phantoms import RAS, reordered, save_enhanced, save_nifti, save_series
from PIL import Image
from scipy import ndimage

import hilum
from hilum.bundles.bundle import open_bundle
from hilum.bundles.runtime import Graph
from hilum.datasets.splits import fold_of

NAMES = ("covid_P002_dicom", "normal_normal001", "pneumonia_cap001")


@pytest.fixture(scope="module")
def screened(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    paths = [path for name in NAMES for path in (data / "ct/volumes").glob(f"{name}*")]
    done = run("screen", *paths, "--json", "--masks", folder, "--report", folder / "report.html", before=WITHOUT_TORCH)
    assert done.returncode == 0, done.stderr
    return dict(zip(NAMES, lines(done), strict=True)), folder


def test_the_normal_scan_is_negative_and_the_others_positive(screened):
    results, _ = screened
    assert [each["findings"]["pneumonia"]["call"] for each in results.values()] == ["positive", "negative", "positive"]
    assert {each["findings"]["pneumonia"]["grade"] for each in results.values()} == {"measured"}
    assert results["normal_normal001"]["measurements"]["lesion_percent"] < 0.5


@pytest.mark.parametrize("name", ["covid_P002_dicom", "pneumonia_cap001"])
def test_the_sides_agree_with_the_radiologists(screened, data, name):
    with (data / "ct/volumes/slice_labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["volume"].startswith(name)]
    flags = {
        side: np.array(
            [any(row[lobe] == "1" for lobe in row if re.fullmatch(f"{side[0].upper()}.L", lobe)) for row in rows]
        )
        for side in ("left", "right")
    }
    mask = nibabel.as_closest_canonical(nibabel.load(screened[1] / f"{name}.nii.gz"))
    lesions, middle = np.asarray(mask.dataobj) == 2, round(ndimage.center_of_mass(np.asarray(mask.dataobj) > 0)[0])
    found = {"left": lesions[:middle].sum(axis=(0, 1)), "right": lesions[middle:].sum(axis=(0, 1))}
    measured = screened[0][name]["measurements"]
    assert max(found, key=lambda side: found[side].sum()) == max(found, key=lambda side: measured[f"{side}_lesion_ml"])
    for side, flagged in flags.items():
        if flagged.any():
            assert found[side][flagged].mean() > 2 * found[side][~flagged].mean()


def test_the_report_has_three_planes_and_the_table(screened):
    page = (screened[1] / "report.html").read_text()
    assert [page.count(f"<figcaption>{plane}") for plane in ("Axial", "Coronal", "Sagittal")] == [6, 6, 6]
    assert page.count("Consolidation volume") == 3


def test_a_dicom_series_scores_as_its_conversion_by_itk(screened, data, tmp_path):
    folder = data / "ct/volumes/covid_P002_dicom"
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    sitk.WriteImage(sitk.DICOMOrient(image, "SAR"), tmp_path / "scan.nrrd")
    (result,) = hilum.screen(tmp_path / "scan.nrrd")
    assert result.measurements == pytest.approx(screened[0][folder.name]["measurements"], abs=0.02)
    mask = sitk.ReadImage(screened[1] / f"{folder.name}.nii.gz")
    assert mask.GetSize() == image.GetSize() and np.allclose(mask.GetOrigin(), image.GetOrigin(), atol=0.01)
    assert np.median(sitk.GetArrayFromImage(image)[sitk.GetArrayFromImage(mask) == 1]) < -700


@pytest.mark.parametrize("save", [save_nifti, save_series, save_enhanced])
def test_format_and_orientation_change_nothing(screened, data, tmp_path, save):
    scan = nibabel.load(data / "ct/volumes/normal_normal001.nii.gz")
    turned = reordered(np.asarray(scan.dataobj), RAS @ scan.affine, (1, 0, 2), (-1, -1, -1))
    (result,) = hilum.screen(save(tmp_path / "scan.nii", *turned))
    assert result.measurements == pytest.approx(screened[0]["normal_normal001"]["measurements"], abs=0.02)


def test_noise_a_sharp_kernel_and_thick_slices_move_the_result_little(screened, data, tmp_path):
    scan = nibabel.load(data / "ct/volumes/pneumonia_cap001.nii.gz")
    values, affine = np.asarray(scan.dataobj, np.float32), RAS @ scan.affine
    changed = {
        "noisy": (values + np.random.default_rng(0).normal(0, 30, values.shape), affine),
        "sharp": (values + 0.7 * (values - ndimage.uniform_filter(values, (3, 3, 1))), affine),
        "thick": (values.reshape(*values.shape[:2], -1, 3).mean(axis=3), affine @ np.diag([1, 1, 3, 1])),
    }
    original = screened[0]["pneumonia_cap001"]["measurements"]
    for result in hilum.screen([save_nifti(tmp_path / f"{name}.nii", *each) for name, each in changed.items()]):
        assert result.measurements["lung_ml"] == pytest.approx(original["lung_ml"], rel=0.04)
        assert result.measurements["lesion_percent"] == pytest.approx(original["lesion_percent"], rel=0.2)


def test_other_regions_scouts_and_maps_are_refused_by_cause(data):
    causes = {
        "693_J2KR.dcm": "head",
        "ct_gantry_tilt.zip": "head",
        "explicit_VR-UN.dcm": "abdomen",
        "bad_sequence.dcm": "neck",
        "CT_small.dcm": "field of view",
        "eCT_Supplemental.dcm": "Hounsfield",
        "cd_export/98892001/CT2N/6293": "scout",
    }
    for result, cause in zip(
        hilum.screen([data / "formats/dicom" / name for name in causes]), causes.values(), strict=True
    ):
        assert cause in result.reason.message


def test_a_picture_of_a_slice_gets_a_mask_of_its_size_and_no_numbers(slices, tmp_path):
    row = max((row for row in slices if row["patient"] == "coronacases_004"), key=lambda row: int(row["lesion_pixels"]))
    Image.open(row["path"]).resize((1024, 1024), Image.Resampling.BICUBIC).save(tmp_path / "large.png")
    (result,) = hilum.screen(tmp_path / "large.png", masks=tmp_path / "masks")
    assert (result.kind, result.measurements, result.findings["pneumonia"].call) == ("ct", {}, "uncertain")
    found = np.asarray(Image.open(tmp_path / "masks/large.png")) == 2
    drawn = np.asarray(Image.open(row["lesion_mask"]).resize((1024, 1024))) > 127
    assert drawn[found].mean() > 0.8 and found[drawn].mean() > 0.5


def test_forcing_the_wrong_kind_is_refused(data, film):
    assert hilum.screen(data / "ct/volumes/normal_normal001.nii.gz", kind="xray")[0].reason.code == "not_frontal_chest"
    assert hilum.screen(film, kind="ct")[0].reason.code == "not_chest_ct"


def test_evaluate_gives_the_dice_of_the_written_masks_and_leaves_out_known_patients(slices, tmp_path):
    rows = [row for row in slices if fold_of(row["patient"]) == 0] + slices[30:33]
    path = manifest(tmp_path / "m.csv", rows, ("path", "patient", "source", "lung_mask", "lesion_mask"))
    evaluation = hilum.evaluate("ct-starter", path, report=tmp_path / "report.html")
    assert evaluation.trained_on >= 3 and evaluation.findings["pneumonia"].grade == "measured"
    own = [row for row in rows if row["patient"] == "coronacases_004"]
    results = hilum.screen([row["path"] for row in own], kind="ct", masks=tmp_path / "masks")
    pairs = [(each.mask, row["lesion_mask"]) for each, row in zip(results, own, strict=True) if each.mask]
    found, drawn = (np.array([Image.open(path) for path in paths]) >= 2 for paths in zip(*pairs, strict=True))
    (patient,) = [each for each in evaluation.segmentation.patients if each.patient == "coronacases_004"]
    assert patient.lesion_dice == pytest.approx(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))
    assert patient.lesion_volume_error_percent == pytest.approx(100 * (found.sum() / drawn.sum() - 1))
    assert patient.lesion_dice > 0.6 and patient.lung_dice > 0.97
    assert "Worst outlines" in (tmp_path / "report.html").read_text()


def test_a_slice_is_outlined_alike_alone_and_in_a_batch():
    graph = Graph.of(open_bundle("ct-starter"), "segmenter.onnx")
    batch = np.random.default_rng(0).standard_normal((4, 1, *graph.input_px[::-1]), np.float32)
    alone = np.concatenate([graph.run(each[None])["logits"] for each in batch])
    np.testing.assert_allclose(graph.run(batch)["logits"], alone, atol=1e-3)
