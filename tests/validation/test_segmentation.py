from pathlib import Path
from types import SimpleNamespace

import pytest

from hilum.bundles.card import Bars, Rule
from hilum.results import Overlap
from hilum.validation.segmentation import agreements, audit_rule

RULE = Rule(text="", bars=Bars())
GOOD = {"lesion": Overlap(100, 100, 80), "lung": Overlap(1000, 1000, 980), "marked": 2}


def row(patient, lesion, lung, marked, masks=("lung", "lesion"), label="unlabelled"):
    case = SimpleNamespace(patient=patient, source="a", label=label, masks=dict.fromkeys(masks, Path()))
    clear = {"lung on clear slices": Overlap(1000), "lesion on clear slices": Overlap(marked)}
    return SimpleNamespace(case=case, overlaps={"lesion": lesion, "lung": lung} | clear)


def test_a_patients_slices_count_as_one_volume_and_missing_masks_count_for_nothing():
    rows = [
        row("p", Overlap(90, 100, 85), Overlap(1000, 1000, 990), 0),
        row("p", Overlap(30, 0, 0), Overlap(700, 0, 0), 30, masks=["lesion"]),
        row("p", Overlap(500, 0, 0), Overlap(500, 0, 0), 500, masks=[]),
    ]
    (patient,) = agreements(rows)
    assert (patient.lesion_dice, patient.lung_dice) == pytest.approx((170 / 220, 0.99))
    assert (patient.lesion_volume_error_percent, patient.false_positive_percent) == pytest.approx((20, 1.5))
    assert patient.lesion_percent_error == pytest.approx(-1)


@pytest.mark.parametrize(
    ("count", "changes", "grade"),
    [
        (5, {}, "measured"),
        (4, {}, "unproven"),
        (5, {"lesion": Overlap(100, 100, 69)}, "unproven"),
        (5, {"lung": Overlap(1000, 1000, 940)}, "unproven"),
        (5, {"marked": 6}, "unproven"),
    ],
)
def test_every_bar_must_be_met(count, changes, grade):
    rows = [row(str(number), **GOOD | changes) for number in range(count)]
    assert audit_rule(RULE, rows, "a test").grade == grade
