"""From a raw score to a probability and a call."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from hilum.bundles.card import Calibration, FindingCard
from hilum.odds import logit, sigmoid
from hilum.results import Call, Finding

_CANNOT_RULE_OUT = "The score is low, but the model has not been validated away from its training sites."
_WIDER_NOT_POSITIVE = "The score is high, but that of the finding which includes it is not."
_UNSTEADY = "The score is too unsteady to call."


def probability(score: float, calibration: Calibration, prevalence: float | None = None) -> float:
    """The calibrated probability, moved by Bayes' rule to `prevalence` if one is given."""
    log_odds = calibration.slope * score + calibration.intercept
    if prevalence is not None:
        log_odds += logit(prevalence) - logit(calibration.prevalence)
    return float(sigmoid(log_odds))


def ungraded_call(score: float, spread: float, card: FindingCard) -> Call:
    """The call by the thresholds alone. A score within its own spread of a threshold is uncertain."""
    if card.thresholds is None:
        return Call.UNCERTAIN
    low, high = sorted((card.thresholds.sensitive, card.thresholds.specific))
    if score - spread > high:
        return Call.POSITIVE
    return Call.NEGATIVE if score + spread < low else Call.UNCERTAIN


def judge(
    scores: Iterable[float],
    spreads: Iterable[float],
    cards: Mapping[str, FindingCard],
    prevalences: Mapping[str, float],
    withheld: Mapping[Call, str] = MappingProxyType({}),
) -> dict[str, Finding]:
    """Each finding with its probability, and with the call that its grade and the input allow."""
    raw = {name: (float(score), float(spread)) for name, score, spread in zip(cards, scores, spreads, strict=True)}
    alone = {name: probability(raw[name][0], card.calibration, prevalences.get(name)) for name, card in cards.items()}
    findings = {}
    for name, card in cards.items():
        # COVID-19 pneumonia cannot be likelier than pneumonia.
        wider = [other for other in cards if set(card.classes) <= set(cards[other].classes)]
        bounded = min(alone[other] for other in wider)
        call, note = _graded_call(*raw[name], card)
        if call == Call.POSITIVE and any(ungraded_call(*raw[other], cards[other]) != call for other in wider):
            call, note = Call.UNCERTAIN, _WIDER_NOT_POSITIVE
        if call and call in withheld:
            call, note = Call.UNCERTAIN, withheld[call]
        prevalence = None if card.rule else round(prevalences.get(name, card.calibration.prevalence), 4)
        findings[name] = Finding(round(bounded, 6), call, card.grade, prevalence, note)
    return findings


def _graded_call(score: float, spread: float, card: FindingCard) -> tuple[Call | None, str | None]:
    if not card.grade.calls:
        return None, card.reason
    call = ungraded_call(score, spread, card)
    if call not in card.grade.calls:
        return Call.UNCERTAIN, _CANNOT_RULE_OUT
    if card.rule:
        return call, card.rule.text
    return call, None if call == ungraded_call(score, 0, card) else _UNSTEADY
