from pathlib import Path

import numpy as np
import pytest
from making import manifest, one_per_patient
from panels import PANEL, saved, screened
from scipy.special import expit

import hilum
from hilum.bundles.bundle import open_bundle
from hilum.readers import Input
from hilum.screening.screener import content_hash

KINDS = ("xray_pneumonia", "ct_pneumonia", "labs_covid", "cough_covid")


@pytest.fixture(scope="module")
def fusion(tmp_path_factory):
    """Each result is an equally good witness, and one in four is missing."""
    folder, random = tmp_path_factory.mktemp("fusion"), np.random.default_rng(0)
    rows = [
        {"patient": number, "label": "covid" if number % 2 else "negative"}
        | {kind: f"{expit(random.normal(number % 2 - 0.5)):.4f}" * (random.random() > 0.25) for kind in KINDS}
        for number in range(1500)
    ]
    return hilum.train("fusion", saved(folder / "cases.csv", rows), folder / "model")


def test_it_beats_each_result_alone_and_tolerates_missing_ones(fusion, tmp_path):
    finding = fusion.evaluation.findings["covid"]
    assert (finding.auc > 0.85, finding.grade) == (True, "internal")  # one alone has 0.76
    rows = [dict.fromkeys(KINDS[:count], "0.8") for count in (2, 1)] + [{"ct_pneumonia": "80"}]
    both, one, wrong = screened(tmp_path, rows, models=fusion.bundle.folder)
    assert 0.6 < one.findings["covid"].probability < both.findings["covid"].probability
    assert wrong.reason.code == "implausible_value"


def test_in_triage_a_sound_never_lowers_it(fusion, cough, tmp_path):
    panel = saved(tmp_path / "a.csv", [PANEL])
    without, with_sound = (
        hilum.triage(paths, models=fusion.bundle.folder).results for paths in ([panel], [panel, cough])
    )
    assert with_sound[1].findings["covid"].probability < 0.5
    assert (without[-1].kind, without[-1].findings["covid"].call) == ("fusion", "positive")
    assert with_sound[-1].findings == without[-1].findings


def test_it_learns_from_files_of_xray_and_ct_without_the_models_own_patients(data, films, tmp_path):
    seen = open_bundle("xray-starter").seen()
    rows = []
    for label in ("normal", "pneumonia"):
        own = one_per_patient(films, "kermany", label, 150)
        unseen = [row for row in own if content_hash(Input.at(Path(row["path"])).read()) not in seen]
        rows += unseen + [row for row in own if row not in unseen][:3]
    # Under their own names, all the patients whom the starter never saw would be in the test fold.
    rows = [row | {"patient": f"new {row['patient']}"} for row in rows]
    scans = sorted((data / "ct/classification").rglob("*.*g"))[::20][:40]
    rows += [row | {"path": scan} for row, scan in zip(rows[::-1], scans, strict=False)]
    training = hilum.train(
        "fusion", manifest(tmp_path / "a.csv", rows, ("path", "label", "patient")), tmp_path / "model"
    )
    card = training.bundle.card
    assert {"xray_pneumonia", "ct_pneumonia"} <= set(card.columns)
    assert card.preparation["models"]["xray"] == open_bundle("xray-starter").digest
    assert training.evaluation.findings["pneumonia"].auc > 0.85
