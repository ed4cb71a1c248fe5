"""What a bundle keeps of its training patients' values. All of it is averages of many patients."""

import numpy as np

from hilum.labs.imputation import by_regression
from hilum.labs.preparation import Matrix
from hilum.training.tabular.lessons import MIN_AVERAGED_PATIENTS

_ROUNDS = 10
# Some values follow from others, as MCH does from haemoglobin and the red cells.
_RIDGE = 0.02
_MAX_DONORS = 500


def covariance_of(scores: Matrix) -> Matrix:
    """Of centred columns with gaps, by expectation and maximisation. Gaps are drawn, to keep their variance."""
    random, covariance = np.random.default_rng(0), np.eye(scores.shape[1])
    repeated = np.tile(scores, (-(-4000 // len(scores)), 1))
    for _ in range(_ROUNDS):
        filled = by_regression(repeated, np.linalg.inv(covariance), random)
        covariance = filled.T @ filled / len(filled) + _RIDGE * np.eye(len(covariance))
    return covariance


def donors_of(filled: Matrix) -> list[Matrix]:
    """The means of groups of similar rows, each of which is one patient's."""
    fewest = max(MIN_AVERAGED_PATIENTS, len(filled) // _MAX_DONORS)

    def halved(rows: Matrix) -> list[Matrix]:
        if len(rows) < 2 * fewest:
            return [rows.mean(axis=0)]
        widest = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))[1][:, -1]
        return [mean for half in np.array_split(rows[np.argsort(rows @ widest)], 2) for mean in halved(half)]

    return halved(filled)
