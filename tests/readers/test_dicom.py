import subprocess

import numpy as np
import pydicom
import pytest
from making import dicom
from PIL import Image

from hilum import Refusal
from hilum.readers import read
from hilum.readers.dicom_pixels import stored_values

VALUES = np.random.default_rng(0).integers(0, 4096, (48, 64)).astype(np.uint16)


def greys(content):
    return np.asarray(read(content).image, int)


@pytest.mark.parametrize("tags", [{}, {"PresentationLUTShape": "INVERSE"}])
def test_monochrome1_is_inverted_once(tags):
    assert np.abs(greys(dicom(4095 - VALUES, "MONOCHROME1", **tags)) - greys(dicom(VALUES))).max() <= 1


def test_the_window_applies_after_the_rescale():
    shown = greys(dicom(VALUES, RescaleSlope=2, RescaleIntercept=-1000, WindowCenter=3000, WindowWidth=2000))
    assert np.abs(shown - np.clip((VALUES * 2.0 - 1000 - 2000) / 2000, 0, 1) * 255).max() <= 1


def test_a_window_that_misses_the_data_is_ignored():
    assert np.array_equal(greys(dicom(VALUES, WindowCenter=60000, WindowWidth=10)), greys(dicom(VALUES)))


@pytest.mark.parametrize(("age", "years"), [("045Y", 45), ("006M", 0.5), ("000Y", None), ("", None)])
def test_age(age, years):
    assert read(dicom(VALUES, PatientAge=age)).age_years == years


@pytest.mark.parametrize(
    "command",
    [
        ("dcmcjpeg", "+e1"),
        ("dcmcjpeg", "+el"),
        ("dcmcjpls",),
        ("dcmcrle",),
        ("dcmconv", "+tb"),
        ("dcmconv", "+ti"),
        ("dcmconv", "+td"),
        ("dcmconv", "-F"),
    ],
    ids=" ".join,
)
def test_lossless_syntaxes_written_by_dcmtk(command, program, tmp_path):
    (tmp_path / "plain").write_bytes(dicom(VALUES))
    subprocess.run([program(command[0]), *command[1:], tmp_path / "plain", tmp_path / "packed"], check=True)
    assert np.array_equal(greys((tmp_path / "packed").read_bytes()), greys(dicom(VALUES)))


@pytest.mark.parametrize(
    ("name", "tool", "window"),
    [
        ("vlut_04.dcm", "dcmj2pnm", ("+Wl", "1")),
        ("mlut_18.dcm", "dcmj2pnm", ("+Wm",)),
        ("JPGExtended.dcm", "dcmj2pnm", ("+Wm",)),
        ("examples_palette.dcm", "dcmj2pnm", ()),
        ("SC_rgb_jpeg_dcmtk.dcm", "dcmj2pnm", ()),
    ],
)
def test_pictures_match_dcmtks(name, tool, window, data, program, tmp_path):
    path = data / "formats/dicom" / name
    subprocess.run([program(tool), "+on", *window, path, tmp_path / "theirs.png"], check=True)
    ours = read(path.read_bytes()).image
    theirs = Image.open(tmp_path / "theirs.png").convert("L").resize(ours.size)
    assert np.corrcoef(np.ravel(ours), np.ravel(theirs))[0, 1] > 0.97


def test_reduced_wavelet_decoding_matches_the_full_one(data):
    path = data / "formats/dicom/RG1_J2KI.dcm"
    ours = read(path.read_bytes()).image
    full = Image.fromarray(stored_values(pydicom.dcmread(path)).astype(np.float32)).resize(ours.size)
    assert np.corrcoef(np.ravel(ours), np.ravel(full))[0, 1] < -0.99  # MONOCHROME1


@pytest.mark.parametrize(
    ("name", "code"),
    [("MR_truncated.dcm", "damaged_file"), ("reportsi.dcm", "no_image"), ("emri_small.dcm", "multiple_frames")],
)
def test_refusals(name, code, data):
    with pytest.raises(Refusal) as refusal:
        read((data / "formats/dicom" / name).read_bytes())
    assert refusal.value.code == code
