"""The settings and the averages by which a bundle turns a panel into a row of features."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt, model_validator

from hilum.bundles.card import Record
from hilum.bundles.classifier import Output
from hilum.bundles.settings import PreparationSettings
from hilum.odds import logit, sigmoid

Matrix = NDArray[np.floating[Any]]
_LEAST_SHARE = 1e-4


class Scale(Record):
    """How one value becomes a standard score."""

    skew: float | None = None
    """With it, the value is taken as log(value + skew)."""
    is_probability: bool = False
    centre: float = 0
    spread: PositiveFloat = 1

    def standardised(self, values: Matrix) -> Matrix:
        if self.is_probability:
            values = logit(np.clip(values, _LEAST_SHARE, 1 - _LEAST_SHARE))
        return ((values if self.skew is None else np.log(values + self.skew)) - self.centre) / self.spread

    def restored(self, scores: Matrix) -> Matrix:
        values = scores * self.spread + self.centre
        return sigmoid(values) if self.is_probability else values if self.skew is None else np.exp(values) - self.skew


class Preparation(PreparationSettings):
    values: tuple[str, ...] = ()
    """In the order of the classifier's input. A recipe may leave the choice to the table."""
    omit: tuple[str, ...] = ()
    ratios: tuple[tuple[str, str], ...] = ()
    """Further features, after the values: the logarithm of one over the other."""
    imputation: Literal["none", "mean", "knn", "regression"] = "none"
    neighbours: PositiveInt = 3
    min_values: PositiveInt = 4
    """Besides age and sex."""
    calls_need: tuple[str, ...] = ()
    """A panel that has none of these is scored, and is always `uncertain`."""
    output: Output = "probabilities"
    models: dict[str, str] = {}
    """For joined results, the digest of each kind's model."""
    scales: tuple[Scale, ...] = ()
    """Without them, the classifier gets the values as they are."""
    covariance: tuple[tuple[float, ...], ...] = ()
    donors: tuple[tuple[float, ...], ...] = ()
    """For KNN imputation. Each is the mean of ten or more similar patients."""
    strange_above: float | None = None

    @model_validator(mode="after")
    def _has_a_scale_for_each_value(self) -> Self:
        if self.scales and len(self.scales) != len(self.values):
            raise ValueError("there must be a scale for each value")
        return self
