"""What copies of one picture share, whatever their size and compression."""

import numpy as np
from PIL import Image

from hilum.bundles.runtime import Floats

SIGNATURE_PX = 32


def signature(image: Image.Image) -> Floats:
    """The picture's mid-scale detail as a unit vector. All chests share their coarse shape, so that is removed."""
    fine = image.convert("F").resize((SIGNATURE_PX,) * 2, Image.Resampling.BILINEAR)
    coarse = fine.resize((SIGNATURE_PX // 3,) * 2, Image.Resampling.BILINEAR).resize(
        fine.size, Image.Resampling.BICUBIC
    )
    detail = (np.asarray(fine) - np.asarray(coarse))[2:-2, 2:-2].ravel()
    # The root keeps a bright marker or a border, which many pictures share, from outweighing the ribs.
    detail = np.sign(detail) * np.sqrt(np.abs(detail))
    unit: Floats = detail / (np.linalg.norm(detail) + 1e-6)
    return unit
