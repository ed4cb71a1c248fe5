"""One finding's metrics, curves, subgroups and worst errors."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.metrics import brier_score_loss, roc_curve

from hilum.bundles.card import Audit, Estimate
from hilum.results import Call
from hilum.validation.calibration import SENSITIVITY, SPECIFICITY
from hilum.validation.record import Curve, FindingEvaluation, Mistake, OperatingPoint, Subgroup
from hilum.validation.scoring import Sample, Scored
from hilum.validation.statistics import Flags, Values, auc, estimate, mean, point, ratio

_AGE_BANDS = ((18, "under 18"), (40, "18 to 39"), (65, "40 to 64"), (np.inf, "65 and over"))
_MAX_SUBGROUPS = 30
_MAX_CURVE_POINTS = 200
_CALIBRATION_BINS = 10
_WORST_EACH_SIDE = 4


def evaluate_finding(
    name: str, rows: Sequence[Scored], verdict: Audit, audits: Sequence[Audit], prevalence: float | None
) -> FindingEvaluation:
    """`prevalence` is for the predictive values; by default it is that of the cases."""
    sample = Sample.of(name, rows)
    truth, probabilities, patients = sample.truth, sample.probabilities, sample.column("patient")
    area = estimate(auc(truth, probabilities), patients)
    prevalence = prevalence or (float(truth.mean()) if len(truth) else 0)
    uncertain = np.array([row.call(name) == Call.UNCERTAIN for row in sample.rows], bool)
    calls: dict[str, Counter[Call]] = defaultdict(Counter)
    for row in rows:
        if row.raw:
            calls[row.case.label][row.call(name)] += 1
    rule = rows[0].model.findings[name].rule if rows else None
    return FindingEvaluation(
        auc=area and area.value,
        auc_interval=(area.low, area.high) if area and area.low is not None and area.high is not None else None,
        grade=verdict.grade,
        reason=verdict.reason,
        rule=rule.text if rule else None,
        audits=tuple(audits),
        positives=int(truth.sum()),
        negatives=int((~truth).sum()),
        prevalence=prevalence,
        brier=float(brier_score_loss(truth, probabilities, pos_label=True)) if len(truth) else None,
        uncertain_share=estimate(mean(uncertain), patients),
        calls={label: {call: calls[label][call] for call in Call} for label in sorted(calls)},
        operating_points=tuple(
            operating_point(title, truth, flagged, patients, prevalence) for title, flagged in _rules(sample)
        ),
        subgroups=tuple(_subgroups(sample)),
        roc=_curve(*roc_curve(truth, probabilities)[:2]) if area else (),
        calibration=_calibration_curve(truth, probabilities),
        coverage=_coverage_curve(sample),
        worst=tuple(_worst(sample)),
    )


def operating_point(rule: str, truth: Flags, flagged: Flags, patients: np.ndarray, prevalence: float) -> OperatingPoint:
    cells = np.column_stack([truth & flagged, ~truth & flagged, truth & ~flagged, ~truth & ~flagged])

    def rate(formula: Callable[[Values, Values, Values, Values], Values]) -> Estimate | None:
        return estimate(lambda weights: formula(*(weights @ cells).T), patients)

    def predictive(right: Values, missed: Values, wrong: Values, cleared: Values, prior: float) -> Values:
        true, false = prior * ratio(right, right + missed), (1 - prior) * ratio(wrong, wrong + cleared)
        return ratio(true, true + false)

    counts = cells.sum(axis=0).tolist()
    return OperatingPoint(
        rule=rule,
        true_positives=counts[0],
        false_positives=counts[1],
        false_negatives=counts[2],
        true_negatives=counts[3],
        accuracy=rate(lambda tp, fp, fn, tn: ratio(tp + tn, tp + fp + fn + tn)),
        sensitivity=rate(lambda tp, fp, fn, tn: ratio(tp, tp + fn)),
        specificity=rate(lambda tp, fp, fn, tn: ratio(tn, tn + fp)),
        precision=rate(lambda tp, fp, fn, tn: ratio(tp, tp + fp)),
        f1=rate(lambda tp, fp, fn, tn: ratio(2 * tp, 2 * tp + fp + fn)),
        g_mean=rate(lambda tp, fp, fn, tn: np.sqrt(ratio(tp, tp + fn) * ratio(tn, tn + fp))),
        positive_predictive_value=rate(lambda tp, fp, fn, tn: predictive(tp, fn, fp, tn, prevalence)),
        negative_predictive_value=rate(lambda tp, fp, fn, tn: predictive(tn, fp, fn, tp, 1 - prevalence)),
    )


def _rules(sample: Sample) -> Iterator[tuple[str, Flags]]:
    yield "probability 0.5", sample.probabilities >= 0.5
    thresholds = [card.thresholds for card in sample.cards if card.thresholds]
    if thresholds and len(thresholds) == len(sample.rows):
        low, high = f"threshold for {SENSITIVITY:.0%} sensitivity", f"threshold for {SPECIFICITY:.0%} specificity"
        if sample.cards[0].rule:
            low, high = "rule's lower limit", "rule's upper limit"
        yield low, sample.scores >= [each.sensitive for each in thresholds]
        yield high, sample.scores > [each.specific for each in thresholds]


def _subgroups(sample: Sample) -> Iterator[Subgroup]:
    ages = [row.case.age_years for row in sample.rows]
    bands = ["" if age is None else next(name for limit, name in _AGE_BANDS if age < limit) for age in ages]
    columns = {by: sample.column(by) for by in ("site", "source", "view", "sex")} | {"age": np.array(bands, str)}
    if np.array_equal(columns["site"], columns["source"]):
        del columns["site"]
    for by, column in columns.items():
        names = [name for name, _ in Counter(column.tolist()).most_common(_MAX_SUBGROUPS)]
        order = [name for _, name in _AGE_BANDS] if by == "age" else sorted(names)
        for name in [each for each in order if each and each in names] + [""] * ("" in names and len(names) > 1):
            part = sample.where(column == name)
            flagged = part.probabilities >= 0.5
            yield Subgroup(
                by=by,
                name=name or "unknown",
                positives=int(part.truth.sum()),
                negatives=int((~part.truth).sum()),
                auc=estimate(auc(part.truth, part.probabilities), part.column("patient")),
                sensitivity=point(mean(flagged, part.truth), len(flagged)),
                specificity=point(mean(~flagged, ~part.truth), len(flagged)),
            )


def _calibration_curve(truth: Flags, probabilities: Values) -> Curve:
    bins = np.array_split(np.argsort(probabilities), np.clip(len(truth) // 10, 1, _CALIBRATION_BINS))
    return tuple((float(probabilities[each].mean()), float(truth[each].mean())) for each in bins if len(each))


def _coverage_curve(sample: Sample) -> Curve:
    """A case's certainty is its distance from a probability of 0.5, less its spread under dropout."""
    spreads = [
        row.raw[sample.finding][1] * card.calibration.slope for row, card in zip(sample.rows, sample.cards, strict=True)
    ]
    certainty = np.abs(sample.log_odds) - spreads
    wrong = ((sample.probabilities >= 0.5) != sample.truth)[np.argsort(-certainty)]
    kept = np.arange(1, len(wrong) + 1)
    start = len(wrong) // 20  # the first few cases are only noise
    return _curve((kept / max(len(kept), 1))[start:], (np.cumsum(wrong) / kept)[start:])


def _curve(x: Values, y: Values) -> Curve:
    chosen = np.linspace(0, len(x) - 1, min(len(x), _MAX_CURVE_POINTS)).round().astype(int)
    return tuple(zip(x[chosen].round(4).tolist(), y[chosen].round(4).tolist(), strict=True))


def _worst(sample: Sample) -> Iterator[Mistake]:
    probabilities = sample.probabilities
    errors = np.abs(sample.truth - probabilities)
    order = np.argsort(-errors, kind="stable")
    for side in (True, False):
        for index in order[(sample.truth[order] == side) & (errors[order] > 0.5)][:_WORST_EACH_SIDE]:
            row = sample.rows[index]
            yield Mistake(
                input=row.case.file.title,
                label=row.case.label,
                probability=probabilities[index],
                pictures=tuple(row.pictures(sample.finding)),
            )
