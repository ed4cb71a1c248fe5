"""Fill in the standard scores that a panel lacks. Each function takes NaN for a missing value."""

import numpy as np

from hilum.labs.preparation import Matrix


def by_regression(scores: Matrix, precision: Matrix, random: np.random.Generator | None = None) -> Matrix:
    """The mean of a centred Gaussian, given the values that there are; with `random`, a draw from it."""
    missing, filled = np.isnan(scores), np.nan_to_num(scores)
    pulls, counts = filled @ precision, missing.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)[:, None]
        columns = np.nonzero(missing[rows[:, 0]])[1].reshape(-1, count)
        # A laboratory's panels mostly lack the same values, and then one system serves them all.
        kinds = columns[:1] if (columns == columns[0]).all() else columns
        among, pull = precision[kinds[:, :, None], kinds[:, None, :]], -pulls[rows, columns][..., None]
        if random:
            pull += np.linalg.cholesky(among) @ random.standard_normal(pull.shape)
        filled[rows, columns] = (np.linalg.inv(among) @ pull if len(kinds) == 1 else np.linalg.solve(among, pull))[
            ..., 0
        ]
    return filled


def by_neighbours(scores: Matrix, donors: Matrix, count: int) -> Matrix:
    """The mean of the donors that are nearest in the values that there are, by Minkowski's distance of order 2."""
    present = ~np.isnan(scores)
    distances = present @ np.square(donors).T - 2 * np.nan_to_num(scores) @ donors.T
    count = min(count, len(donors))
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.where(present, scores, donors[nearest].mean(axis=1))
