"""From a grey picture and the lungs' box to a classifier's input."""

from typing import Annotated, Literal

import numpy as np
from PIL import Image
from pydantic import Field

from hilum.bundles.classifier import Output
from hilum.bundles.runtime import Floats
from hilum.bundles.settings import PreparationSettings
from hilum.pictures.box import Box

SidePx = Annotated[int, Field(ge=32, le=1024)]


class Framing(PreparationSettings):
    """How a classifier wants its pictures, and what it returns."""

    input_px: SidePx = 224
    region: Literal["lungs", "whole", "centre"] = "lungs"
    margin: Annotated[float, Field(ge=0, le=0.5)] = 0.04
    """The share of the lungs' box that is added on each side."""
    mean: tuple[float, ...] | None = None
    std: tuple[Annotated[float, Field(gt=0)], ...] | None = None
    """A value for each input channel, applied to greys in 0-1. Unset, each picture is standardised by itself."""
    output: Output = "findings"


def classifier_box(lungs_box: Box, size_px: tuple[int, int], framing: Framing) -> Box:
    if framing.region == "centre":
        across, down = ((1 - min(size_px) / side) / 2 for side in size_px)
        return Box(across, down, 1 - across, 1 - down)
    return lungs_box.grown(framing.margin) if framing.region == "lungs" else Box()


def classifier_input(image: Image.Image, box: Box, framing: Framing) -> Floats:
    crop = image.convert("F").resize((framing.input_px,) * 2, Image.Resampling.BICUBIC, box.pixels(image.size))
    if framing.mean is None or framing.std is None:
        return standardised(crop)
    mean, std = (np.array(values, np.float32)[:, None, None] for values in (framing.mean, framing.std))
    return np.asarray((np.asarray(crop, np.float32) / 255 - mean) / std, np.float32)


def standardised(image: Image.Image) -> Floats:
    """One channel with mean 0 and deviation 1, which removes a scanner's brightness and contrast."""
    values = np.array(image, np.float32)[None]
    values -= values.mean()
    values /= np.sqrt(np.einsum("cij,cij->", values, values) / values.size) + 0.01
    return values
