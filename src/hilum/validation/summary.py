"""Gather scored cases and their audits into an evaluation."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hilum.bundles.card import Audit, Estimate, Figure
from hilum.readers import values
from hilum.screening.model import UNFAMILIAR, Model
from hilum.validation.inspection import Inspection
from hilum.validation.metrics import evaluate_finding
from hilum.validation.record import Evaluation, Prediction
from hilum.validation.scoring import Scored
from hilum.validation.segmentation import evaluate_segmentation, segmentation_figures
from hilum.validation.statistics import estimate, mean, rank_correlation

_MIN_CORRELATED = 10


def summarise(
    model: Model,
    rows: Sequence[Scored],
    audits: Mapping[str, Sequence[Audit]],
    *,
    method: str,
    data: Inspection,
    trained_on: int,
    prevalence: float | None,
) -> Evaluation:
    """The first of a finding's `audits` is the one that sets its grade."""
    scored = [row for row in rows if row.result.status == "ok"]
    segmentation = evaluate_segmentation(scored)
    outlines = segmentation_figures(segmentation.patients, method) if segmentation else ()
    return Evaluation(
        model=model.stamp,
        kind=model.modality.kind,
        method=method,
        data=data,
        trained_on=trained_on,
        scored=len(scored),
        refused=dict(Counter(row.result.reason.code for row in rows if row.result.reason)),
        unfamiliar=sum(UNFAMILIAR in row.result.warnings for row in scored),
        accuracy=_class_accuracy(model, scored),
        findings={
            name: evaluate_finding(name, rows, each[0], each, prevalence or model.site.prevalences.get(name))
            for name, each in audits.items()
        },
        figures=(*outlines, *_agreements(scored, method), *_correlations(model, scored, method)),
        segmentation=segmentation,
        predictions=tuple(map(_prediction, rows)),
    )


def _class_accuracy(model: Model, rows: Sequence[Scored]) -> Estimate | None:
    """Classes that no finding tells apart, such as two names for healthy, count as one."""
    known = [row for row in rows if row.case.label in model.bundle.card.classes]
    if not model.bundle.card.classifies or not known:
        return None
    cards = model.findings.values()
    patterns = np.unique([[label in card.classes for card in cards] for label in model.bundle.card.classes], axis=0)
    probabilities = np.array([[finding.probability for finding in row.result.findings.values()] for row in known])
    # Each finding's probability is the sum of its classes', and all of these sum to one.
    system = np.vstack([patterns.T, np.ones(len(patterns))])
    shares = np.linalg.lstsq(system, np.vstack([probabilities.T, np.ones(len(known))]))[0]
    truth = np.array([[row.case.label in card.classes for card in cards] for row in known])
    right = (patterns[shares.argmax(axis=0)] == truth).all(axis=1)
    return estimate(mean(right), [row.case.patient for row in known])


def _agreements(rows: Sequence[Scored], method: str) -> Iterator[Figure]:
    for name in sorted({name for row in rows for name in row.agreements}):
        compared = [row for row in rows if name in row.agreements]
        measured = mean(np.array([row.agreements[name] for row in compared]))
        if value := estimate(measured, [row.case.patient for row in compared]):
            yield Figure(name=name, estimate=value, cases=len(compared), method=f"Mean, in {method}.")


def _correlations(model: Model, rows: Sequence[Scored], method: str) -> Iterator[Figure]:
    for measurement, prefixes in model.modality.references.items():
        measured = [row for row in rows if measurement in row.result.measurements]
        for column in sorted({name for row in measured for name in row.case.extra if name.startswith(prefixes)}):
            numbers = [(row, values.number(row.case.extra[column])) for row in measured]
            pairs = [(row, number) for row, number in numbers if number is not None]
            if len(pairs) < _MIN_CORRELATED:
                continue
            own, theirs = np.array([(row.result.measurements[measurement], number) for row, number in pairs]).T
            if value := estimate(rank_correlation(own, theirs), [row.case.patient for row, _ in pairs]):
                name = f"Spearman of {measurement} with {column}"
                yield Figure(name=name, estimate=value, cases=len(pairs), method=f"In {method}.")


def _prediction(row: Scored) -> Prediction:
    result = row.result
    return Prediction(
        input=row.case.file.title,
        patient=row.case.patient,
        label=row.case.label,
        site=row.case.site,
        refusal=result.reason.code if result.reason else None,
        unfamiliar=UNFAMILIAR in result.warnings,
        probabilities={name: finding.probability for name, finding in result.findings.items()},
        calls={name: row.call(name) for name in result.findings},
        measurements=dict(result.measurements),
    )
