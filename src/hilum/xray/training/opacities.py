"""Paint opacities into clear lungs.

A painted film differs from its clear original in the opacity alone, so no source, view or patient can
stand in for it. And the place of the opacity is known, which teaches the heat map.
"""

import numpy as np
from PIL import Image, ImageFilter

from hilum.training.augmentation import noise

# Noise at these numbers of cells across the picture, with these strengths, makes an opacity patchy.
_TEXTURE = ((8, 0.25), (16, 0.22), (32, 0.17), (64, 0.12))
_LESION_LEVEL = 0.4


def paint(image: Image.Image, lungs: Image.Image, random: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """The square `image` with one to three clouds inside `lungs`, and the clouds' mask."""
    side_px = image.width
    inside = np.argwhere(np.asarray(lungs) > 127) / side_px
    if not len(inside):
        return image, Image.new("L", image.size)
    steps = np.linspace(0, 1, side_px, dtype=np.float32)
    clouds = np.zeros((side_px, side_px), np.float32)
    for y, x in inside[random.integers(len(inside), size=random.integers(1, 4))]:
        down, across = (steps - y) / random.uniform(0.07, 0.2), (steps - x) / random.uniform(0.06, 0.15)
        clouds += np.outer(np.exp(-(down**2)), np.exp(-(across**2)))
    clouds = np.minimum(clouds, 1) * np.asarray(lungs.filter(ImageFilter.BoxBlur(side_px / 50))) / 255
    texture = 1 + sum(strength * noise(cells, image.size, random) for cells, strength in _TEXTURE)
    density = np.clip(clouds * texture * random.uniform(0.3, 0.75), 0, 0.95)

    # Airless lung is about as bright as the heart.
    values = np.asarray(image, np.float32)
    values = values + density * np.maximum(np.percentile(values[::4, ::4], 90) - values, 0)
    lesion = (clouds > _LESION_LEVEL).astype(np.uint8) * 255
    return Image.fromarray(np.rint(values).astype(np.uint8)), Image.fromarray(lesion)
