import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import dicom, picture
from PIL import Image

from hilum import Refusal
from hilum.readers import read

RAMP = np.add.outer(np.arange(40) * 2, np.arange(60) * 2).astype(np.uint8)


def correlation(radiograph, expected):
    return np.corrcoef(np.ravel(radiograph.image), np.ravel(expected))[0, 1]


@pytest.mark.parametrize("format_name", ["PNG", "TIFF", "BMP"])
@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_every_mode_gives_the_same_greys(format_name, mode):
    assert np.array_equal(read(picture(Image.fromarray(RAMP).convert(mode), format_name)).image, RAMP)


@pytest.mark.parametrize("format_name", ["PNG", "TIFF"])
@pytest.mark.parametrize("scale", [4, 16, 257])
def test_deep_pictures_use_the_whole_range_whatever_their_bits(format_name, scale):
    radiograph = read(picture(RAMP.astype(np.uint16) * scale, format_name))
    assert radiograph.image.getextrema() == (0, 255)
    assert correlation(radiograph, RAMP) > 0.999


def test_transparent_pixels_are_black():
    assert np.max(read(picture(np.dstack([RAMP, np.zeros_like(RAMP)]))).image) == 0


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_orientation_is_applied(format_name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    radiograph = read(picture(np.rot90(RAMP, turns).copy(), format_name, exif=exif))
    assert radiograph.size_px == (60, 40)
    assert correlation(radiograph, RAMP) > 0.99


def test_a_cameras_orientations_agree(data):
    upright, *others = (read(path.read_bytes()) for path in sorted((data / "formats/jpeg_exif").iterdir()))
    assert len(others) == 4
    assert all(correlation(each, upright.image) > 0.97 for each in others)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty_file"),
        (b"BMI,weight\n22,70\n", "unsupported_format"),
        (picture(RAMP, "JPEG")[:-200], "damaged_file"),
        (picture(RAMP, "TIFF", save_all=True, append_images=[Image.fromarray(RAMP)]), "multiple_frames"),
        (picture(Image.new("1", (9100, 9000))), "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(content, code):
    with pytest.raises(Refusal) as refusal:
        read(content)
    assert refusal.value.code == code


@given(
    st.sampled_from([picture(RAMP, name) for name in ("PNG", "JPEG", "TIFF")] + [dicom(RAMP.astype(np.uint16))]),
    st.lists(st.tuples(st.integers(0, 600), st.integers(0, 255)), max_size=4),
    st.integers(1, 6000),
)
@pytest.mark.filterwarnings("ignore")
def test_damaged_bytes_are_read_or_refused(original, changes, length):
    content = bytearray(original)
    for place, value in changes:
        content[place % len(content)] = value
    try:
        assert read(bytes(content[:length])).image.mode == "L"
    except Refusal as refusal:
        assert refusal.remedy
