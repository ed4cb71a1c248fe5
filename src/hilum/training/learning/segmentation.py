"""The segmentation task: masks for the inputs that have them, and a class for every input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hilum.bundles.runtime import Floats
from hilum.training.learning.device import tensor
from hilum.training.learning.encoders import create_encoder
from hilum.training.learning.layers import convolution
from hilum.training.learning.strangeness import Strangeness
from hilum.training.recipes import Network

_DECODER_WIDTH = 24
_CLASS_LOSS_WEIGHT = 0.3
_BATCH_SIZE = 32


@dataclass(frozen=True)
class Outlined:
    """An input, its class, and its masks (one channel for each structure) if it has any."""

    input: Floats
    category: int
    masks: Floats | None = None


class Segmenter(nn.Module):
    """An encoder with a light feature pyramid, which draws masks at a quarter of the input's size."""

    def __init__(self, network: Network, weights: Path | None, *, structures: int, categories: int) -> None:
        super().__init__()
        self.encoder = create_encoder(network, weights, features_only=True, out_indices=(-4, -3, -2, -1))
        widths = self.encoder.feature_info.channels()
        self.sideways = nn.ModuleList(nn.Conv2d(width, _DECODER_WIDTH, 1) for width in widths)
        self.blend = nn.ModuleList(convolution(_DECODER_WIDTH, _DECODER_WIDTH) for _ in widths)
        self.draw = nn.Conv2d(_DECODER_WIDTH, structures, 1)
        self.classify = nn.Sequential(nn.Dropout(network.dropout), nn.Linear(widths[-1], categories))
        self.strangeness = Strangeness(widths[-1])

    def decode(self, levels: Sequence[Tensor]) -> Tensor:
        merged = self.blend[-1](self.sideways[-1](levels[-1]))
        for depth in reversed(range(len(levels) - 1)):
            enlarged = F.interpolate(merged, scale_factor=2.0, mode="bilinear")
            merged = self.blend[depth](self.sideways[depth](levels[depth]) + enlarged)
        logits: Tensor = self.draw(merged)
        return logits

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Mask logits, class probabilities, strangeness and pooled features."""
        levels = self.encoder(images)
        features = levels[-1].mean((2, 3))
        return self.decode(levels), self.classify(features).softmax(1), self.strangeness(features), features


@dataclass(frozen=True)
class Segmentation:
    network: Segmenter
    draw: Callable[[int, np.random.Generator], list[Outlined]]
    """A batch of augmented training examples."""
    validation: Sequence[Outlined]
    epoch_size: int
    tolerance: float = 0.002

    def loss(self, batch_size: int, random: np.random.Generator) -> Tensor:
        return self._loss(self.draw(batch_size, random))

    def validation_error(self) -> float:
        batches = [self.validation[at : at + _BATCH_SIZE] for at in range(0, len(self.validation), _BATCH_SIZE)]
        return float(np.mean([self._loss(batch).item() for batch in batches]))

    def _loss(self, examples: Sequence[Outlined]) -> Tensor:
        levels = self.network.encoder(tensor(np.stack([each.input for each in examples])))
        categories = torch.tensor([each.category for each in examples], device=levels[0].device)
        logits = self.network.classify(levels[-1].mean((2, 3)))
        loss = _CLASS_LOSS_WEIGHT * F.cross_entropy(logits, categories, label_smoothing=0.02)
        masks = {index: each.masks for index, each in enumerate(examples) if each.masks is not None}
        if not masks:
            return loss
        drawn = self.network.decode([level[list(masks)] for level in levels])
        return loss + mask_loss(drawn.float(), tensor(np.stack(list(masks.values()))))


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy plus soft Dice, at the masks' own size."""
    logits = F.interpolate(logits, masks.shape[2:], mode="bilinear")
    drawn = logits.sigmoid()
    dice = (2 * (drawn * masks).sum((1, 2, 3)) + 1) / ((drawn + masks).sum((1, 2, 3)) + 1)
    return F.binary_cross_entropy_with_logits(logits, masks) + 1 - dice.mean()
