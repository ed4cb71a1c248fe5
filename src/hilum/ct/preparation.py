"""From slices to the networks' inputs. Training and screening share every step."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

from hilum.bundles.runtime import Floats
from hilum.pictures.box import Box
from hilum.pictures.framing import Framing, SidePx
from hilum.readers.volume import Voxels

SEGMENTER_FILE = "segmenter.onnx"
# It lends its segmenter to the bundles that train or import only a classifier.
STARTER = "ct-starter"
LUNG_WINDOW_HU = (-1250, 250)
# Air is 0 and water 1. Bone and contrast are cut off, as they are in the windowed pictures of training.
_HU_PER_DENSITY = 1000
_DENSITY_RANGE = (-0.05, 1.15)
_BODY_HU = -400
_BODY_PX = 96
_MIN_PIECE_SHARE = 0.02
_MIN_BODY_SIDE = 0.15
_LUNG_MARGIN = 0.06
_MIN_BODY_SHARE = 0.55

Stride = Annotated[SidePx, Field(multiple_of=32)]


class Preparation(Framing):
    """How a bundle wants its scans. Stored in the card."""

    slice_px: tuple[Stride, Stride] = (192, 160)
    """The width and height of the segmenter's input."""
    slices: Annotated[int, Field(ge=1, le=64)] = 1
    """How many slices of a scan the classifier sees at once; 1 if it was trained on single slices."""
    measurements: tuple[str, ...] = ()
    """Where these are named, the classifier is a forest that sees them and no picture."""


def density(hu: Voxels) -> Image.Image:
    return Image.fromarray(np.maximum(hu * np.float32(1 / _HU_PER_DENSITY) + 1, np.float32(_DENSITY_RANGE[0])))


def cut_out(hu: Voxels, box: Box, size_px: tuple[int, int]) -> Image.Image:
    """The density within `box`, which is taken to whole pixels so that labels can be put back exactly."""
    rows, columns, _ = box.window(hu.shape[::-1])
    return density(hu[rows, columns]).resize(size_px, Image.Resampling.BICUBIC)


def segmenter_input(image: Image.Image | Floats) -> Floats:
    centred: Floats = (np.clip(np.asarray(image), *_DENSITY_RANGE)[None] - np.float32(0.6)) * np.float32(2.5)
    return centred


def windowed(hu: NDArray[Any]) -> Image.Image:
    """In the lung window, as greys in 0-255 that are not rounded."""
    low, high = LUNG_WINDOW_HU
    return Image.fromarray(np.clip((hu.astype(np.float32) - low) * np.float32(255 / (high - low)), 0, 255))


def body_box(slices: Voxels) -> Box:
    """Around the patient, without the thin shells of the bed."""
    from scipy import ndimage

    small = [np.asarray(cut_out(each, Box(), (_BODY_PX, _BODY_PX))) for each in slices]
    solid = np.mean(np.array(small) > 1 + _BODY_HU / _HU_PER_DENSITY, axis=0) > 0.3
    # A picture may be cropped so closely that only a rim of the chest wall is left.
    pieces, _ = ndimage.label(ndimage.binary_erosion(solid, np.ones((3, 3)), border_value=1))
    sizes = np.bincount(pieces.ravel(), minlength=2)
    sizes[0] = 0
    body = (sizes > _MIN_PIECE_SHARE * sizes.max())[pieces]
    box = Box.around(body).grown(0.02)
    return box if min(box.right - box.left, box.bottom - box.top) > _MIN_BODY_SIDE else Box()


def chest_box(lungs: Box, body: Box) -> Box:
    """Around both lungs, even where only one was seen: it is centred on the body, and is never tiny."""
    lungs, middle, level = lungs.grown(_LUNG_MARGIN), (body.left + body.right) / 2, (lungs.top + lungs.bottom) / 2
    across = max(middle - lungs.left, lungs.right - middle, _MIN_BODY_SHARE * (body.right - body.left) / 2)
    down = max(lungs.bottom - lungs.top, _MIN_BODY_SHARE * (body.bottom - body.top)) / 2
    return Box(middle - across, level - down, middle + across, level + down).grown(0)


def spread_over(count: int, wanted: int) -> list[int]:
    """The middles of `wanted` equal parts of `count` slices."""
    return [(2 * part + 1) * count // (2 * wanted) for part in range(wanted)]
