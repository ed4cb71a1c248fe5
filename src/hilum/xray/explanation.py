"""A film's lung mask, outline and heat map, on the film's own grid."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from hilum.bundles.runtime import Floats
from hilum.readers import Radiograph
from hilum.results import Picture
from hilum.xray.anatomy import Anatomy
from hilum.xray.masks import read_mask, write_mask
from hilum.xray.preparation import Box

_PICTURE_PX = 480
_OUTLINE_RGB = (64, 220, 255)
_COOL_RGB, _HOT_RGB = np.array((255, 214, 0)), np.array((255, 32, 0))
# The scale is the same for every film, so that a clear film stays clear.
_FAINTEST, _STRONGEST, _MAX_ALPHA = 0.15, 0.8, 0.55


@dataclass(frozen=True)
class FilmExplanation:
    radiograph: Radiograph
    film_box: Box
    anatomy: Anatomy
    classifier_box: Box
    maps: Mapping[str, Floats]

    mask_suffix = ".png"

    def lung_mask(self, size_px: tuple[int, int] | None = None) -> NDArray[np.bool_]:
        """True in the lungs, by default at the size of the upright original."""
        width, height = size_px = size_px or self.radiograph.size_px
        rows, columns, inner_px = _window(self.film_box, size_px)
        mask = np.zeros((height, width), bool)
        mask[rows, columns] = self.anatomy.mask(inner_px)
        return mask

    def heat_map(self, finding: str, size_px: tuple[int, int] | None = None) -> Floats:
        """The class activation map in 0-1, by default at the size of the upright original."""
        width, height = size_px = size_px or self.radiograph.size_px
        rows, columns, inner_px = _window(self.classifier_box.within(self.film_box), size_px)
        logits = np.asarray(Image.fromarray(self.maps[finding]).resize(inner_px, Image.Resampling.BICUBIC))
        heat = np.zeros((height, width), np.float32)
        heat[rows, columns] = (1 + np.tanh(logits / 2)) / 2
        return heat

    def compare(self, masks: Mapping[str, Path]) -> dict[str, float]:
        drawn = {name: read_mask(path, self.radiograph.size_px) for name, path in masks.items()}
        measures = {}
        if lungs := drawn.get("lung"):
            theirs, own = np.asarray(lungs) > 0, self.lung_mask(lungs.size)
            measures["Lung Dice"] = float(2 * (theirs & own).sum() / max(theirs.sum() + own.sum(), 1))
        if (lesion := drawn.get("lesion")) and lesion.getbbox() and self.maps:
            peak = self.heat_map(next(iter(self.maps)), lesion.size).argmax()
            measures["Heat map's peak inside a marked lesion"] = float(np.asarray(lesion).flat[peak] > 0)
        return measures

    def write_mask(self, path: Path) -> None:
        write_mask(self.lung_mask(), path)

    def pictures(self, finding: str | None = None) -> list[Picture]:
        film = ImageOps.contain(self.radiograph.image, (_PICTURE_PX, _PICTURE_PX))
        overlay, caption = film.convert("RGB"), "Lung outline"
        if finding := finding if finding in self.maps else next(iter(self.maps), None):
            _paint_heat(overlay, self.heat_map(finding, film.size))
            caption += f" and heat map for {finding}"
        overlay.paste(_OUTLINE_RGB, mask=Image.fromarray(_edge(self.lung_mask(film.size))))
        return [Picture("Film", _jpeg(film)), Picture(caption, _jpeg(overlay))]


def _window(box: Box, size_px: tuple[int, int]) -> tuple[slice, slice, tuple[int, int]]:
    left, top, right, bottom = map(round, box.pixels(size_px))
    return slice(top, bottom), slice(left, right), (right - left, bottom - top)


def _paint_heat(image: Image.Image, heat: Floats) -> None:
    strength = np.clip((heat - _FAINTEST) / (_STRONGEST - _FAINTEST), 0, 1)
    colours = Image.fromarray((strength * 255).astype(np.uint8))
    colours.putpalette(np.linspace(_COOL_RGB, _HOT_RGB, 256).astype(np.uint8).tobytes())
    image.paste(colours.convert("RGB"), mask=Image.fromarray((strength**0.7 * _MAX_ALPHA * 255).astype(np.uint8)))


def _edge(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    padded = np.pad(mask, 2)
    return mask & ~(padded[4:, 2:-2] & padded[:-4, 2:-2] & padded[2:-2, 4:] & padded[2:-2, :-4])


def _jpeg(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    # Metadata is dropped, since a comment in the original may name the patient.
    image.save(buffer, "JPEG", quality=82, comment=b"")
    return buffer.getvalue()
