"""The `pneumonia` finding, which follows from the measurements. Its limits were set, not fitted."""

import math
from collections.abc import Mapping

from hilum.bundles.card import Bars, Calibration, FindingCard, Rule, Thresholds
from hilum.results import Call

FINDING = "pneumonia"
CLASSES = ("normal", FINDING)
POSITIVE_PERCENT = 1.0
NEGATIVE_PERCENT = 0.5
NOTABLE_LESION_ML = 10.0
_LEAST_PERCENT = 0.001
_SLOPE = 3.0


def finding_card(bars: Bars) -> FindingCard:
    low, high = rule_score(NEGATIVE_PERCENT), rule_score(POSITIVE_PERCENT)
    text = (
        f"Positive where lesions fill over {POSITIVE_PERCENT:g}% of the lungs. Negative where whole lungs have "
        f"under {NEGATIVE_PERCENT:g}%, and no lesion of {NOTABLE_LESION_ML:g} ml."
    )
    return FindingCard(
        classes=(FINDING,),
        calibration=Calibration(slope=_SLOPE, intercept=-_SLOPE * (low + high) / 2),
        thresholds=Thresholds(sensitive=low, specific=high),
        rule=Rule(text=text, bars=bars),
    )


def rule_score(lesion_percent: float) -> float:
    return math.log(max(lesion_percent, _LEAST_PERCENT))


def withheld_by_rule(measurements: Mapping[str, float]) -> dict[Call, str]:
    if measurements.get("largest_lesion_ml", 0) < NOTABLE_LESION_ML:
        return {}
    return {Call.NEGATIVE: f"The lesions are few, but one has {NOTABLE_LESION_ML:g} ml or more."}
