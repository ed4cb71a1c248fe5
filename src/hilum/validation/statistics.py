"""AUCs and rates, with intervals from resampling patients."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilum.bundles.card import Estimate

Values = NDArray[np.float64]
Flags = NDArray[np.bool_]
# Takes a weight for each case in each of several resamples (resamples x cases); gives a value for each resample.
Statistic = Callable[[Values], Values]

RESAMPLES = 1000
_CELLS_AT_ONCE = 2_000_000


def estimate(statistic: Statistic, patients: Sequence[str] | NDArray[Any]) -> Estimate | None:
    """The statistic with its 95% percentile interval. None where it is undefined, as an AUC of one class is."""
    if len(patients) == 0 or (value := point(statistic, len(patients))) is None:
        return None
    names, owner = np.unique(np.asarray(patients), return_inverse=True)
    generator = np.random.default_rng(0)
    at_once = max(1, _CELLS_AT_ONCE // len(owner))
    draws = []
    for start in range(0, RESAMPLES, at_once):
        counts = generator.multinomial(len(names), np.full(len(names), 1 / len(names)), min(at_once, RESAMPLES - start))
        draws.append(statistic(counts[:, owner].astype(np.float64)))
    values = np.concatenate(draws)
    # An interval that rests on the resamples which happened to be defined would be too sure of itself.
    if np.isnan(values).mean() > 0.025:
        return Estimate(value=value)
    low, high = np.nanpercentile(values, (2.5, 97.5))
    return Estimate(value=value, low=float(low), high=float(high))


def point(statistic: Statistic, count: int) -> float | None:
    value = float(statistic(np.ones((1, count)))[0])
    return None if np.isnan(value) else value


def ratio(numerator: Values, denominator: Values) -> Values:
    """NaN where the denominator is zero."""
    quotient = np.full(np.shape(numerator), np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient


def mean(values: NDArray[Any], among: Flags | None = None) -> Statistic:
    counted = np.ones(len(values)) if among is None else among.astype(np.float64)
    return lambda weights: ratio(weights @ (values * counted), weights @ counted)


def auc(truth: Flags, scores: NDArray[Any], strata: NDArray[Any] | None = None) -> Statistic:
    """The chance that a positive case outscores a negative one of the same stratum; ties count half.

    Strata are weighted by their pairs over their cases, as in van Elteren's test.
    """
    stratum = np.zeros(len(truth), int) if strata is None else np.unique(strata, return_inverse=True)[1]
    order = np.lexsort((scores, stratum))
    stratum, scores, truth = stratum[order], scores[order], truth[order]
    new_stratum = np.diff(stratum, prepend=-1) != 0
    tie_starts = np.flatnonzero(new_stratum | (np.diff(scores, prepend=np.nan) != 0))
    first_ties = np.flatnonzero(new_stratum[tie_starts])

    def statistic(weights: Values) -> Values:
        if not len(order):
            return np.full(len(weights), np.nan)
        ordered = weights[:, order]
        positive, negative = (np.add.reduceat(ordered * side, tie_starts, axis=1) for side in (truth, ~truth))
        before = np.cumsum(negative, axis=1) - negative
        below = before - before[:, first_ties[stratum[tie_starts]]]
        wins, positives, negatives = (
            np.add.reduceat(each, first_ties, axis=1)
            for each in (positive * (below + negative / 2), positive, negative)
        )
        sizes = np.maximum(positives + negatives, 1)
        return ratio((wins / sizes).sum(axis=1), (positives * negatives / sizes).sum(axis=1))

    return statistic


def rank_correlation(first: Values, second: Values) -> Statistic:
    """Spearman's coefficient. Resamples reuse the whole sample's ranks."""
    from scipy.stats import rankdata

    x, y = rankdata(first), rankdata(second)

    def statistic(weights: Values) -> Values:
        mx, my, mxx, myy, mxy = (mean(values)(weights) for values in (x, y, x * x, y * y, x * y))
        return ratio(mxy - mx * my, np.sqrt(np.maximum((mxx - mx**2) * (myy - my**2), 0)))

    return statistic
