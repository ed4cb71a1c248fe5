"""From a radiograph to the networks' inputs. Training and screening share every step."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from hilum.bundles.runtime import Floats
from hilum.pictures.box import Box
from hilum.pictures.framing import Framing, SidePx, standardised
from hilum.pictures.signature import SIGNATURE_PX, signature

# The cosine of two films' signatures, above which they are taken for copies of one another.
NEAR_DUPLICATE = 0.9
_FLAT_RANGE = 6
_MIN_TRIMMED_PX = 32


class Preparation(Framing):
    """How a bundle wants its films. Stored in the card."""

    film_px: SidePx = 256
    """Films are first reduced to this short side, so that a model never sees more detail than it trained on."""
    measures_extent: bool = False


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


def film_signature(image: Image.Image) -> Floats:
    return signature(working_film(image, 4 * SIGNATURE_PX).image)


def _content_bounds(image: Image.Image) -> tuple[int, int, int, int]:
    """The picture without the even bands that screenshots and collimators leave around it."""
    values = np.asarray(image)
    rows = np.flatnonzero(np.ptp(values, axis=1) > _FLAT_RANGE)
    columns = np.flatnonzero(np.ptp(values, axis=0) > _FLAT_RANGE)
    if len(rows) < _MIN_TRIMMED_PX or len(columns) < _MIN_TRIMMED_PX:
        return 0, 0, image.width, image.height
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
