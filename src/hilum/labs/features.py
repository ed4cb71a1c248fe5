"""From panels to the rows that a classifier is given."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from hilum.analytes import analyte, analytes
from hilum.bundles.runtime import Floats
from hilum.errors import Refusal
from hilum.labs.imputation import by_neighbours, by_regression
from hilum.labs.preparation import Matrix, Preparation, Scale
from hilum.readers import LabPanel
from hilum.results import Reason

MAX_DEVIATIONS = 4.0
# A count and its percentage may be of different draws, or rounded. Further apart than both of these, one is wrong.
_APART_RATIO, _APART_COUNT = 3.0, 1.0
_NAMED_VALUES = 8
_KEPT_VARIANCE = 0.9

Verdict = Refusal | tuple[Reason, ...]
"""Why a panel cannot be scored, or else its warnings."""


class Features:
    """A matrix of values has a column for each of `names`, in the analytes' own units, with NaN for a missing one."""

    def __init__(self, preparation: Preparation) -> None:
        self.preparation = preparation
        values = preparation.values
        pairs = [
            (name, each.share) for name, each in analytes().items() if each.share and {name, each.share} & {*values}
        ]
        # The model's values, then those that they can be worked out from.
        self.names = list(dict.fromkeys([*values, *(name for pair in pairs for name in (*pair, "wbc"))]))
        self.analytes = list(map(analyte, self.names))
        self.scales = preparation.scales or (Scale(),) * len(values)
        self._pairs = [(self.names.index(count), self.names.index(share)) for count, share in pairs]
        self._tests = np.array([each.group != "person" for each in self.analytes])
        self._ratios = np.array([[values.index(name) for name in pair] for pair in preparation.ratios], int).reshape(
            -1, 2
        )

    @cached_property
    def precision(self) -> Matrix:
        return np.linalg.inv(np.array(self.preparation.covariance))

    @cached_property
    def minor_axes(self) -> Matrix:
        """The best linear autoencoder keeps the principal components, so its error lies along these others."""
        inverse_variances, axes = np.linalg.eigh(self.precision)
        kept = np.searchsorted(np.cumsum(1 / inverse_variances), _KEPT_VARIANCE * np.sum(1 / inverse_variances)) + 1
        return axes[:, kept:]

    @cached_property
    def _donors(self) -> Matrix:
        return np.array(self.preparation.donors)

    def read(self, panels: Sequence[LabPanel]) -> tuple[Matrix, list[Verdict]]:
        matrix, verdicts = np.full((len(panels), len(self.names)), np.nan), list[Verdict]()
        for whole, run in groupby(panels, attrgetter("panels")):
            rows, start = np.array([each.index for each in run]), len(verdicts)
            unread = [heading for name, heading in whole.unknown.items() if name not in self.names]
            message = f"These were not recognised, and do not count: {_listed(unread)}."
            verdicts += [(Reason("unread_columns", message),) if unread else ()] * len(rows)
            for column, name in enumerate(self.names):
                if series := whole.series.get(name):
                    matrix[start : len(verdicts), column] = series.values[rows]
                    for place in np.flatnonzero(series.fault_of[rows] >= 0).tolist():
                        fault, so_far = series.faults[series.fault_of[rows[place]]], verdicts[start + place]
                        if isinstance(so_far, tuple):
                            verdicts[start + place] = (
                                fault if isinstance(fault, Refusal) else tuple(dict.fromkeys((*so_far, fault)))
                            )
        for refusal, flags in self._objections(matrix):
            for row in np.flatnonzero(flags).tolist():
                verdicts[row] = refusal if isinstance(verdicts[row], tuple) else verdicts[row]
        return matrix, verdicts

    def counts(self, matrix: Matrix) -> NDArray[np.intp]:
        """How many results each panel has, besides age and sex."""
        return np.asarray(np.count_nonzero(~np.isnan(matrix[:, self._tests]), axis=1))

    def is_refused(self, matrix: Matrix) -> NDArray[np.bool_]:
        return np.asarray(np.any([flags for _, flags in self._objections(matrix)], axis=0))

    def derived(self, matrix: Matrix) -> Matrix:
        """The model's values, with each white cell's count from its percentage or the reverse."""
        matrix = matrix.copy()
        for count, share in self._pairs:
            hundredth = matrix[:, self.names.index("wbc")] / 100
            np.copyto(matrix[:, count], matrix[:, share] * hundredth, where=np.isnan(matrix[:, count]))
            np.copyto(matrix[:, share], matrix[:, count] / hundredth, where=np.isnan(matrix[:, share]))
        return matrix[:, : len(self.scales)]

    def standardised(self, matrix: Matrix) -> Matrix:
        columns = zip(self.scales, self.derived(matrix).T, strict=True)
        scores = np.column_stack([scale.standardised(values) for scale, values in columns])
        return np.clip(scores, -MAX_DEVIATIONS, MAX_DEVIATIONS) if self.preparation.scales else scores

    def imputed(self, scores: Matrix) -> Matrix:
        if self.preparation.imputation == "regression":
            return by_regression(scores, self.precision)
        if self.preparation.imputation == "knn":
            return by_neighbours(scores, self._donors, self.preparation.neighbours)
        return np.nan_to_num(scores)

    def rows(self, filled: Matrix) -> Floats:
        spreads = np.array([each.spread for each in self.scales])[self._ratios]
        ratios = (filled[:, self._ratios] * spreads) @ (1, -1) / np.linalg.norm(spreads, axis=1)
        return np.hstack([filled, ratios], dtype=np.float32)

    def strangeness(self, scores: Matrix, filled: Matrix) -> Matrix:
        """The squared Mahalanobis distance from the training patients, for each value that there is."""
        filled = filled if self.preparation.imputation == "regression" else by_regression(scores, self.precision)
        distances = np.einsum("rv,rv->r", filled @ self.precision, filled)
        return np.asarray(distances / np.maximum(np.count_nonzero(~np.isnan(scores), axis=1), 1))

    def _objections(self, matrix: Matrix) -> list[tuple[Refusal, NDArray[np.bool_]]]:
        titles = [each.title for each in self.analytes[: len(self.scales)]]
        if self.preparation.imputation == "none":
            lacking = np.asarray(np.isnan(self.derived(matrix)).any(axis=1))
            found = [
                (
                    Refusal("too_few_values", "This model needs all of its values.", f"Give {', '.join(titles)}."),
                    lacking,
                )
            ]
        else:
            tests = [title for title, is_test in zip(titles, self._tests, strict=False) if is_test]
            needed = min(self.preparation.min_values, len(tests))
            cause = f"There are fewer than {needed} of the values that this model reads."
            found = [
                (Refusal("too_few_values", cause, f"Give more of: {_listed(tests)}."), self.counts(matrix) < needed)
            ]
        for count, share in self._pairs:
            white = matrix[:, self.names.index("wbc")]
            stated, implied = matrix[:, count], matrix[:, share] * white / 100
            low, high = np.minimum(stated, implied), np.maximum(stated, implied)
            apart = ((high > _APART_RATIO * low) & (high - low > _APART_COUNT)) | (stated > 1.5 * white + 0.1)
            cause = (
                f"The count of {self.analytes[count].title.lower()} does not fit their percentage or the white cells."
            )
            found.append((Refusal("conflicting_values", cause, "Check which is the count, and its unit."), apart))
        found += self._fractions(matrix)
        for column, scale in enumerate(self.scales):
            if scale.is_probability:
                cause = f"'{self.names[column]}' is not a probability."
                found.append(
                    (Refusal("implausible_value", cause, "Give it from 0 to 1."), np.abs(matrix[:, column] - 0.5) > 0.5)
                )
        return found

    def _fractions(self, matrix: Matrix) -> list[tuple[Refusal, NDArray[np.bool_]]]:
        """A spreadsheet holds a cell that shows 13.5% as 0.135."""
        main = [pair for pair in self._pairs if self.names[pair[0]] in ("neutrophils", "lymphocytes")]
        if not main:
            return []
        counts, shares = (matrix[:, columns] for columns in map(list, zip(*main, strict=True)))
        borne_out = (counts <= _APART_RATIO * shares * matrix[:, [self.names.index("wbc")]] / 100).any(axis=1)
        tiny = (shares <= 1).any(axis=1) & ~(shares > 1).any(axis=1) & ~borne_out
        cause = "The white cells' percentages are all 1 or less, as if they were fractions."
        return [(Refusal("implausible_value", cause, "Save them as plain numbers from 0 to 100."), np.asarray(tiny))]


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_VALUES
    return ", ".join(names[:_NAMED_VALUES]) + (f" and {more} more" if more > 0 else "")
