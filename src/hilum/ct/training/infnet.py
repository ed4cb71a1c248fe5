"""Inf-Net (Fan and colleagues, IEEE TMI 2020), with a lung channel beside the lesion's.

A partial decoder draws a coarse map from the three deepest levels. Each level then corrects it, looking only where
the map has found no lesion yet (reverse attention), helped by features that were taught the lesions' edges.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hilum.training.learning.encoders import create_encoder
from hilum.training.learning.layers import convolution
from hilum.training.recipes import Network

_WIDTH = 32
_EDGE_WIDTH = 64
_DILATIONS = (1, 3, 5, 7)


class _ReceptiveField(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(convolution(width, _WIDTH, 1), convolution(_WIDTH, _WIDTH, dilation=each))
            for each in _DILATIONS
        )
        self.merge = convolution(len(_DILATIONS) * _WIDTH, _WIDTH)
        self.shortcut = convolution(width, _WIDTH, 1)

    def forward(self, level: Tensor) -> Tensor:
        merged: Tensor = self.merge(torch.cat([branch(level) for branch in self.branches], 1)) + self.shortcut(level)
        return merged


class InfNet(nn.Module):
    def __init__(self, network: Network, weights: Path | None, channels: int) -> None:
        super().__init__()
        self.encoder = create_encoder(network, weights, features_only=True, out_indices=(-4, -3, -2, -1))
        shallow, *deep = self.encoder.feature_info.channels()
        self.edges = nn.Sequential(convolution(shallow, _EDGE_WIDTH, 1), convolution(_EDGE_WIDTH, _EDGE_WIDTH))
        self.draw_edges = nn.Conv2d(_EDGE_WIDTH, 1, 3, padding=1)
        self.fields = nn.ModuleList(_ReceptiveField(width) for width in deep)
        self.draw = nn.Sequential(convolution(len(deep) * _WIDTH, _EDGE_WIDTH), nn.Conv2d(_EDGE_WIDTH, channels, 1))
        self.narrow = nn.ModuleList(convolution(width, _EDGE_WIDTH, 1) for width in deep)
        self.correct = nn.ModuleList(
            nn.Sequential(convolution(2 * _EDGE_WIDTH, _EDGE_WIDTH), nn.Conv2d(_EDGE_WIDTH, channels, 3, padding=1))
            for _ in deep
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.supervised(images)[0][-1]

    def supervised(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """Every map from the coarsest to the final one, and the edges, each at the input's size."""
        shallow, *deep = self.encoder(images)
        edges = self.edges(shallow)
        fine, middle, coarse = (_like(field(level), deep[0]) for field, level in zip(self.fields, deep, strict=True))
        maps = [self.draw(torch.cat([coarse, middle * coarse.sigmoid(), fine * (middle + coarse).sigmoid()], 1))]
        for depth in reversed(range(len(deep))):
            known = _like(maps[-1], deep[depth])
            missed = self.narrow[depth](deep[depth]) * (1 - known[:, -1:].sigmoid())
            maps.append(known + self.correct[depth](torch.cat([missed, _like(edges, missed)], 1)))
        return [_like(each, images) for each in maps], _like(self.draw_edges(edges), images)


def _like(values: Tensor, other: Tensor) -> Tensor:
    return F.interpolate(values, other.shape[2:], mode="bilinear")
