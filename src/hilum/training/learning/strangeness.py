"""How far an input lies from the training data, as part of a network's graph."""

import torch
from torch import Tensor, nn

_COMPONENTS = 48


class Strangeness(nn.Module):
    """A Mahalanobis distance under probabilistic PCA of the features, scaled so that 1 is the limit.

    It stores a mean and principal axes, and no patient's own features.
    """

    mean: Tensor
    axes: Tensor
    precisions: Tensor
    rest_precision: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("axes", torch.zeros(width, _COMPONENTS))
        self.register_buffer("precisions", torch.zeros(_COMPONENTS))
        self.register_buffer("rest_precision", torch.zeros(1))

    def forward(self, features: Tensor) -> Tensor:
        centred = features - self.mean
        along = (centred @ self.axes).square()
        rest = (centred.square().sum(1) - along.sum(1)).clamp(min=0)
        return ((along * self.precisions).sum(1) + rest * self.rest_precision).sqrt()

    def fit(self, train: Tensor, validation: Tensor, *, quantile: float, headroom: float) -> None:
        """Put the limit at `headroom` times the `quantile` of the distances of `validation`."""
        # Ten cases or more for each axis, or the axes would spell out single patients.
        count = min(_COMPONENTS, len(train) // 10, train.shape[1] // 2)
        self.mean.copy_(train.mean(0))
        _, singular, axes = torch.linalg.svd(train - self.mean, full_matrices=False)
        variances = singular.square() / len(train) + 1e-8
        self.axes.zero_()[:, :count] = axes[:count].T
        # The axes together, and all that is left, weigh one each.
        self.precisions.zero_()[:count] = 1 / (variances[:count] * count)
        self.rest_precision.fill_(1 / variances[count:].sum())
        limit = headroom * self(validation).quantile(quantile) + 1e-8
        self.precisions /= limit.square()
        self.rest_precision /= limit.square()
