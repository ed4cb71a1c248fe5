import json
import shutil

import pytest
from making import lines, run

import hilum
from hilum import UsageError
from hilum.bundles.bundle import STARTERS, open_bundle, publish
from hilum.bundles.site import record_path


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STARTERS / "xray-starter", tmp_path / "copy")


def test_the_starter_is_small_credited_and_free_of_paths():
    bundle = open_bundle("xray-starter")
    files = list(bundle.folder.iterdir())
    assert sum(file.stat().st_size for file in files) < 25 * 2**20
    assert {file.suffix for file in files} == {".onnx", ".json", ".txt"}
    assert not any(mark in file.read_bytes() for file in files for mark in (b"site-packages", b".py"))
    assert bundle.card.credits
    assert "non-commercial" in bundle.card.terms


def test_a_changed_graph_is_noticed(copy):
    with (copy / "classifier.onnx").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(UsageError, match="checksum"):
        open_bundle(copy)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"format": 2}, "newer_bundle"),
        ({"files": {"../other": "0"}}, "damaged_bundle"),
        ({"kind": 3}, "damaged_bundle"),
    ],
)
def test_a_card_that_cannot_be_trusted(copy, change, code):
    card = copy / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(UsageError) as error:
        open_bundle(copy)
    assert error.value.code == code


def test_a_bundle_is_never_overwritten(copy):
    with pytest.raises(UsageError, match="already exists"):
        publish(open_bundle("xray-starter"), copy)


def test_a_damaged_site_validation_is_an_error_not_a_silent_return_to_the_card(home, film):
    path = record_path(open_bundle("xray-starter"))
    path.parent.mkdir(parents=True)
    path.write_text("{")
    with pytest.raises(UsageError, match="validation"):
        hilum.screen(film)


def test_the_compiled_cache_may_be_damaged_or_absent(home, film, monkeypatch):
    def screen():
        return lines(run("screen", film, "--json"))

    expected = screen()
    blobs = list(home.rglob("*.blob"))
    assert expected
    assert blobs
    assert screen() == expected
    for blob in blobs:
        blob.chmod(0o600)
        blob.write_bytes(blob.read_bytes()[: blob.stat().st_size // 2])
    assert screen() == expected
    monkeypatch.setenv("HILUM_HOME", str(blobs[0]))
    assert screen() == expected
