"""Random changes that a picture's reading should not depend on: pose, contrast, resolution and compression."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter
from pydantic import Field

from hilum.bundles.runtime import Floats
from hilum.pictures.box import Box
from hilum.training.recipes import AugmentationSettings

Random = np.random.Generator


class Augmentation(AugmentationSettings):
    """A recipe's `augmentation` table. The defaults change nothing."""

    flip: bool = False
    zoom: float = Field(0, ge=0, le=0.5)
    """The largest change of scale on each axis, as a share."""
    shift: float = Field(0, ge=0, le=0.5)
    rotation_degrees: float = Field(0, ge=0, le=45)
    exposure: bool = False
    """Vary the contrast curve, sharpness, resolution, noise and JPEG quality."""
    painted_share: float = Field(0, ge=0, le=1)
    """The share of clear lungs that get a painted opacity."""
    flattened_share: float = Field(0, ge=0, le=1)
    """The share of films whose broad contrast is evened out, as some makers' processing does."""
    lungs_only_share: float = Field(0, ge=0, le=1)
    """The share of films that are blank outside the lungs, so that what lies there cannot be relied on."""
    phantom_share: float = Field(0, ge=0, le=1)
    """The share of a CT segmenter's examples that are geometric phantoms."""


def posed(
    images: Sequence[Image.Image],
    box: Box,
    size_px: tuple[int, int],
    settings: Augmentation,
    random: Random,
    *,
    flip: bool,
) -> list[Image.Image]:
    """`box` of a picture and of its masks, seen from one random pose, at `size_px`."""
    left, top, right, bottom = box.pixels(images[0].size)
    width, height = np.array((right - left, bottom - top)) * (1 + random.uniform(-1, 1, 2) * settings.zoom)
    centre = np.array((left + right, top + bottom)) / 2 + random.uniform(-1, 1, 2) * settings.shift * (
        width,
        height,
    )
    angle = math.radians(random.uniform(-1, 1) * settings.rotation_degrees)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    # The transform does not smooth, so a large reduction is sampled finely and then averaged.
    factor = max(1, round(max(width / size_px[0], height / size_px[1])))
    fine_px = (size_px[0] * factor, size_px[1] * factor)
    linear = turn * (-width if flip else width, height) / fine_px
    matrix = np.column_stack([linear, centre - linear @ fine_px / 2]).ravel().tolist()
    filters = [Image.Resampling.BICUBIC if factor == 1 else Image.Resampling.BILINEAR]
    filters += [Image.Resampling.BILINEAR] * (len(images) - 1)
    return [
        image.transform(fine_px, Image.Transform.AFFINE, matrix, how).reduce(factor)
        for image, how in zip(images, filters, strict=True)
    ]


def re_exposed(image: Image.Image, random: Random) -> Image.Image:
    """The picture as another scanner, window and export might have left it."""
    if random.random() < 0.25:
        smaller = [round(side * random.uniform(0.6, 0.9)) for side in image.size]
        image = image.resize(smaller, Image.Resampling.BILINEAR).resize(image.size, Image.Resampling.BICUBIC)
    values = np.asarray(image, np.float32)
    if random.random() < 0.7:  # edge enhancement, fine or broad; or softening
        radius, amount = (1, random.uniform(-0.6, 1)) if random.random() < 0.6 else (12, random.uniform(-0.3, 0.7))
        values = values + amount * (values - np.asarray(image.filter(ImageFilter.BoxBlur(radius)), np.float32))
    values = values + random.standard_normal(values.shape, np.float32) * random.uniform(0, 3)
    image = Image.fromarray(np.clip(values + 0.5, 0, 255).astype(np.uint8)).point(_contrast_curve(random))
    if random.random() < 0.3:
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=int(random.integers(45, 95)))
        return Image.open(buffer, formats=["JPEG"])
    return image


def noise(cells: int, size_px: tuple[int, int], random: Random) -> Floats:
    """Smooth noise of about unit deviation, with `cells` blobs across."""
    coarse = Image.fromarray(random.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize(size_px, Image.Resampling.BICUBIC))


def _contrast_curve(random: Random) -> list[int]:
    greys = np.linspace(0, 1, 256) ** math.exp(random.uniform(-0.45, 0.45))
    # A sine bends the curve into an S, or the reverse, and keeps it rising.
    greys = greys - random.uniform(-0.08, 0.12) * np.sin(2 * np.pi * greys)
    curve: list[int] = np.rint(greys * 255).astype(int).tolist()
    return curve
