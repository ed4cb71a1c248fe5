"""Which cases teach which finding, and how much, so that a source or a view cannot stand in for the label."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hilum.bundles.runtime import Floats
from hilum.datasets.findings import wider_finding
from hilum.datasets.manifest import Case
from hilum.training.recipes import Recipe
from hilum.validation.grading import MIN_PATIENTS
from hilum.validation.statistics import Flags, Values

_MIN_SOURCE_PATIENTS = 3
_MAX_PRIOR = 0.9


@dataclass(frozen=True)
class Lesson:
    """One phase of training. Each array has a row for each case, and a column for each finding."""

    targets: Floats
    taught: Flags
    offsets: Floats
    """The log-odds of the finding in the case's source and view. They are added to the score in the loss,
    so the network gains nothing by recognising either."""
    chances: Values
    """How often each case is drawn."""


def lessons(
    cases: Sequence[Case], findings: Mapping[str, tuple[str, ...]], recipe: Recipe
) -> tuple[Lesson | None, Lesson | None]:
    """The lesson that tunes the encoder, and the lesson for the remaining heads on the frozen encoder.

    Only sources that have both sides of a finding may shape the encoder, if there are any such.
    """
    targets, relevant = sides(cases, findings)
    fair = relevant.copy()
    if recipe.balance:
        for column in range(len(findings)):
            fair[:, column] = _from_two_sided_sources(cases, targets[:, column], relevant[:, column])
    fair = fair if fair.any() else relevant
    rest = relevant & ~fair.any(axis=0)
    if recipe.frozen_stages == "all":
        return None, _lesson(cases, targets, fair | rest, recipe)
    return _lesson(cases, targets, fair, recipe), _lesson(cases, targets, rest, recipe) if rest.any() else None


def sides(cases: Sequence[Case], findings: Mapping[str, tuple[str, ...]]) -> tuple[Flags, Flags]:
    """Whether each case has each finding, and whether it bears on it: a narrow finding is learnt in its wider one."""

    def among(classes: tuple[str, ...] | None) -> list[bool]:
        return [classes is None or case.label in classes for case in cases]

    wider = [findings.get(wider_finding(name, findings) or "") for name in findings]
    shape = (len(findings), len(cases))
    return (
        np.array([among(classes) for classes in findings.values()], bool).reshape(shape).T,
        np.array([among(classes) for classes in wider], bool).reshape(shape).T,
    )


def _from_two_sided_sources(cases: Sequence[Case], targets: Flags, relevant: Flags) -> Flags:
    patients: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for index in np.flatnonzero(relevant).tolist():
        patients[cases[index].source][int(targets[index])].add(cases[index].patient)
    sources = {name for name, both in patients.items() if min(map(len, both)) >= _MIN_SOURCE_PATIENTS}
    enough = all(sum(len(patients[name][side]) for name in sources) >= MIN_PATIENTS for side in (0, 1))
    return np.array([on and enough and case.source in sources for case, on in zip(cases, relevant, strict=True)], bool)


def _lesson(cases: Sequence[Case], targets: Flags, taught: Flags, recipe: Recipe) -> Lesson:
    chances: Values = np.array(taught.any(axis=1), np.float64)
    offsets = np.zeros(targets.shape, np.float32)
    if recipe.balance:
        # A rare class is drawn more often, by the root of its rarity within its source.
        counts = Counter((case.source, case.label) for case in cases)
        largest = {source: max(n for (s, _), n in counts.items() if s == source) for source, _ in counts}
        chances *= [np.sqrt(largest[case.source] / counts[case.source, case.label]) for case in cases]
        groups = np.unique([f"{case.source}\0{case.view}" for case in cases], return_inverse=True)[1]
        for column in range(targets.shape[1]):
            weights = chances * taught[:, column]
            prior = (np.bincount(groups, weights * targets[:, column]) + 1) / (np.bincount(groups, weights) + 2)
            prior = np.clip(prior, 1 - _MAX_PRIOR, _MAX_PRIOR)
            offsets[:, column] = np.log(prior / (1 - prior))[groups]
    chances *= [recipe.source_weights.get(case.source, 1) for case in cases]
    return Lesson(targets.astype(np.float32), taught, offsets, chances / chances.sum())
