import statistics

import numpy as np
from making import WITHOUT_TORCH, lines, run
from panels import PANEL, cohort, renamed, saved, screened
from sklearn.linear_model import LogisticRegression

from hilum.analytes import analytes
from hilum.api.models import import_model, set_prevalences
from hilum.training.tabular.classical import as_graph

HEADINGS = {"White cells": "WBC (10^9/L)", "Lymphocytes": "Lymphocytes (10^9/L)", "CRP": "CRP (mg/L)"}
HEADINGS |= {"LDH": "LDH (U/L)", "Platelets": "Platelets (10^9/L)"}


def reversals(folder, rows, **options):
    """Whether each row leans the other way once its pertinent negative is typed in, and the contrasts."""
    before = screened(folder, rows, explain=True, **options)
    contrasts = [each.contrasts["covid"] for each in before]
    changed = [
        row | {HEADINGS[each.name]: each.changed_to for each in contrast.pertinent_negatives}
        for row, contrast in zip(rows, contrasts, strict=True)
    ]
    leanings = [
        [each.findings["covid"].probability >= 0.5 for each in some]
        for some in (before, screened(folder, changed, **options))
    ]
    assert [each.leans == "positive" for each in contrasts] == leanings[0]
    return np.not_equal(*leanings), contrasts


def test_pertinent_negatives_reverse_the_leaning_with_few_plausible_changes(tmp_path):
    reversed_, contrasts = reversals(tmp_path, cohort(60, effect=2))
    assert reversed_.all()
    assert statistics.median(len(each.pertinent_negatives) for each in contrasts) <= 3
    ranges = {each.title: each.plausible for each in analytes().values()}
    changes = [each for contrast in contrasts for each in contrast.pertinent_negatives]
    assert all(ranges[each.name][0] <= each.changed_to <= ranges[each.name][1] for each in changes)
    assert all(0 < len(each.pertinent_positives) <= 5 for each in contrasts)


def test_they_follow_the_sites_prevalence(tmp_path, home):
    set_prevalences("labs-starter", {"covid": 0.25})
    assert reversals(tmp_path, cohort(10, effect=2))[0].all()


def test_they_are_in_the_reports_own_units_and_need_no_pytorch(tmp_path):
    changes = {
        "WBC (10^9/L)": ("WBC (/uL)", "5200"),
        "CRP (mg/L)": ("CRP (mg/dL)", "8.5"),
        "LDH (U/L)": ("LDH (ukat/L)", "7"),
    }
    done = run(
        "screen", saved(tmp_path / "a.csv", [renamed(PANEL, changes)]), "--explain", "--json", before=WITHOUT_TORCH
    )
    contrast = lines(done)[0]["contrasts"]["covid"]
    stated = {(5200, "/uL"), (8.5, "mg/dL"), (7, "ukat/L"), (0.7, "10^9/L"), (13.5, "%")}
    named = {
        (each["value"], each["unit"]) for each in contrast["pertinent_positives"] + contrast["pertinent_negatives"]
    }
    assert named <= stated
    assert (7, "ukat/L") in named
    assert "would lean negative" in contrast["text"]


def test_an_imported_model_is_explained_by_the_one_value_that_it_uses(tmp_path):
    model = LogisticRegression().fit([[0, 0], [1, 1]], [0, 1])
    model.coef_, model.intercept_ = np.array([[0.0, -4.0]]), np.array([4.8])
    (tmp_path / "a.onnx").write_bytes(as_graph(model, 2).SerializeToString())
    card = 'kind = "labs"\nclasses = ["negative", "covid"]\npreparation = { values = ["crp", "lymphocytes"] }'
    bundle = import_model(tmp_path / "a.onnx", saved(tmp_path / "a.toml", card), tmp_path / "own").folder
    reversed_, contrasts = reversals(tmp_path, cohort(10), models=bundle)
    assert reversed_.all()
    for contrast in contrasts:
        (change,) = contrast.pertinent_negatives
        assert change.name == "Lymphocytes"
        assert abs(change.changed_to - 1.2) <= 0.3
