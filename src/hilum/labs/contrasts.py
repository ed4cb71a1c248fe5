"""The contrastive explanations method (Dhurandhar and colleagues, 2018), for any model of a table.

Trees have no gradient, so its objective is minimised by trying values, one result at a time. Only numbers that a
report could print are tried, and each is scored as screening would score it, so what is found truly holds.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hilum.analytes.units import Conversion
from hilum.labs.features import Features
from hilum.labs.preparation import Matrix
from hilum.readers.labs.results import rounded

# The weights of the hinge, the L1 norm and the autoencoder's error, beside a weight of 1 for the squared L2 norm.
_C, _BETA, _GAMMA = 40.0, 2.0, 0.3
# The margins past the boundary, in raw score, that a pertinent negative and a pertinent positive seek.
_KAPPA_NEGATIVE, _KAPPA_POSITIVE = 0.02, 1.0
# Values are tried as far as this from the training patients' mean, in standard deviations.
_TRIED = np.linspace(-2.5, 2.5, 9)
_ON_THE_WAY = np.linspace(0, 1, 9)
_MAX_CHANGES = 12


@dataclass(frozen=True)
class Search:
    features: Features
    score: Callable[[Matrix], Matrix]
    """From a matrix of values to the finding's distance above its boundary."""
    panel: Matrix
    conversions: dict[int, Conversion]
    """By column, the results that may change: never age or sex, nor what was not measured."""

    def pertinent_negative(self, side: float) -> dict[int, float]:
        """The changed results by column, which together put the score on the other `side` (1 or -1)."""
        current, free = self.panel, {column: self._tried(column) for column in self.conversions}
        for _ in range(min(len(free), _MAX_CHANGES)):
            columns, trials = self._trials(current, free)
            margins, costs = self._judged(trials, side)
            reversing = margins < -_KAPPA_NEGATIVE
            best = np.argmin(np.where(reversing, costs, np.inf) if reversing.any() else _C * margins + costs)
            if np.isfinite(margins[best]):
                current = trials[best]
                del free[columns[best]]
            if reversing.any():
                current = self._shrunk(current, side)
                return {column: current[column] for column in self.conversions if current[column] != self.panel[column]}
        return {}

    def pertinent_positive(self, side: float, own_margin: float) -> list[int]:
        """The columns that keep the score on its `side` while all the others are average, the weightiest first."""
        current, left, kept = self.panel.copy(), list(self.conversions), list[int]()
        for column in left:
            current[column] = self._at(column, np.zeros(1))[0]
        while left:
            trials = np.tile(current, (len(left), 1))
            trials[range(len(left)), left] = self.panel[left]
            margins = side * self.score(trials)
            current = trials[margins.argmax()]
            kept.append(left.pop(margins.argmax()))
            if margins.max() >= min(_KAPPA_POSITIVE, own_margin / 2):
                break
        return kept

    def _shrunk(self, current: Matrix, side: float) -> Matrix:
        """Take each change back as far as it can go, or altogether."""
        changed = [column for column in self.conversions if current[column] != self.panel[column]]
        while changed:
            ways = {column: self.panel[column] + _ON_THE_WAY * (current - self.panel)[column] for column in changed}
            options = {column: np.append(self._printable(column, way[1:-1]), way[0]) for column, way in ways.items()}
            columns, trials = self._trials(current, options)
            margins, costs = self._judged(trials, side)
            # Dropping a change comes before shrinking one.
            costs += _C * np.count_nonzero(trials[:, changed] != self.panel[changed], axis=1)
            if not (reversing := margins < -_KAPPA_NEGATIVE).any():
                break
            best = np.argmin(np.where(reversing, costs, np.inf))
            current = trials[best]
            changed.remove(columns[best])
        return current

    def _trials(self, current: Matrix, options: dict[int, Matrix]) -> tuple[list[int], Matrix]:
        columns = [column for column, values in options.items() for _ in values]
        trials = np.tile(current, (len(columns), 1))
        trials[range(len(columns)), columns] = np.concatenate(list(options.values()))
        return columns, trials

    def _judged(self, trials: Matrix, side: float) -> tuple[Matrix, Matrix]:
        """Each trial's margin on the panel's own side, and the rest of the objective."""
        features = self.features
        scores = features.standardised(np.vstack([self.panel, trials]))
        steps = np.nan_to_num(scores[1:] - scores[0])
        if not features.preparation.scales:
            steps /= [np.ptp(each.reference) / 2 or 1 for each in features.analytes[: steps.shape[1]]]
        costs = _BETA * np.abs(steps).sum(axis=1) + np.square(steps).sum(axis=1)
        if features.preparation.covariance:
            costs += _GAMMA * np.square((features.imputed(scores[:1]) + steps) @ features.minor_axes).sum(axis=1)
        return np.where(features.is_refused(trials), np.inf, side * self.score(trials)), costs

    def _tried(self, column: int) -> Matrix:
        if self.features.analytes[column].is_flag:
            return np.array([1 - self.panel[column]])
        return self._printable(column, self._at(column, _TRIED))

    def _at(self, column: int, deviations: Matrix) -> Matrix:
        """Without the training patients' averages, the reference range stands in for them."""
        scales, analyte = self.features.preparation.scales, self.features.analytes[column]
        # A tenth of the skew is about the least that a laboratory reports.
        least, most = max(analyte.plausible[0], analyte.skew / 10 if analyte.skew else -np.inf), analyte.plausible[1]
        if column < len(scales):
            return scales[column].restored(deviations).clip(least, most)
        low, high = analyte.reference if analyte.unit else (0, 2 * self.panel[column])
        return ((low + high + deviations * (high - low)) / 2).clip(least, most)

    def _printable(self, column: int, values: Matrix) -> Matrix:
        """Rounded in the report's unit to two digits, or three where the whole range is narrow."""
        how, analyte = self.conversions[column], self.features.analytes[column]
        if analyte.is_flag:
            return values.round()
        digits = 2 if analyte.skew is not None else 3
        printed = rounded((values - how.offset) / how.factor, digits)
        read, (low, high) = rounded(printed * how.factor + how.offset), analyte.plausible
        return np.where((low <= read) & (read <= high), read, self.panel[column])
