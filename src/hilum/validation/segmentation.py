"""How well a segmentation agrees with people's masks, and the grade that a rule on it earns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hilum.bundles.card import Audit, Figure, Rule
from hilum.datasets.findings import is_healthy
from hilum.results import Grade, Overlap
from hilum.validation.record import Outline, PatientAgreement, SegmentationEvaluation
from hilum.validation.scoring import Scored
from hilum.validation.statistics import estimate, mean

MIN_OUTLINED_PATIENTS = 5
_WORST_OUTLINES = 8


@dataclass(frozen=True)
class _Measure:
    field: str
    title: str
    by_source: bool = False


_LESION_DICE = _Measure("lesion_dice", "Lesion Dice", by_source=True)
_LUNG_DICE = _Measure("lung_dice", "Lung Dice", by_source=True)
_FALSE_POSITIVES = _Measure("false_positive_percent", "Lung marked on slices with no lesion, %", by_source=True)
_MEASURES = (
    _LESION_DICE,
    _LUNG_DICE,
    _FALSE_POSITIVES,
    _Measure("lesion_volume_error_percent", "Lesion volume error, % of the mask's"),
    _Measure("lung_volume_error_percent", "Lung volume error, % of the mask's"),
    _Measure("lesion_percent_error", "Error of lesion_percent, in points"),
)


def evaluate_segmentation(rows: Sequence[Scored]) -> SegmentationEvaluation | None:
    patients = agreements(rows)
    if not patients:
        return None
    # One input of each patient, by the voxels in dispute: a missed speck has Dice 0, and shows nothing.
    worst: dict[str, Scored] = {}
    for row in sorted((row for row in rows if row.overlaps and "lesion" in row.case.masks), key=_disputed):
        worst[row.case.patient] = row
    chosen = sorted(worst.values(), key=_disputed, reverse=True)[:_WORST_OUTLINES]
    outlines = [
        Outline(input=row.result.input, dice=row.overlaps["lesion"].dice, pictures=tuple(row.pictures(masks=True)))
        for row in chosen
    ]
    return SegmentationEvaluation(patients=tuple(patients), worst=tuple(outlines))


def agreements(rows: Sequence[Scored]) -> list[PatientAgreement]:
    """A patient's inputs are taken together, as the slices of one volume."""
    by_patient: dict[str, list[Scored]] = defaultdict(list)
    for row in rows:
        if row.overlaps and (row.case.masks or is_healthy(row.case.label)):
            by_patient[row.case.patient].append(row)
    return [_agreement(patient, own) for patient, own in sorted(by_patient.items())]


def segmentation_figures(patients: Sequence[PatientAgreement], method: str) -> Iterator[Figure]:
    sources = sorted({each.source for each in patients})
    for measure in _MEASURES:
        groups = {"": patients}
        if measure.by_source and len(sources) > 1:
            groups |= {f", {name}": [each for each in patients if each.source == name] for name in sources}
        for suffix, group in groups.items():
            values = np.abs(_values(group, measure))
            if value := estimate(mean(values), np.arange(len(values))):
                how = f"Mean over patients, in {method}."
                yield Figure(name=measure.title + suffix, estimate=value, cases=len(values), method=how)


def audit_rule(rule: Rule, rows: Sequence[Scored], method: str) -> Audit:
    """`cases` is zero where too few patients have masks to say anything."""
    patients, bars = agreements(rows), rule.bars
    lesions, lungs, false = (_values(patients, each) for each in (_LESION_DICE, _LUNG_DICE, _FALSE_POSITIVES))
    counts = {"lesion masks": len(lesions), "lung masks": len(lungs), "slices with no lesion": len(false)}
    for what, count in counts.items():
        if count < MIN_OUTLINED_PATIENTS:
            reason = f"Only {count} unseen patients have {what}, and the grade needs {MIN_OUTLINED_PATIENTS}."
            return Audit(method=method, grade=Grade.UNPROVEN, reason=reason)
    met = (
        lesions.mean() >= bars.lesion_dice
        and lungs.mean() >= bars.lung_dice
        and false.mean() <= bars.false_positive_percent
    )
    reason = (
        f"Its segmentation {'met' if met else 'did not meet'} its bars in {method}: "
        f"lesion Dice {lesions.mean():.3f} (at least {bars.lesion_dice:g}), "
        f"lung Dice {lungs.mean():.3f} (at least {bars.lung_dice:g}), "
        f"false positives {false.mean():.2f}% (at most {bars.false_positive_percent:g}%)."
    )
    return Audit(method=method, grade=Grade.MEASURED if met else Grade.UNPROVEN, reason=reason, cases=len(patients))


def _agreement(patient: str, rows: Sequence[Scored]) -> PatientAgreement:
    def total(structure: str, *masks: str) -> Overlap:
        return sum((row.overlaps[structure] for row in rows if row.case.masks.keys() >= set(masks)), Overlap())

    def volume_error(overlap: Overlap) -> float | None:
        return 100 * (overlap.found / overlap.drawn - 1) if overlap.drawn else None

    lungs, lesions = total("lung", "lung"), total("lesion", "lesion")
    whole, part = total("lung", "lung", "lesion"), total("lesion", "lung", "lesion")
    clear = [row.overlaps for row in rows if "lesion" in row.case.masks or is_healthy(row.case.label)]
    clear_lung, marked = (sum(each[f"{name} on clear slices"].found for each in clear) for name in ("lung", "lesion"))
    comparable = whole.found and whole.drawn
    return PatientAgreement(
        patient=patient,
        source=rows[0].case.source,
        inputs=len(rows),
        lesion_dice=lesions.dice,
        lung_dice=lungs.dice,
        false_positive_percent=100 * marked / clear_lung if clear_lung else None,
        lesion_volume_error_percent=volume_error(lesions),
        lung_volume_error_percent=volume_error(lungs),
        lesion_percent_error=100 * (part.found / whole.found - part.drawn / whole.drawn) if comparable else None,
    )


def _values(patients: Sequence[PatientAgreement], measure: _Measure) -> np.ndarray:
    return np.array([value for each in patients if (value := getattr(each, measure.field)) is not None])


def _disputed(row: Scored) -> float:
    lesion = row.overlaps["lesion"]
    return (lesion.found + lesion.drawn - 2 * lesion.shared) / max(row.overlaps["lung"].found, lesion.drawn, 1)
