"""Random changes that a film's reading should not depend on: pose, contrast, resolution and compression."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from pydantic import Field

from hilum.bundles.card import Record
from hilum.xray.preparation import Box

Random = np.random.Generator


class Augmentation(Record):
    """A recipe's `augmentation` table. The defaults change nothing."""

    flip: bool = False
    zoom: float = Field(0, ge=0, le=0.5)
    """The largest change of scale on each axis, as a share."""
    shift: float = Field(0, ge=0, le=0.5)
    rotation_degrees: float = Field(0, ge=0, le=45)
    exposure: bool = False
    """Vary the contrast curve, sharpness, resolution, noise and JPEG quality."""
    painted_share: float = Field(0, ge=0, le=1)
    """The share of clear films that get a painted opacity and count as pneumonia."""


def posed(
    images: Sequence[Image.Image],
    box: Box,
    side_px: int,
    settings: Augmentation,
    random: Random,
    *,
    flip: bool,
) -> list[Image.Image]:
    """`box` of a film and of its masks, seen from one random pose, as squares of `side_px`."""
    left, top, right, bottom = box.pixels(images[0].size)
    width, height = np.array((right - left, bottom - top)) * (1 + random.uniform(-1, 1, 2) * settings.zoom)
    centre = np.array((left + right, top + bottom)) / 2 + random.uniform(-1, 1, 2) * settings.shift * (
        width,
        height,
    )
    angle = math.radians(random.uniform(-1, 1) * settings.rotation_degrees)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    # The transform does not smooth, so a large reduction is sampled finely and then averaged.
    factor = max(1, round(max(width, height) / side_px))
    linear = turn * (-width if flip else width, height) / (side_px * factor)
    matrix = np.column_stack([linear, centre - linear.sum(axis=1) * side_px * factor / 2]).ravel().tolist()
    size_px = (side_px * factor,) * 2
    film = images[0].transform(
        size_px,
        Image.Transform.AFFINE,
        matrix,
        Image.Resampling.BICUBIC if factor == 1 else Image.Resampling.BILINEAR,
    )
    masks = [mask.transform(size_px, Image.Transform.AFFINE, matrix) for mask in images[1:]]
    return [each.reduce(factor) for each in (film, *masks)]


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


def flattened(image: Image.Image, random: Random) -> Image.Image:
    """The picture as multi-scale processing leaves it: the detail stays, and the air is as grey as the lungs."""
    values = np.asarray(image, np.float32)
    values = np.maximum(values, np.percentile(values[::4, ::4], random.uniform(0, 25)))
    broad = np.asarray(image.filter(ImageFilter.GaussianBlur(image.width * random.uniform(0.02, 0.12))), np.float32)
    values = values - random.uniform(0.2, 0.8) * (broad - broad.mean())
    return Image.fromarray(np.clip(values + 0.5, 0, 255).astype(np.uint8))


def annotated(image: Image.Image, random: Random) -> Image.Image:
    """The picture with the lettering, leads and blanked corners that real exports carry."""
    image = image.copy()
    draw = ImageDraw.Draw(image)
    for _ in range(random.integers(1, 5)):
        x, y = random.uniform(0, 1, 2) * image.size
        grey, kind = int(random.choice((0, 255, 255))), random.random()
        if kind < 0.5:
            draw.text((x, y), "".join(random.choice(list("LRAP 0123456789"), random.integers(1, 9))), grey)
        elif kind < 0.8:
            points = np.cumsum(random.normal(0, image.width / 6, (random.integers(3, 9), 2)), axis=0) + np.array((x, y))
            draw.line(points.ravel().tolist(), grey, joint="curve")
        else:
            draw.rectangle((x, y, *(random.uniform(0.03, 0.14, 2) * image.size + (x, y))), grey)
    return image


def _contrast_curve(random: Random) -> list[int]:
    greys = np.linspace(0, 1, 256) ** math.exp(random.uniform(-0.45, 0.45))
    # A sine bends the curve into an S, or the reverse, and keeps it rising.
    greys = greys - random.uniform(-0.08, 0.12) * np.sin(2 * np.pi * greys)
    curve: list[int] = np.rint(greys * 255).astype(int).tolist()
    return curve
