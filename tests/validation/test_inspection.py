import shutil

from making import manifest, one_per_patient
from PIL import Image

from hilum.datasets.manifest import read_manifest
from hilum.modalities import modality_of
from hilum.progress import SILENT
from hilum.validation.inspection import inspect


def test_faults_in_a_manifest_are_found_and_repaired(films, tmp_path):
    rows = [row | {"split": "train"} for row in one_per_patient(films, "nih", "normal", 40)]
    shutil.copy(rows[0]["path"], tmp_path / "copy.jpg")
    Image.open(rows[1]["path"]).resize((200, 200)).point(lambda grey: grey * 0.9 + 9).save(tmp_path / "near.jpg")
    (tmp_path / "text.jpg").write_text("not a picture")
    rows[4] |= {"patient": rows[3]["patient"], "split": "test"}
    rows += [
        {"path": "copy.jpg", "label": "normal", "patient": "z-copy", "split": "test"},
        {"path": "near.jpg", "label": "normal", "patient": "z-near", "split": "test"},
        {"path": "text.jpg", "label": "normal", "patient": "z-text"},
        rows[2] | {"label": "pneumonia"},
    ]
    cases = read_manifest(manifest(tmp_path / "m.csv", rows, ("path", "label", "patient", "split")))
    dataset = inspect(cases, modality_of("xray"), SILENT)
    found = dataset.inspection

    assert list(found.unreadable) == [str(tmp_path / "text.jpg")]
    assert (rows[0]["path"], str(tmp_path / "copy.jpg")) in found.exact_duplicates
    assert found.near_duplicates == ((rows[1]["path"], str(tmp_path / "near.jpg")),)
    assert found.conflicting == (rows[2]["path"],) * 2
    assert (found.patients_merged, found.patients_in_two_splits) == (2, 2)
    assert found.counts == {"this site": {"normal": 40}}
    assert dataset.cases[-1].patient == rows[1]["patient"]
    assert {case.split for case in dataset.cases} == {"train"}
