"""What the anatomy network finds in a whole film."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hilum.bundles.runtime import Floats, Graph
from hilum.pictures.box import Box
from hilum.xray.preparation import anatomy_input

ANATOMY_FILE = "anatomy.onnx"
# It lends its anatomy network to the bundles that train or import only a classifier.
STARTER = "xray-starter"


class View(IntEnum):
    """What a picture shows, in the order of the network's outputs."""

    FRONTAL = 0
    LATERAL = 1
    CT = 2
    TURNED = 3
    NEGATIVE = 4
    OTHER = 5


@dataclass(frozen=True)
class Anatomy:
    lung_logits: Floats
    """Two coarse maps of the film: the lung on the picture's left (the patient's right), then the other."""
    views: Floats
    strangeness: float
    """The distance from the frontal films of training, where 1 is the limit."""
    features: Floats

    @cached_property
    def lungs(self) -> Floats:
        """The share of each cell that each lung fills. It is soft, so the box moves smoothly with the picture."""
        return np.clip(self.lung_logits / 4 + np.float32(0.5), 0, 1)

    @property
    def lung_shares(self) -> Floats:
        shares: Floats = self.lungs.mean(axis=(1, 2))
        return shares

    @property
    def box(self) -> Box:
        return Box.around(self.lungs.sum(axis=0))

    def mask(self, size_px: tuple[int, int]) -> NDArray[np.bool_]:
        """Both lungs at a given size, each as one piece."""
        from scipy import ndimage

        logits = self.lung_logits.copy()
        for lung in logits:
            pieces, count = ndimage.label(lung > 0)
            if count > 1:
                lung[(pieces != 0) & (pieces != np.bincount(pieces[pieces != 0]).argmax())] = -1
        return np.asarray(Image.fromarray(logits.max(axis=0)).resize(size_px, Image.Resampling.BILINEAR)) > 0


def find_anatomy(graph: Graph, images: Sequence[Image.Image]) -> list[Anatomy]:
    outputs = graph.run(np.stack([anatomy_input(image, graph.input_px[0]) for image in images]))
    rows = zip(outputs["lungs"], outputs["views"], outputs["strangeness"], outputs["features"], strict=True)
    return [Anatomy(lungs, views, float(strangeness), features) for lungs, views, strangeness, features in rows]
