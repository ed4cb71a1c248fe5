import csv
import json

import pytest
from making import WITHOUT_TORCH, manifest, one_per_patient, run
from PIL import Image, ImageOps
from sklearn.metrics import roc_auc_score

import hilum
from hilum.api.models import set_prevalences
from hilum.datasets.splits import fold_of


@pytest.fixture(scope="module")
def unseen(films):
    return [row for row in films if fold_of(row["patient"]) == 0 and row["source"] in ("nih", "rsna")]


def test_without_torch_its_auc_is_scikit_learns_on_what_screen_prints(unseen, data, tmp_path):
    lateral = next((data / "xray/fullsize/not_frontal").iterdir())
    rows = [*unseen, {"path": lateral, "label": "normal", "patient": "x"}]
    rows[0] = rows[0] | {"label": "effusion", "patient": "=1+1"}
    path = manifest(tmp_path / "m.csv", rows)
    done = run("evaluate", "xray-starter", path, "--json", "--predictions", tmp_path / "p.csv", before=WITHOUT_TORCH)
    evaluation = json.loads(done.stdout)

    pairs = list(zip(unseen, hilum.screen([row["path"] for row in unseen]), strict=True))[1:]
    truth, scores = zip(
        *((row["label"] != "normal", each.findings["pneumonia"].probability) for row, each in pairs if each.findings),
        strict=True,
    )
    assert evaluation["findings"]["pneumonia"]["auc"] == pytest.approx(roc_auc_score(truth, scores), abs=1e-4)
    assert evaluation["refused"]["not_frontal_chest"] == len(rows) - len(truth) - 1
    assert sum(evaluation["findings"]["pneumonia"]["calls"]["effusion"].values()) == 1
    assert (evaluation["findings"]["covid"]["auc"], evaluation["findings"]["covid"]["grade"]) == (None, "unproven")
    with (tmp_path / "p.csv").open() as file:
        table = list(csv.DictReader(file))
    assert (len(table), table[0]["patient"]) == (len(rows), "'=1+1")


def test_training_inputs_are_noticed_by_content(films, unseen, tmp_path):
    seen = next(row for row in films if row["source"] == "nih" and fold_of(row["patient"]))
    Image.open(seen["path"]).save(tmp_path / "renamed.png")
    rows = [*unseen, {"path": "renamed.png", "label": "normal", "patient": "new"}]
    evaluation = hilum.evaluate("xray-starter", manifest(tmp_path / "m.csv", rows, ("path", "label", "patient")))
    assert (evaluation.trained_on, len(evaluation.predictions)) == (1, len(unseen))
    assert evaluation.findings["pneumonia"].grade == "internal"


def test_a_recorded_validation_sets_the_sites_calls(unseen, home, tmp_path):
    path, paths = manifest(tmp_path / "m.csv", unseen, ("path", "label", "patient")), [row["path"] for row in unseen]
    before = hilum.screen(paths)
    assert not hilum.evaluate("xray-starter", path).recorded
    assert hilum.screen(paths) == before

    assert hilum.evaluate("xray-starter", path, record=True).recorded
    after = [(row, each.findings) for row, each in zip(unseen, hilum.screen(paths), strict=True) if each.findings]
    assert {(each["pneumonia"].grade, each["covid"].grade) for _, each in after} == {("external", "confounded")}
    ill = [each["pneumonia"].call for row, each in after if row["label"] != "normal"]
    assert ill.count("negative") <= 0.05 * len(ill)
    assert any(each["pneumonia"].call == "negative" for _, each in after)

    assert run("models", "forget", "xray-starter").returncode == 0
    assert hilum.screen(paths) == before


def test_a_failed_validation_withdraws_the_calls(films, film, home, tmp_path):
    rows = one_per_patient(films, "nih", "normal", 90)
    for number, row in enumerate(rows):
        ImageOps.mirror(Image.open(row["path"])).save(tmp_path / f"{number}.png")
        rows[number] = row | {"path": f"{number}.png", "label": ("normal", "pneumonia")[number % 2]}
    hilum.evaluate("xray-starter", manifest(tmp_path / "m.csv", rows), record=True)
    finding = hilum.screen(film)[0].findings["pneumonia"]
    assert (finding.grade, finding.call) == ("unproven", None)


def test_a_sites_prevalence_moves_probabilities_and_not_calls(film, home):
    before = hilum.screen(film)[0].findings["pneumonia"]
    set_prevalences("xray-starter", {"pneumonia": 0.02})
    after = hilum.screen(film)[0].findings["pneumonia"]
    assert (after.call, after.prevalence) == (before.call, 0.02)
    assert after.probability < before.probability


def test_covid_against_health_alone_earns_no_covid_call(films, tmp_path):
    rows = [row for row in films if fold_of(row["patient"]) == 0 and row["source"] == "kermany"]
    rows = [row | {"label": row["label"].replace("pneumonia", "covid")} for row in rows]
    covid = hilum.evaluate("xray-starter", manifest(tmp_path / "m.csv", rows)).findings["covid"]
    assert covid.auc > 0.9
    assert (covid.grade, "other pneumonia" in covid.reason) == ("unproven", True)


def test_a_missing_mask_is_named_before_any_scoring(film, tmp_path):
    (tmp_path / "m.csv").write_text(f"path,label,patient,mask\n{film},normal,1,gone.png")
    with pytest.raises(hilum.UsageError, match=r"gone\.png does not exist"):
        hilum.evaluate("xray-starter", tmp_path / "m.csv")
