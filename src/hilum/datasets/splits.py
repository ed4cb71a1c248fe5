"""Divide cases by patient. A patient's place follows from a hash of the identifier, so it never moves."""

import hashlib
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from hilum.datasets.manifest import Case
from hilum.errors import UsageError

FOLDS = 5
FINAL = "final"
_VALIDATION_ONE_IN = 8


@dataclass(frozen=True)
class Split:
    """Indices of cases. Weights see `train`; stopping, calibration and thresholds see `validation`."""

    name: str
    train: tuple[int, ...]
    validation: tuple[int, ...]
    test: tuple[int, ...]


def fold_of(patient: str) -> int:
    return _hash(patient) % FOLDS


def control_fold(patient: str) -> int:
    """For cross-fitting within a test set, so it is independent of `fold_of`."""
    return (_hash(patient) >> 32) % FOLDS


def held_out(cases: Sequence[Case]) -> Split:
    """The manifest's own test where it states one; otherwise fold 0."""
    stated = any(case.split == "test" for case in cases)

    def is_test(case: Case) -> bool:
        if case.split and (stated or case.split == "validation"):
            return case.split == "test"
        return fold_of(case.patient) == 0

    return _split(FINAL, cases, is_test)


def other_folds(cases: Sequence[Case]) -> list[Split]:
    """The splits that, with `held_out`, test every patient exactly once."""
    tested = {cases[index].patient for index in held_out(cases).test}

    def split_for(fold: int) -> Split:
        def is_test(case: Case) -> bool:
            own = fold_of(case.patient) or 1 + _hash(case.patient) // FOLDS // _VALIDATION_ONE_IN % (FOLDS - 1)
            return case.patient not in tested and own == fold

        return _split(f"fold-{fold}", cases, is_test)

    return [split_for(fold) for fold in range(1, FOLDS)]


def without_site(cases: Sequence[Case], site: str) -> Split:
    """Test on one site. Its patients' inputs from other sites are left out of training too."""
    patients = {case.patient for case in cases if case.site == site}
    split = _split(f"without-{_hash(site):x}", cases, lambda case: case.patient in patients)
    return Split(split.name, split.train, split.validation, tuple(i for i in split.test if cases[i].site == site))


def usable_parts(split: Split, usable: Container[int]) -> Split:
    """Without the cases that screening would refuse."""
    parts = (tuple(index for index in part if index in usable) for part in (split.train, split.validation, split.test))
    kept = Split(split.name, *parts)
    if len(kept.train) < 2 or not kept.validation:
        raise UsageError("too_few_cases", "Nearly all inputs are refused.", "Screen some to see why.")
    return kept


def _split(name: str, cases: Sequence[Case], is_test: Callable[[Case], bool]) -> Split:
    states_validation = any(case.split == "validation" for case in cases)
    parts: dict[str, list[int]] = {"train": [], "validation": [], "test": []}
    for index, case in enumerate(cases):
        if is_test(case):
            parts["test"].append(index)
        elif case.split == "validation" if states_validation else _validates(case.patient):
            parts["validation"].append(index)
        else:
            parts["train"].append(index)
    return Split(name, *map(tuple, parts.values()))


def _validates(patient: str) -> bool:
    return _hash(patient) // FOLDS % _VALIDATION_ONE_IN == 0


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:8], "big")
