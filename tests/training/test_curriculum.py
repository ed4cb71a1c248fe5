import numpy as np
import pytest

from hilum.datasets.findings import findings_of
from hilum.datasets.manifest import Case
from hilum.training.curriculum import lessons
from hilum.training.recipes import Recipe

GROUPS = [("both", "AP", "pneumonia", 80), ("both", "AP", "normal", 20), ("both", "PA", "pneumonia", 20)]
GROUPS += [("both", "PA", "normal", 80), ("collected", "AP", "covid", 50)]
ROWS = [group[:3] for group in GROUPS for _ in range(group[3])]
CASES = [Case(None, label, str(at), source=source, view=view) for at, (source, view, label) in enumerate(ROWS)]
FINDINGS = findings_of({"normal", "pneumonia", "covid"})


def test_a_one_sided_source_shapes_a_head_but_not_the_encoder():
    tuning, frozen = lessons(CASES, FINDINGS, Recipe(name=""))
    assert (tuning.chances > 0).tolist() == [case.source == "both" for case in CASES]
    assert not tuning.taught[:, 1].any()
    assert frozen.taught.tolist() == [[False, case.label != "normal"] for case in CASES]


def test_the_offsets_take_away_what_the_view_tells():
    tuning, _ = lessons(CASES, FINDINGS, Recipe(name=""))
    assert tuning.offsets[[0, 199], 0] == pytest.approx(np.log([4, 1 / 4]), abs=0.05)


def test_without_balance_everything_teaches():
    tuning, frozen = lessons(CASES, FINDINGS, Recipe(name="", balance=False))
    assert (frozen, tuning.offsets.any(), np.ptp(tuning.chances)) == (None, False, 0)
