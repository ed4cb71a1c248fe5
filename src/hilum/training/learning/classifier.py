"""The classification network: a timm encoder, and a head for each finding that scores each cell."""

import hashlib
import math
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from timm.models import group_parameters
from torch import Tensor, nn

from hilum.datasets.findings import wider_finding
from hilum.training.learning.encoders import create_encoder
from hilum.training.learning.strangeness import Strangeness
from hilum.training.recipes import Network, invalid_recipe

OUTPUTS = ("scores", "spreads", "maps", "strangeness", "features")
_DROPOUT_DRAWS = 16
# A finding fills about a seventh of an input, so the input's log-odds lie this far above its cells' mean.
_INPUT_OVER_CELLS = 2.0


def by_slice(cells: Tensor, slices: int) -> Tensor:
    """The mean of each slice's cells."""
    return cells.reshape(cells.shape[0], slices, -1, cells.shape[2]).mean(2)


class Head(nn.Module):
    draws: Tensor

    def __init__(self, width: int, network: Network, slices: int) -> None:
        super().__init__()
        self.slices = slices
        widths = (width, *network.hidden)
        self.hidden = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))
        self.last = nn.Linear(widths[-1], 1)
        self.pools_features = network.pooling == "features"
        self.dropout = network.dropout
        if not self.pools_features:
            nn.init.constant_(self.last.bias, -_INPUT_OVER_CELLS)
        # Monte Carlo dropout with masks that are drawn once, so that an input always gets the same result.
        # The first mask drops nothing, and gives the score itself.
        masks = F.dropout(torch.ones(widths[-1], _DROPOUT_DRAWS), network.dropout)
        self.register_buffer("draws", torch.cat([torch.ones(widths[-1], 1), masks], 1))

    def forward(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """From features (inputs x cells x width): the scores (inputs x draws) and the cells' log-odds."""
        logits = self._logits(cells)
        if self.pools_features:  # a scan has each feature as strongly as any of its slices (COVNet)
            return self._logits(by_slice(cells, self.slices).amax(1, keepdim=True))[:, 0], logits[..., 0]
        return logits.logsumexp(1) - math.log(cells.shape[1]) + _INPUT_OVER_CELLS, logits[..., 0]

    def _logits(self, values: Tensor) -> Tensor:
        for layer in self.hidden:
            values = layer(values).relu()
        if not self.training:
            return (values @ (self.draws * self.last.weight.T) + self.last.bias).float()
        kept = F.dropout(values.new_ones(len(values), 1, values.shape[2]), self.dropout)
        logits: Tensor = self.last(values * kept).float()
        return logits


class Classifier(nn.Module):
    """A narrow finding's head gives its odds within the wider finding; the graph returns the product."""

    def __init__(
        self,
        network: Network,
        weights: Path | None,
        findings: Mapping[str, tuple[str, ...]],
        input_shape: tuple[int, ...],
    ) -> None:
        super().__init__()
        self.encoder = create_encoder(network, weights)
        if network.stride:
            self._cut(network.stride)
        with torch.no_grad():
            _, width, rows, columns = self.encoder.eval().forward_features(torch.zeros(1, 1, *input_shape[1:])).shape
        self.slices = input_shape[0]
        self.grid = (self.slices * rows, columns)
        # Keyed by the finding, so that adapting a bundle keeps the heads of the findings that it shares.
        self.heads = nn.ModuleDict(
            {hashlib.sha256(name.encode()).hexdigest()[:8]: Head(width, network, self.slices) for name in findings}
        )
        self.strangeness = Strangeness(width)
        places = {name: place for place, name in enumerate(findings)}
        self.wider = [places.get(wider_finding(name, findings) or "") for name in findings]

    def freeze(self, stages: int) -> None:
        groups = group_parameters(self.encoder, self.encoder.group_matcher(coarse=True), return_values=True)
        for stage in sorted(groups)[:stages]:
            for parameter in groups[stage]:
                parameter.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """Frozen layers keep their batch statistics too."""
        super().train(mode)
        for layer in self.encoder.modules():
            if isinstance(layer, nn.BatchNorm2d) and not layer.weight.requires_grad:
                layer.eval()
        return self

    def cells(self, inputs: Tensor) -> Tensor:
        """Each channel of `inputs` is a slice, and is encoded by itself."""
        features: Tensor = self.encoder.forward_features(inputs.reshape(-1, 1, *inputs.shape[2:]))
        return features.flatten(2).transpose(1, 2).reshape(inputs.shape[0], -1, features.shape[1])

    def read(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Each head's own scores (inputs x findings x draws) and maps (inputs x findings x cells)."""
        scores, maps = zip(*(head(cells) for head in self.heads.values()), strict=True)
        draws = min(each.shape[1] for each in scores)  # a head that is training gives only one
        return torch.stack([each[:, :draws] for each in scores], 1), torch.stack(maps, 1)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        cells = self.cells(inputs)
        scores, maps = (self._nested(values) for values in self.read(cells))
        spreads = (scores[..., 1:] - scores[..., :1]).square().mean(2).sqrt()
        # Unless this mean is an output, OpenVINO 2026.5 fuses it with the next step and gets batches wrong.
        features = cells.mean(1)
        return scores[..., 0], spreads, maps.unflatten(2, self.grid), self.strangeness(features), features

    def _nested(self, logits: Tensor) -> Tensor:
        columns = list(logits.unbind(1))
        for place, wider in enumerate(self.wider):
            if wider is not None:  # the log-odds of a product of two probabilities
                outer, inner = columns[wider], columns[place]
                columns[place] = -torch.stack([-outer, -inner, -outer - inner]).clamp(max=60).logsumexp(0)
        return torch.stack(columns, 1)

    def _cut(self, stride: int) -> None:
        strides = [level["reduction"] for level in self.encoder.feature_info]
        if stride not in strides or not hasattr(self.encoder, "prune_intermediate_layers"):
            raise invalid_recipe(f"network.stride: this encoder cannot be cut at {stride}; 0 keeps it whole")
        self.encoder.prune_intermediate_layers([strides.index(stride)], prune_norm=True, prune_head=True)
