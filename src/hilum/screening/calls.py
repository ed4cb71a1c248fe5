"""From a raw score to a probability and a call."""

from collections.abc import Mapping, Sequence

import numpy as np

from hilum.bundles.card import Calibration, FindingCard
from hilum.odds import logit, sigmoid
from hilum.results import Call, Finding

_CANNOT_RULE_OUT = "The score is low, but the model has not been validated away from its training sites."
_WIDER_NOT_POSITIVE = "The score is high, but that of the finding which includes it is not."
_UNSTEADY = "The score is too unsteady to call."


def probability(score: float, calibration: Calibration, prevalence: float | None = None) -> float:
    """The calibrated probability, moved by Bayes' rule to `prevalence` if one is given."""
    return float(sigmoid(calibration.slope * score + _intercept(calibration, prevalence)))


def even_score(calibration: Calibration, prevalence: float | None) -> float:
    """The score whose probability is a half."""
    return -_intercept(calibration, prevalence) / calibration.slope


def ungraded_call(score: float, spread: float, card: FindingCard) -> Call:
    """The call by the thresholds alone. A score within its own spread of a threshold is uncertain."""
    if card.thresholds is None:
        return Call.UNCERTAIN
    one, other = card.thresholds.sensitive, card.thresholds.specific
    if one < score - spread > other:
        return Call.POSITIVE
    return Call.NEGATIVE if one > score + spread < other else Call.UNCERTAIN


def judge(
    scores: Sequence[Sequence[float]],
    spreads: Sequence[Sequence[float]],
    withheld: Sequence[Mapping[Call, str]],
    cards: Mapping[str, FindingCard],
    prevalences: Mapping[str, float],
) -> list[dict[str, Finding]]:
    """For each of several inputs, each finding with its probability and the call that its grade and the input allow."""
    findings: list[dict[str, Finding]] = [{} for _ in scores]
    slopes = [card.calibration.slope for card in cards.values()]
    intercepts = [_intercept(card.calibration, prevalences.get(name)) for name, card in cards.items()]
    alone = sigmoid(np.reshape(scores, (len(scores), len(cards))) * slopes + intercepts)
    for column, (name, card) in enumerate(cards.items()):
        # COVID-19 pneumonia cannot be likelier than pneumonia.
        wider = {place: each for place, each in enumerate(cards.values()) if set(card.classes) < set(each.classes)}
        bounded = alone[:, [column, *wider]].min(axis=1).round(6).tolist()
        prevalence = None if card.rule else round(prevalences.get(name, card.calibration.prevalence), 4)
        grade, allowed = card.grade, card.grade.calls
        for own, score, spread, barred, share in zip(findings, scores, spreads, withheld, bounded, strict=True):
            call, note = _graded_call(score[column], spread[column], card, allowed)
            if (
                wider
                and call == Call.POSITIVE
                and any(ungraded_call(score[at], spread[at], each) != call for at, each in wider.items())
            ):
                call, note = Call.UNCERTAIN, _WIDER_NOT_POSITIVE
            if call and call in barred:
                call, note = Call.UNCERTAIN, barred[call]
            own[name] = Finding(share, call, grade, prevalence, note)
    return findings


def _intercept(calibration: Calibration, prevalence: float | None) -> float:
    moved = 0 if prevalence is None else logit(prevalence) - logit(calibration.prevalence)
    return float(calibration.intercept + moved)


def _graded_call(
    score: float, spread: float, card: FindingCard, allowed: frozenset[Call]
) -> tuple[Call | None, str | None]:
    if not allowed:
        return None, card.reason
    call = ungraded_call(score, spread, card)
    if call not in allowed:
        return Call.UNCERTAIN, _CANNOT_RULE_OUT
    if card.rule:
        return call, card.rule.text
    return call, _UNSTEADY if spread and call != ungraded_call(score, 0, card) else None
