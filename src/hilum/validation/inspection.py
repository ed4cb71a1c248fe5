"""Look at a manifest before it is used: counts, unreadable files, duplicates and patients in two splits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hilum.bundles.card import Record
from hilum.bundles.runtime import Floats
from hilum.datasets.manifest import Case
from hilum.errors import Refusal, UsageError
from hilum.modality import Modality
from hilum.parallel import map_each
from hilum.progress import Progress
from hilum.screening.screener import content_hash

_MAX_LINKS = 8
_BLOCK_ROWS = 512
_NAMED_FILES = 5


class Inspection(Record):
    """Inputs are named by path."""

    listed: int
    counts: dict[str, dict[str, int]]
    """Usable cases by source, then label."""
    patients: int
    unreadable: dict[str, str]
    exact_duplicates: tuple[tuple[str, str], ...]
    """The second of each pair is left out."""
    conflicting: tuple[str, ...]
    """Identical inputs with different labels. All are left out."""
    near_duplicates: tuple[tuple[str, str], ...]
    patients_merged: int
    """Identifiers that share a duplicate with another, and so count as that patient."""
    patients_in_two_splits: int
    """They are moved whole to the earlier split."""

    def overview(self) -> list[str]:
        total = sum(sum(labels.values()) for labels in self.counts.values())
        return [
            f"{total:,} usable inputs of {self.patients:,} patients.",
            *(
                f"  {source}: {', '.join(f'{count:,} {label}' for label, count in labels.items())}"
                for source, labels in self.counts.items()
            ),
            *(f"  Cannot use {name}: {cause}" for name, cause in islice(self.unreadable.items(), _NAMED_FILES)),
        ]

    def remarks(self) -> list[str]:
        """What a user should know, in sentences."""
        found = (
            (len(self.unreadable), "Unreadable files, left out"),
            (len(self.exact_duplicates), "Exact duplicates, counted once"),
            (len(self.conflicting), "Identical inputs with different labels, left out"),
            (len(self.near_duplicates), "Pairs of near duplicates, kept on one side of every split"),
            (self.patients_merged, "Patients merged with another who has the same input"),
            (
                self.patients_in_two_splits,
                "Patients in two of the manifest's splits, moved to the earlier one",
            ),
        )
        return [f"{text}: {count:,}." for count, text in found if count]


@dataclass(frozen=True)
class Dataset:
    """The usable cases, with patients merged where they share an input."""

    cases: list[Case]
    hashes: list[str]
    inspection: Inspection

    def patients_of(self, hashes: Collection[str]) -> set[str]:
        return {case.patient for case, digest in zip(self.cases, self.hashes, strict=True) if digest in hashes}


def inspect(cases: Sequence[Case], modality: Modality, progress: Progress) -> Dataset:
    def identify(case: Case) -> tuple[str, Floats] | Refusal:
        try:
            content = case.file.read()
            signature = modality.signature(content)
        except Refusal as refusal:
            return refusal
        modality.check_masks(content, case.masks)
        return content_hash(content), signature

    identities = map_each(identify, cases, lambda case: case.file.batch)
    unreadable: dict[str, str] = {}
    copies: dict[str, list[Case]] = defaultdict(list)
    signatures: dict[str, Floats] = {}
    for identity, case in zip(progress.track("Reading", identities, len(cases)), cases, strict=True):
        if isinstance(identity, Refusal):
            unreadable[case.file.title] = str(identity)
        else:
            copies[identity[0]].append(case)
            signatures[identity[0]] = identity[1]

    groups = list(copies.values())
    exact = [(group[0], copy) for group in groups for copy in group[1:]]
    pairs = near_pairs(list(signatures.values()), modality.near_duplicate)
    near = [(groups[first][0], groups[second][0]) for first, second in pairs]
    merged = _merged_patients([(first.patient, second.patient) for first, second in exact + near])
    agreed = {digest: group[0] for digest, group in copies.items() if len({case.label for case in group}) == 1}
    usable = [replace(case, patient=merged.get(case.patient, case.patient)) for case in agreed.values()]
    usable, in_two_splits = _one_split_each(usable)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for case in sorted(usable, key=lambda case: (case.source, case.label)):
        counts[case.source][case.label] += 1
    inspection = Inspection(
        listed=len(cases),
        counts={source: dict(labels) for source, labels in counts.items()},
        patients=len({case.patient for case in usable}),
        unreadable=unreadable,
        exact_duplicates=tuple((first.file.title, second.file.title) for first, second in exact),
        conflicting=tuple(case.file.title for digest in copies if digest not in agreed for case in copies[digest]),
        near_duplicates=tuple((first.file.title, second.file.title) for first, second in near),
        patients_merged=sum(name != kept for name, kept in merged.items()),
        patients_in_two_splits=in_two_splits,
    )
    for line in inspection.overview() + inspection.remarks():
        progress.say(line)
    unused = [name for name in cases[0].extra if not name.startswith(sum(modality.references.values(), ()))]
    if unused and not modality.tabular:
        progress.say(f"Columns that count only if named as controls: {', '.join(unused)}.")
    if not usable:
        raise UsageError("no_usable_cases", "None of the listed inputs can be used.", "Check the paths and the files.")
    return Dataset(usable, list(agreed), inspection)


def near_pairs(signatures: Sequence[Floats], limit: float) -> Iterator[tuple[int, int]]:
    """The indices of each signature's nearest duplicates before it, each with its own."""
    matrix = np.array(signatures, np.float32)
    for start in range(0, len(matrix) if matrix.size else 0, _BLOCK_ROWS):
        block = matrix[start : start + _BLOCK_ROWS]
        similarity = np.tril(block @ matrix[: start + len(block)].T, start - 1)
        for row in np.flatnonzero(similarity.max(axis=1) > limit):
            nearest = np.argsort(-similarity[row])[:_MAX_LINKS]
            yield from ((int(each), start + int(row)) for each in nearest if similarity[row, each] > limit)


def _merged_patients(links: Sequence[tuple[str, str]]) -> dict[str, str]:
    """For each linked patient, the first name of all those linked to them."""
    if not links:
        return {}
    names, ends = np.unique(np.array(links), return_inverse=True)
    graph = coo_array((np.ones(len(links)), tuple(ends.reshape(-1, 2).T)), shape=(len(names),) * 2)
    groups = connected_components(graph, directed=False)[1]
    first = np.unique(groups, return_index=True)[1]
    return dict(zip(names.tolist(), names[first[groups]].tolist(), strict=True))


def _one_split_each(cases: list[Case]) -> tuple[list[Case], int]:
    stated: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        stated[case.patient] |= {case.split} - {""}
    order = ("train", "validation", "test")
    moved = [replace(case, split=min(stated[case.patient], key=order.index, default="")) for case in cases]
    return moved, sum(len(splits) > 1 for splits in stated.values())
