"""What a learner of rows is given."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hilum.bundles.runtime import Floats
from hilum.datasets.manifest import Case
from hilum.training.recipes import Recipe
from hilum.validation.statistics import Values

# A leaf, a class mean or an imputation donor of fewer would put single patients into the bundle.
MIN_AVERAGED_PATIENTS = 10


@dataclass(frozen=True)
class Examples:
    rows: Floats
    classes: NDArray[np.intp]
    weights: Values
    """They sum to the number of patients."""
    copies: int = 1
    """How many of the rows each patient has."""

    @property
    def min_leaf_rows(self) -> int:
        return MIN_AVERAGED_PATIENTS * self.copies


def evenly_by_patient(cases: Sequence[Case], indices: Sequence[int], copies: int) -> tuple[list[int], int]:
    """The same number of rows for each patient, at least `copies`, going round each one's cases."""
    owned = defaultdict(list)
    for index in indices:
        owned[cases[index].patient].append(index)
    copies = max(copies, round(len(indices) / len(owned)))
    return [
        own[turn * max(len(own), copies) // copies % len(own)] for turn in range(copies) for own in owned.values()
    ], copies


def weights_of(cases: Sequence[Case], recipe: Recipe) -> Values:
    """With `balance`, the labels weigh the same in every source, so knowing the source gains nothing."""
    labels, sources = Counter(case.label for case in cases), Counter(case.source for case in cases)
    cells = Counter((case.source, case.label) for case in cases)
    mixed = {source for source in sources if sum(each == source for each, _ in cells) > 1}
    # A source of one label cannot be balanced. It is all but left out, if the others can teach every label.
    dispensable = {label for source, label in cells if source in mixed} == labels.keys()

    def weight(source: str, label: str) -> float:
        share = labels[label] / len(cases)
        own = recipe.source_weights.get(source, 1) / (share if recipe.resample else 1)
        if not recipe.balance or not dispensable:
            return own
        return own * (share * sources[source] / cells[source, label] if source in mixed else 1e-3)

    by_cell = {cell: weight(*cell) for cell in cells}
    weights = np.array([by_cell[case.source, case.label] for case in cases])
    return np.asarray(weights * len({case.patient for case in cases}) / weights.sum())
