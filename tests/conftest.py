import csv
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from phantoms import chest, grid
from rows import read_rows

settings.register_profile(
    "quick", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]


def unavailable(reason):
    """Users get a skip with its reason. CI has everything, so there it is a failure."""
    (pytest.fail if os.environ.get("HILUM_TEST_STRICT") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("HILUM_TEST_DATA", ROOT.parent / "shared/data")).resolve()
    if not (folder / "xray/manifest.csv").is_file():
        unavailable("needs the public development data; set HILUM_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def program():
    return lambda name: shutil.which(name) or unavailable(f"needs the program {name}")


@pytest.fixture(scope="session")
def films(data):
    return read_rows(data / "xray/manifest.csv")


@pytest.fixture(scope="session")
def film(data):
    return data / "xray/fullsize/frontal/nih_0529.jpg"


@pytest.fixture(scope="session")
def slices(data):
    """The rows of the CT segmentation manifest, with absolute paths."""
    folder = data / "ct/segmentation"
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as file:
        paths = ("path", "lung_mask", "lesion_mask")
        return [row | {name: row[name] and str(folder / row[name]) for name in paths} for row in csv.DictReader(file)]


@pytest.fixture(scope="session")
def clips(data):
    return read_rows(data / "sound/manifest.csv")


@pytest.fixture(scope="session")
def cough(data):
    return data / "sound/originals/cough_48k_mono.wav"


@pytest.fixture(scope="session")
def phantom():
    """The default phantom's voxels and affine. Tests must not change them."""
    shape, affine = grid()
    return chest(shape, affine), affine


@pytest.fixture(scope="session", autouse=True)
def _shared_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HILUM_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A Hilum home of the test's own, for those that record or damage something there."""
    monkeypatch.setenv("HILUM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
