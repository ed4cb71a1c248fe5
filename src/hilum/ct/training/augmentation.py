"""What a slice may show that is no lesion, and lesions that the training patients lack.

Values are densities, with air at 0 and water at 1. A lung mask is NaN where it is unknown.
"""

import numpy as np
from PIL import Image
from scipy import ndimage

from hilum.bundles.runtime import Floats
from hilum.training.augmentation import Random, noise

_GRAZED_SHARE, _HAZY_SHARE, _GASSY_SHARE = 0.3, 0.4, 0.3
# A pixel with more tissue than this is no longer lung.
_LUNG_FILL = 0.6
# The abdomen shows on slices with less lung than this.
_BASAL_LUNG_SHARE = 0.22


def rescanned(values: Floats, known: Floats, lesions: Floats, random: Random) -> tuple[Floats, Floats]:
    """The slice and its lung mask, as another scanner might have shown another patient."""
    lungs = enclosed_air(values) if np.isnan(known[0, 0]) else known
    if lungs.mean() < _BASAL_LUNG_SHARE and random.random() < _GASSY_SHARE:
        values = _with_gas(values, lungs, random)
    if random.random() < _GRAZED_SHARE:
        filled = _grazed(lungs, random) * (1 - lesions)
        values, aerated = values + filled * np.maximum(1.02 - values, 0), filled < _LUNG_FILL
        lungs, known = lungs * aerated, known * aerated
    if random.random() < _HAZY_SHARE:
        values = _shallow_breath(values, lungs, random)
    return _reconstructed(values.astype(np.float32), random), known


def painted(values: Floats, lungs: Floats, lesions: Floats, random: Random) -> tuple[Floats, Floats]:
    """With one more lesion, from dense ground glass to a consolidation as dense as the chest wall."""
    inside = np.argwhere(lungs > 0.5)
    if len(inside) < 200:
        return values, lesions
    size_px, centre = values.shape[::-1], inside[random.integers(len(inside))]
    reach = _distances(values.shape, centre, (0.03, 0.2), random) + random.uniform(0.1, 0.3) * noise(
        12, size_px, random
    )
    patch = np.clip((1 - reach) * random.uniform(3, 12) + 0.5, 0, 1) * lungs
    texture = 1 + random.uniform(0.1, 0.3) * noise(int(random.integers(16, 64)), size_px, random)
    filled = np.clip(patch * texture * random.uniform(0.45, 1.2), 0, 1)
    return values + filled * np.maximum(1.02 - values, 0), np.maximum(lesions, (patch > 0.5) * lungs)


def enclosed_air(values: Floats) -> Floats:
    """Roughly the lungs, on a slice that has no mask of them. It is never taught."""
    air = ndimage.uniform_filter(values, 3) < 0.6
    pieces, _ = ndimage.label(air)
    rim = np.concatenate([pieces[[0, -1]].ravel(), pieces[:, [0, -1]].ravel()])
    return np.asarray(air & ~np.isin(pieces, rim), np.float32)


def _grazed(lungs: Floats, random: Random) -> Floats:
    """How much of each pixel is not lung, where a thick slice grazes the diaphragm or the chest wall.

    Such a haze is the commonest false lesion. It is smooth, and thickens steadily towards the tissue.
    """
    inside, size_px = np.argwhere(lungs > 0.5), lungs.shape[::-1]
    if not len(inside):
        return np.zeros_like(lungs)
    if random.random() < 0.5:
        reach = _distances(lungs.shape, inside[random.integers(len(inside))], (0.06, 0.2), random)
        filled = (1 - reach**2) * random.uniform(0.15, 1.4)
    else:
        near = ndimage.gaussian_filter(1 - lungs, random.uniform(1.5, 6))
        filled = 2 * near * (0.35 + 0.35 * noise(4, size_px, random))
    return np.asarray(np.clip(filled, 0, 1) * lungs)


def _distances(shape: tuple[int, ...], centre: np.ndarray, radii: tuple[float, float], random: Random) -> Floats:
    """From `centre`, with 1 on an ellipse whose radii are random shares of the picture."""
    down, across = (
        (np.arange(size, dtype=np.float32) - at) / (size * random.uniform(*radii))
        for size, at in zip(shape, centre.tolist(), strict=True)
    )
    return np.asarray(np.hypot(down[:, None], across))


def _shallow_breath(values: Floats, lungs: Floats, random: Random) -> Floats:
    """The lungs are denser, most of all in a band along the back, and their vessels with them."""
    backwards = np.linspace(0, 1, len(lungs), dtype=np.float32)[:, None]
    behind = ndimage.gaussian_filter(np.roll(1 - lungs, -4, axis=0), random.uniform(3, 7)) * (backwards > 0.55)
    gain = random.uniform(0, 0.35) + backwards**3 * (random.uniform(0, 0.7) + random.uniform(0, 1.5) * behind)
    hazy: Floats = values + lungs * gain * np.clip(values, 0.1, 0.3) * np.maximum(1 - values, 0)
    return hazy


def _with_gas(values: Floats, lungs: Floats, random: Random) -> Floats:
    """A stomach or a loop of bowel, whose frothy content looks like diseased lung."""
    room = np.argwhere(ndimage.uniform_filter((values > 0.8) * (1 - lungs), 25, mode="constant") > 0.97)
    if not len(room):
        return values
    size_px = values.shape[::-1]
    reach = _distances(values.shape, room[random.integers(len(room))], (0.04, 0.15), random)
    wall = ndimage.uniform_filter(np.maximum(lungs, values < 0.6), 7, mode="constant") > 0.01
    organ = np.clip((1 - reach + 0.15 * noise(10, size_px, random)) * 8, 0, 1) * ~wall
    froth = random.uniform(0.15, 1.3) + random.uniform(0.1, 0.4) * noise(int(random.integers(40, 100)), size_px, random)
    return np.asarray(values * (1 - organ * np.clip(froth, 0, 1)))


def _reconstructed(values: Floats, random: Random) -> Floats:
    """With another window, dose, kernel and pixel size."""
    height, width = size_px = values.shape
    values = np.maximum(values, 0) ** np.float32(np.exp(random.normal(0, 0.09)))
    values = values * np.float32(random.normal(1, 0.04)) + np.float32(random.normal(0, 0.02))
    if random.random() < 0.5:
        grain = random.standard_normal(size_px, np.float32) * random.uniform(0, 0.05)
        values = values + (grain if random.random() < 0.5 else 1.5 * ndimage.uniform_filter(grain, 2))
    kind = random.random()
    if kind < 0.25:
        scale = random.uniform(0.45, 0.85)
        small = Image.fromarray(values).resize((round(width * scale), round(height * scale)), Image.Resampling.BOX)
        return np.asarray(small.resize((width, height), Image.Resampling.BICUBIC))
    if kind < 0.6:
        values = values + np.float32(random.uniform(-0.6, 1)) * (values - ndimage.uniform_filter(values, 3))
    return values
