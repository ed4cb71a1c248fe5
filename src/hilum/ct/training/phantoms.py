"""Slices through random geometric chests.

Their edges are exact, where radiologists' are not, and they let a site check volumes against a test object.
"""

import numpy as np
from PIL import Image

from hilum.ct.training.slices import Slice
from hilum.pictures.box import Box
from hilum.training.augmentation import Random

_SIDE_PX = 224
_LAYERS = np.array([-1, 0, 1], np.float32)[:, None, None]


def phantom_slice(random: Random) -> Slice:
    """Lengths are shares of half the picture. The slice is the mean of three layers, so it has a thickness."""
    steps = np.linspace(-1, 1, _SIDE_PX, dtype=np.float32)
    y, x, z = steps[:, None], steps, _LAYERS * random.uniform(0, 0.015)

    def ellipsoid(across: float, down: float, radii: np.ndarray, reach: float) -> np.ndarray:
        width, height, depth = radii.tolist()
        level = z / depth + random.uniform(-reach, reach)
        return np.asarray(((x - across) / width) ** 2 + ((y - down) / height) ** 2 + level**2 <= 1)

    half_width, half_height = random.uniform(0.8, 0.95), random.uniform(0.55, 0.8)
    values = ellipsoid(0, 0, np.array((half_width, half_height, 99)), 0) * np.float32(random.uniform(0.95, 1.08))
    values[ellipsoid(0, 0.65 * half_height, np.array((0.08, 0.08, 99)), 0)] = random.uniform(1, 1.6)
    lungs, lesions = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    clear, diseased = random.uniform(0.08, 0.22), random.uniform(0.4, 1.0) * random.choice((1, 0.8))
    for side in (-1, 1):
        across, down = side * half_width * random.uniform(0.42, 0.48), random.uniform(-0.05, 0.05)
        radii = random.uniform((0.24, 0.5, 0.5), (0.38, 0.7, 0.7)) * (half_width, half_height, 1)
        lung = ellipsoid(across, down, radii, 1.05)
        lungs |= lung
        for _ in range(random.integers(3)):
            centre = np.add((across, down), random.uniform(-0.6, 0.6, 2) * radii[:2]).tolist()
            lesions |= lung & ellipsoid(
                centre[0], centre[1], random.uniform(0.05, 0.22) * random.uniform(0.8, 1.2, 3), 1
            )
    values[lungs], values[lesions] = clear, diseased

    masks = {
        name: Image.fromarray((255 * mask.mean(axis=0)).astype(np.uint8))
        for name, mask in (("lung", lungs), ("lesion", lesions))
    }
    body = Box(1 - half_width, 1 - half_height, 1 + half_width, 1 + half_height).within(Box(0, 0, 0.5, 0.5))
    return Slice(Image.fromarray(values.mean(axis=0)), masks, body, Box(0.08, 0.12, 0.92, 0.88).within(body))
