import pytest
from making import lines, run
from phantoms import LESION, Ellipsoid, chest, grid, save_nifti, save_series

import hilum

SMALLER = Ellipsoid(LESION.centre_mm, (22, 24, 30))
PROTOCOL = {"PatientID": "p-4711", "PatientBirthDate": "19600101", "ConvolutionKernel": "B30f", "KVP": 120}


@pytest.fixture(scope="module")
def first(phantom, tmp_path_factory):
    return save_series(tmp_path_factory.mktemp("first"), *phantom, StudyDate="20260301", **PROTOCOL)


def later(folder, spacing_mm=(2, 2, 4), **tags):
    shape, affine = grid(spacing_mm)
    return save_series(folder, chest(shape, affine, SMALLER), affine, **PROTOCOL | {"StudyDate": "20260315"} | tags)


def test_the_change_is_that_of_the_lesion(first, tmp_path):
    done = run("compare", first, later(tmp_path / "later"), "--json", "--report", tmp_path / "report.html")
    (compared,) = lines(done)
    assert (done.returncode, compared["days"], compared["warnings"]) == (0, 14, [])
    assert compared["changes"]["lesion_ml"]["difference"] == pytest.approx(SMALLER.ml - LESION.ml, rel=0.05)
    assert compared["changes"].keys() == compared["after"]["measurements"].keys()
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 6 and "points" in page and "p-4711" not in page + done.stdout


def test_each_difference_of_protocol_is_named(first, tmp_path):
    second = later(tmp_path, (2, 2, 8), ConvolutionKernel="B70f", KVP=100, ContrastBolusAgent="Iohexol")
    (warning,) = hilum.compare(first, second).warnings
    assert warning.code == "protocols_differ"
    assert all(each in warning.message for each in ("4 mm, then 8 mm", "B70f", "100 kV", "contrast in the second"))


def test_files_without_headers_confirm_nothing(first, phantom, tmp_path):
    warnings = hilum.compare(first, save_nifti(tmp_path / "a.nii", *phantom)).warnings
    assert [each.code for each in warnings] == ["patient_unconfirmed", "protocol_unknown"]


@pytest.mark.parametrize(
    ("tags", "code"),
    [
        ({"PatientID": "other"}, "different_patients"),
        ({"PatientBirthDate": "19710203"}, "different_patients"),
        ({"StudyDate": "20260101"}, "wrong_order"),
    ],
)
def test_another_patient_and_the_wrong_order_are_errors(first, tmp_path, tags, code):
    with pytest.raises(hilum.UsageError) as raised:
        hilum.compare(first, later(tmp_path, **tags))
    assert raised.value.code == code


def test_a_refused_scan_exits_1_with_its_cause(first, tmp_path):
    done = run("compare", first, tmp_path / "missing.nii")
    assert done.returncode == 1 and "no such file" in done.stderr
