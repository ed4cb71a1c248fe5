"""From a radiograph to the networks' inputs. Training and screening share every step."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np
from PIL import Image
from pydantic import Field

from hilum.bundles.card import Record
from hilum.bundles.runtime import Floats

_FLAT_RANGE = 6
_MIN_TRIMMED_PX = 32
_SIGNATURE_PX = 32

SidePx = Annotated[int, Field(ge=32, le=1024)]


class Preparation(Record):
    """How a bundle's classifier wants its films, and what it returns. Stored in the card."""

    film_px: SidePx = 256
    """Films are first reduced to this short side, so that a model never sees more detail than it trained on."""
    input_px: SidePx = 224
    region: Literal["lungs", "whole", "centre"] = "lungs"
    margin: Annotated[float, Field(ge=0, le=0.5)] = 0.04
    """The share of the lungs' box that is added on each side."""
    mean: tuple[float, ...] | None = None
    std: tuple[Annotated[float, Field(gt=0)], ...] | None = None
    """A value for each input channel, applied to greys in 0-1. Unset, each film is standardised by itself."""
    output: Literal["findings", "logits", "probabilities"] = "findings"
    """`findings` is Hilum's own graph. The others are an imported classifier's, with a value for each class."""
    measures_extent: bool = False


class Box(NamedTuple):
    """A rectangle, in shares of a picture's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    def grown(self, margin: float) -> "Box":
        across, down = (self.right - self.left) * margin, (self.bottom - self.top) * margin
        return Box(
            max(0, self.left - across),
            max(0, self.top - down),
            min(1, self.right + across),
            min(1, self.bottom + down),
        )

    def within(self, outer: "Box") -> "Box":
        """This box of the picture `outer`, in shares of the picture that holds `outer`."""
        width, height = outer.right - outer.left, outer.bottom - outer.top
        return Box(
            outer.left + self.left * width,
            outer.top + self.top * height,
            outer.left + self.right * width,
            outer.top + self.bottom * height,
        )

    def pixels(self, size_px: tuple[int, int]) -> tuple[float, float, float, float]:
        width, height = size_px
        return self.left * width, self.top * height, self.right * width, self.bottom * height


@dataclass(frozen=True)
class Film:
    """A radiograph without its flat borders, at working size. `box` is where it lies in the original.

    Its greys are floats: rounding them at each resize would add enough noise to move a score by a few hundredths.
    """

    image: Image.Image
    box: Box

    def in_8_bits(self) -> Image.Image:
        """For training, which holds every film in memory and adds noise anyway."""
        return Image.fromarray(np.clip(np.asarray(self.image) + 0.5, 0, 255).astype(np.uint8))

    def aligned(self, mask: Image.Image) -> Image.Image:
        """A mask of the original picture, cut and reduced as the film was."""
        return mask.resize(self.image.size, Image.Resampling.BILINEAR, self.box.pixels(mask.size))


def working_film(image: Image.Image, film_px: int) -> Film:
    left, top, right, bottom = bounds = _content_bounds(image)
    scale = film_px / min(image.size)
    if scale < 1:
        # The scale is that of the trimmed film, but trimming alone never causes a second resampling.
        scale = min(1, film_px / min(right - left, bottom - top))
        size_px = round((right - left) * scale), round((bottom - top) * scale)
        reduced = image.convert("F").resize(size_px, Image.Resampling.BICUBIC, bounds)
    else:
        reduced = image.crop(bounds).convert("F")
    return Film(reduced, Box(left / image.width, top / image.height, right / image.width, bottom / image.height))


def anatomy_input(image: Image.Image, side_px: int) -> Floats:
    """The whole film, squeezed square: padding would show a model the film's shape, and so its source."""
    return standardised(image.resize((side_px, side_px), Image.Resampling.BILINEAR))


def classifier_box(lungs_box: Box, size_px: tuple[int, int], preparation: Preparation) -> Box:
    if preparation.region == "centre":
        across, down = ((1 - min(size_px) / side) / 2 for side in size_px)
        return Box(across, down, 1 - across, 1 - down)
    return lungs_box.grown(preparation.margin) if preparation.region == "lungs" else Box()


def classifier_input(image: Image.Image, box: Box, preparation: Preparation) -> Floats:
    crop = image.convert("F").resize((preparation.input_px,) * 2, Image.Resampling.BICUBIC, box.pixels(image.size))
    if preparation.mean is None or preparation.std is None:
        return standardised(crop)
    mean, std = (np.array(values, np.float32)[:, None, None] for values in (preparation.mean, preparation.std))
    return np.asarray((np.asarray(crop, np.float32) / 255 - mean) / std, np.float32)


def standardised(image: Image.Image) -> Floats:
    """One channel with mean 0 and deviation 1, which removes a scanner's brightness and contrast."""
    values = np.array(image, np.float32)[None]
    values -= values.mean()
    values /= np.sqrt(np.einsum("cij,cij->", values, values) / values.size) + 0.01
    return values


def signature(image: Image.Image) -> Floats:
    """The film's mid-scale detail as a unit vector. All chests share their coarse shape, so that is removed."""
    film = working_film(image, 4 * _SIGNATURE_PX).image
    fine = film.resize((_SIGNATURE_PX,) * 2, Image.Resampling.BILINEAR)
    coarse = fine.resize((_SIGNATURE_PX // 3,) * 2, Image.Resampling.BILINEAR).resize(
        fine.size, Image.Resampling.BICUBIC
    )
    detail = (np.asarray(fine) - np.asarray(coarse))[2:-2, 2:-2].ravel()
    # The root keeps a bright marker or a border, which many films share, from outweighing the ribs.
    detail = np.sign(detail) * np.sqrt(np.abs(detail))
    unit: Floats = detail / (np.linalg.norm(detail) + 1e-6)
    return unit


def _content_bounds(image: Image.Image) -> tuple[int, int, int, int]:
    """The picture without the even bands that screenshots and collimators leave around it."""
    values = np.asarray(image)
    rows = np.flatnonzero(np.ptp(values, axis=1) > _FLAT_RANGE)
    columns = np.flatnonzero(np.ptp(values, axis=0) > _FLAT_RANGE)
    if len(rows) < _MIN_TRIMMED_PX or len(columns) < _MIN_TRIMMED_PX:
        return 0, 0, image.width, image.height
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
