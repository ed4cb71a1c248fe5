"""The starter on a chest of known volumes, however it was scanned and saved."""

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from making import manifest
from phantoms import (
    LEFT_LUNG,
    LESION,
    RAS,
    RIGHT_LUNG,
    Ellipsoid,
    chest,
    grid,
    points,
    reordered,
    save_enhanced,
    save_nifti,
    save_series,
)
from PIL import Image

import hilum
from hilum.ct.lobes import lobe_score


def screened(tmp_path, values, affine, save=save_nifti, **options):
    (result,) = hilum.screen(save(tmp_path / "scan.nii", values, affine), **options)
    return result


def codes(result):
    return [each.code for each in result.warnings]


@pytest.fixture(scope="module")
def upright(phantom, tmp_path_factory):
    return screened(tmp_path_factory.mktemp("upright"), *phantom)


@pytest.mark.parametrize(
    ("spacing_mm", "tilt_degrees", "save"),
    [
        ((1.1, 1.3, 1), 0, save_nifti),
        ((1.5, 1.5, 5), 0, save_enhanced),
        ((1.5, 1.5, 8), 0, save_series),
        ((1.5, 1.5, 4), 20, save_series),
        ((1.5, 1.5, 4), -15, save_nifti),
    ],
)
def test_volumes_and_sides_hold_through_thickness_and_tilt(tmp_path, upright, spacing_mm, tilt_degrees, save):
    shape, affine = grid(spacing_mm, tilt_degrees)
    result = screened(tmp_path, chest(shape, affine), affine, save)
    truth = {"right_lung_ml": RIGHT_LUNG.ml, "left_lung_ml": LEFT_LUNG.ml, "right_lesion_ml": LESION.ml}
    measured, usual = ({name: each.measurements[name] for name in truth} for each in (result, upright))
    # The network draws a lesion's edge about half a millimetre out, and misses its poles on very thick slices.
    assert measured["right_lesion_ml"] == pytest.approx(truth.pop("right_lesion_ml"), rel=0.06)
    assert {name: measured[name] for name in truth} == pytest.approx(truth, rel=0.025)
    steady = measured if spacing_mm[2] <= 5 else truth
    assert {name: measured[name] for name in steady} == pytest.approx({name: usual[name] for name in steady}, rel=0.02)
    assert (result.measurements["left_lesion_ml"], result.measurements["lesion_count"]) == (0, 1)
    assert (result.findings["pneumonia"].call, codes(result)) == ("positive", [])


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)])
def test_the_axis_order_changes_nothing_and_the_mask_lies_on_the_file(tmp_path, phantom, upright, axes):
    flips = np.where([axes[0] > 0, axes[1] < 2, axes[2] != 1], -1, 1)
    values, affine = reordered(*phantom, axes, flips)
    result = screened(tmp_path, values, affine, masks=tmp_path / "masks")
    assert result.measurements == upright.measurements
    mask = nibabel.load(tmp_path / "masks/scan.nii.gz")
    labels, at = np.asarray(mask.dataobj), points(values.shape, RAS @ mask.affine)
    assert np.mean(LESION.holds(at)[labels == 2]) > 0.9
    assert np.mean((RIGHT_LUNG.holds(at) | LEFT_LUNG.holds(at))[labels > 0]) > 0.98
    voxel_ml = abs(np.linalg.det(mask.affine)) / 1000
    assert (labels == 2).sum() * voxel_ml == pytest.approx(result.measurements["lesion_ml"], abs=0.01)


def test_zones_density_and_depth_are_those_of_the_geometry(tmp_path, phantom, upright):
    at = points(phantom[0].shape, phantom[1])
    lung, lesion, third = RIGHT_LUNG.holds(at), LESION.holds(at), RIGHT_LUNG.radii_mm[2] / 3
    for zone, inside in (("lower", at[2] < -third), ("middle", abs(at[2]) <= third), ("upper", at[2] > third)):
        expected = 100 * (lesion & inside).sum() / (lung & inside).sum()
        assert upright.measurements[f"right_{zone}_zone_lesion_percent"] == pytest.approx(expected, abs=0.6)
    assert upright.measurements["consolidation_ml"] == 0

    central = Ellipsoid((76, 6, 0), (20, 25, 30))
    dense = screened(tmp_path, chest(phantom[0].shape, phantom[1], central, lesion_hu=-50), phantom[1]).measurements
    assert dense["consolidation_ml"] > 0.85 * central.ml and dense["right_lesion_ml"] == 0
    assert dense["peripheral_share_percent"] == 0 < upright.measurements["peripheral_share_percent"] < 50


def test_clear_lungs_are_negative_only_if_they_are_whole(tmp_path, phantom):
    values, affine = chest(phantom[0].shape, phantom[1], lesion=None), phantom[1]
    assert screened(tmp_path, values, affine).findings["pneumonia"].call == "negative"
    for part, cut in ((values[:, :, 28:33], "top and bottom"), (values[:, :, :40], "top"), (values[45:], "side")):
        result = screened(tmp_path, part, affine)
        assert (result.findings["pneumonia"].call, codes(result)) == ("uncertain", ["partial_coverage"])
        assert f"at the {cut}," in result.warnings[0].message
        assert not any("zone" in name for name in result.measurements)


def test_one_large_lesion_in_large_lungs_is_not_negative(tmp_path, phantom):
    lesion = Ellipsoid((-80, 26, -20), (14.5, 14.5, 15))
    result = screened(tmp_path, chest(phantom[0].shape, phantom[1], lesion), phantom[1])
    assert result.measurements["lesion_percent"] < 0.5 and result.findings["pneumonia"].call == "uncertain"


def test_one_lung_stays_on_its_side_and_is_not_negative(tmp_path, phantom):
    result = screened(tmp_path, chest(phantom[0].shape, phantom[1], None, lungs=[LEFT_LUNG]), phantom[1])
    assert result.measurements["right_lung_ml"] == 0
    assert (result.findings["pneumonia"].call, codes(result)) == ("uncertain", ["one_lung"])
    assert result.measurements["left_lung_ml"] == pytest.approx(LEFT_LUNG.ml, rel=0.02)


@pytest.mark.parametrize(("z_mm", "region"), [((-330, -50), "abdomen"), ((50, 250), "neck"), ((-400, -150), "abdomen")])
def test_a_scan_of_another_region_is_refused_by_name(tmp_path, z_mm, region):
    shape, affine = grid((2.5, 2.5, 5), z_mm=z_mm)
    result = screened(tmp_path, chest(shape, affine, lesion=None), affine)
    assert (result.kind, result.reason.code) == ("ct", "not_chest_ct") and region in result.reason.message


def test_air_at_zero_is_converted_and_other_scales_are_refused(tmp_path, phantom, upright):
    values, affine = phantom
    shifted = values + 1024
    shifted[:12, :12] = -2000
    result = screened(tmp_path, shifted, affine)
    assert codes(result) == ["units_converted"]
    assert result.measurements["lesion_ml"] == pytest.approx(upright.measurements["lesion_ml"], rel=0.005)
    windowed = np.clip((values + 1250) / 1500, 0, 1).astype(np.float32)
    for scaled in (windowed, (windowed * 255).astype(np.uint8), windowed * 4095, values.clip(-160, 240)):
        assert screened(tmp_path, scaled, affine).reason.code == "not_hounsfield"


def test_thin_slices_far_apart_cannot_be_negative(tmp_path):
    shape, affine = grid((2, 2, 10))
    (result,) = hilum.screen(save_series(tmp_path, chest(shape, affine, None), affine, SliceThickness=1))
    assert (result.findings["pneumonia"].call, codes(result)) == ("uncertain", ["sparse_slices"])


def test_screening_again_replaces_its_own_mask_but_not_a_corrected_one(tmp_path, phantom):
    first, again = (screened(tmp_path, *phantom, masks=tmp_path / "masks").mask for _ in range(2))
    mask = nibabel.load(first)
    nibabel.save(nibabel.Nifti1Image(np.minimum(mask.dataobj, 1), mask.affine, mask.header), first)
    assert first == again != screened(tmp_path, *phantom, masks=tmp_path / "masks").mask
    assert np.max(nibabel.load(first).dataobj) == 1


def test_a_child_is_outside_the_population(tmp_path, phantom):
    (result,) = hilum.screen(save_series(tmp_path / "scan", *phantom, PatientAge="006Y"))
    assert result.reason.code == "outside_population"


def test_a_lone_dicom_slice_gets_a_mask_as_it_is_stored_and_no_call(tmp_path, phantom):
    values, affine = reordered(*phantom, (0, 1, 2), (-1, -1, 1))
    (result,) = hilum.screen(save_series(tmp_path / "one", values, affine, [27]), masks=tmp_path / "masks")
    assert (result.measurements, result.findings["pneumonia"].call, codes(result)) == (
        {},
        "uncertain",
        ["single_slice"],
    )
    lesion = np.asarray(Image.open(result.mask)).T == 2
    assert lesion.sum() > 500 and np.mean(LESION.holds(points(values.shape, affine))[:, :, 27][lesion]) > 0.95
    row = {"path": tmp_path / "one", "patient": "p", "corrected_mask": result.mask}
    evaluation = hilum.evaluate("ct-starter", manifest(tmp_path / "m.csv", [row], row))
    assert evaluation.segmentation.patients[0].lesion_dice == 1


@pytest.fixture(scope="module")
def lobes(phantom):
    """Numbered as lungmask does."""
    at = points(phantom[0].shape, phantom[1])
    return (
        LEFT_LUNG.holds(at) * np.where(at[2] > 0, 1, 2) + RIGHT_LUNG.holds(at) * (5 - (at[2] > -20) - (at[2] > 30))
    ).astype(np.uint8)


@pytest.mark.parametrize("tool", ["lungmask", "version 1", "version 2", "folder"])
def test_lobes_from_each_tool_give_the_25_point_score(tmp_path, phantom, lobes, tool):
    path = tmp_path / "lobes.nii.gz"
    if tool == "folder":
        names = ("upper_lobe_left", "lower_lobe_left", "upper_lobe_right", "middle_lobe_right", "lower_lobe_right")
        (path := tmp_path / "lobes").mkdir()
        for label, name in enumerate(names, 1):
            save_nifti(path / f"lung_{name}.nii.gz", (lobes == label).astype(np.uint8), phantom[1])
    else:
        first = {"lungmask": 0, "version 1": 12, "version 2": 9}[tool]
        labels = np.where(lobes, lobes + first, 5 * bool(first)).astype(np.uint8)
        save_nifti(path, *reordered(labels, phantom[1], (1, 0, 2), (-1, 1, -1)))
    measured = screened(tmp_path, *phantom, lobes=path).measurements
    lesion = LESION.holds(points(lobes.shape, phantom[1]))
    for label, name in ((3, "upper"), (4, "middle"), (5, "lower")):
        expected = 100 * lesion[lobes == label].mean()
        assert measured[f"right_{name}_lobe_lesion_percent"] == pytest.approx(expected, rel=0.08)
    assert (measured["left_lower_lobe_score"], measured["right_lower_lobe_score"], measured["severity_score"]) == (
        0,
        2,
        4,
    )


def test_a_lesion_that_the_lobe_mask_missed_still_scores(tmp_path, phantom, lobes):
    holed = lobes * ~LESION.holds(points(lobes.shape, phantom[1]))
    result = screened(tmp_path, *phantom, lobes=save_nifti(tmp_path / "lobes.nii", holed, phantom[1]))
    assert result.measurements["severity_score"] == 4


def test_lobes_that_do_not_fit_are_refused(tmp_path, phantom, lobes):
    two_lungs = np.select([lobes > 2, lobes > 0], [1, 2]).astype(np.uint8)
    for labels in (lobes[::-1], lobes[:, :, 1:], two_lungs, np.where(lobes == 4, 3, lobes)):
        path = save_nifti(tmp_path / "lobes.nii", labels, phantom[1])
        assert screened(tmp_path, *phantom, lobes=path).reason.code == "wrong_lobes"
    with pytest.raises(hilum.UsageError, match="one CT scan, not 2"):
        hilum.screen([tmp_path / "scan.nii"] * 2, lobes=path)


def test_lobe_scores_follow_the_published_bands():
    shares = (0, 0.4, 0.5, 4.9, 5, 25, 25.1, 49.9, 50, 75, 75.1)
    assert list(map(lobe_score, shares)) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5]


def test_a_pocket_of_gas_is_not_a_pair_of_clear_lungs(tmp_path, phantom):
    pocket = Ellipsoid((60, 0, 0), (55, 60, 22))
    assert screened(tmp_path, chest(phantom[0].shape, phantom[1], None, lungs=[pocket]), phantom[1]).status == "refused"


@settings(max_examples=25)
@given(
    cells=arrays(
        np.int16, array_shapes(min_dims=3, max_dims=3, max_side=6), elements=st.sampled_from((-1000, -850, -400, 40))
    )
)
def test_any_blocks_of_tissue_are_scored_or_refused(tmp_path, cells):
    values = np.kron(cells, np.ones((*(-(-64 // side) for side in cells.shape[:2]), 1), np.int16))
    Image.fromarray((values[:, :, 0] // 5 + 200).astype(np.uint8)).save(tmp_path / "slice.png")
    paths = [save_nifti(tmp_path / "scan.nii", values, np.diag([3.9, 3.9, 9, 1])), tmp_path / "slice.png"]
    for result in hilum.screen(paths, kind="ct", masks=tmp_path / "masks", report=tmp_path / "report.html"):
        assert bool(result.reason) != bool(result.mask)
        assert all(0 <= value < np.inf for value in result.measurements.values())
