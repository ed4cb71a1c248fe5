"""Cut the tie between a patient's label and the tests that were ordered.

Each copy of a row is first completed, and then loses values by a pattern that is drawn without regard to the patient.
"""

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat

from hilum.bundles.card import Record, Share
from hilum.labs.features import Features
from hilum.labs.imputation import by_regression
from hilum.labs.preparation import Matrix
from hilum.labs.training.averages import covariance_of
from hilum.training.recipes import AugmentationSettings

_SCATTERED_SHARE, _SCATTERED_LOSS = 0.15, 0.4
_GROUP_LOSS = 0.1


class Panel(Record):
    """Values that are often all there is. A `share` of the copies keep no other."""

    share: Share
    values: tuple[str, ...]


class Augmentation(AugmentationSettings):
    hides: bool = False
    noise: NonNegativeFloat = 0
    """In standard deviations."""
    panels: tuple[Panel, ...] = ()

    def varied(
        self, features: Features, scores: Matrix, labels: NDArray[np.str_], random: np.random.Generator
    ) -> Matrix:
        flags = np.array([each.is_flag for each in features.analytes[: scores.shape[1]]])
        hidden = self._hidden(features, np.isnan(scores), random) if self.hides else np.isnan(scores)
        if self.hides:
            scores = _completed(scores, labels, random)
            for column in np.flatnonzero(flags).tolist():
                no, yes = features.scales[column].standardised(np.array([0.0, 1.0]))
                own = scores[:, column]
                # A drawn answer is made a yes or a no, like a real one.
                drawn = (own != no) & (own != yes)
                own[drawn] = np.where(random.random(drawn.sum()) < (own[drawn] - no) / (yes - no), yes, no)
        return np.where(hidden, np.nan, scores + self.noise * ~flags * random.standard_normal(scores.shape))

    def _hidden(
        self, features: Features, patterns: NDArray[np.bool_], random: np.random.Generator
    ) -> NDArray[np.bool_]:
        analytes, hidden = features.analytes[: patterns.shape[1]], random.permutation(patterns)
        fates = random.random(len(hidden))
        dealt = np.searchsorted(np.cumsum([panel.share for panel in self.panels]), fates)
        for number, panel in enumerate(self.panels):
            tests = np.array([each.name in panel.values for each in analytes])
            if tests.sum() >= features.preparation.min_values:
                hidden[dealt == number] |= ~tests & [each.group != "person" for each in analytes]
        hidden |= (fates[:, None] > 1 - _SCATTERED_SHARE) & (random.random(hidden.shape) < _SCATTERED_LOSS)
        groups = np.array([each.name if each.group == "other" else each.group for each in analytes])
        for group in sorted(set(groups) - {"blood"}):
            hidden[random.random(len(hidden)) < _GROUP_LOSS] |= groups == group
        return hidden


def _completed(scores: Matrix, labels: NDArray[np.str_], random: np.random.Generator) -> Matrix:
    """Gaps are drawn given the label too, or a value that is often missing would seem to tell less than it does."""
    sides = (labels[:, None] == np.unique(labels)[1:]).astype(np.float64)
    joint = np.hstack([scores, (sides - sides.mean(axis=0)) / sides.std(axis=0)])
    sample = joint[random.permutation(len(joint))[:8000]]
    return by_regression(joint, np.linalg.inv(covariance_of(sample)), random)[:, : scores.shape[1]]
