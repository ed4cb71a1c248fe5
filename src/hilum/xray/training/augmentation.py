"""What processing and export leave on a film, and a film without its surroundings."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from hilum.bundles.runtime import Floats
from hilum.training.augmentation import Random

_FADE_PX = 40


def flattened(image: Image.Image, random: Random) -> Image.Image:
    """The picture as multi-scale processing leaves it: the detail stays, and the air is as grey as the lungs."""
    values = np.asarray(image, np.float32)
    values = np.maximum(values, np.percentile(values[::4, ::4], random.uniform(0, 25)))
    broad = np.asarray(image.filter(ImageFilter.GaussianBlur(image.width * random.uniform(0.02, 0.12))), np.float32)
    values = values - random.uniform(0.2, 0.8) * (broad - broad.mean())
    return Image.fromarray(np.clip(values + 0.5, 0, 255).astype(np.uint8))


def lungs_only(values: Floats, lungs: Image.Image) -> Floats:
    """A classifier's input that fades to blank just beyond the lungs, and is standardised by them alone."""
    near = lungs.resize((_FADE_PX,) * 2, Image.Resampling.BOX).filter(ImageFilter.MaxFilter(3))
    faded = near.filter(ImageFilter.BoxBlur(1)).resize(values.shape[:0:-1], Image.Resampling.BILINEAR)
    weights = np.asarray(faded, np.float32) / 255
    centred = values - (values * weights).sum() / (weights.sum() + 1)
    spread = np.sqrt((centred**2 * weights).sum() / (weights.sum() + 1)) + 1e-3
    return np.asarray(centred / spread * weights, np.float32)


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
