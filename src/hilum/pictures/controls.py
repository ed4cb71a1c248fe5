"""What a picture shows that should not matter, for the audit's controls."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hilum.bundles.runtime import Floats
from hilum.modality import OWN_SCORE
from hilum.pictures.framing import standardised

_THUMBNAIL_PX = 16


def without_lungs(image: Image.Image, lungs: NDArray[np.bool_], grey_share: float) -> Image.Image:
    """The picture with both lungs painted over in one grey, which follows from the rest alone.

    It should be about as dark as real lungs. A paler fill unsettles the model, whose own score would then see
    a shortcut less well.
    """
    values = np.array(image)
    values[lungs] = grey_share * values[~lungs].mean() if not lungs.all() else 0
    return Image.fromarray(values)


def control_features(
    size_px: tuple[int, int], blanked: Image.Image, frozen: Floats, own_scores: Floats
) -> dict[str, Floats]:
    """By control. `frozen` describes the `blanked` picture, and `own_scores` are the classifier's for it."""
    width, height = size_px
    thumbnail = standardised(blanked.resize((_THUMBNAIL_PX,) * 2, Image.Resampling.BOX))
    return {
        "image size": np.log(np.array([width, height, width / height], np.float32)),
        # Pooled features know textures and devices; the thumbnail knows where a marker or a border is.
        "image without lungs": frozen,
        "layout without lungs": thumbnail.ravel(),
        # A light control may see a shortcut only dimly. The model itself sees it as well as it ever does.
        OWN_SCORE: own_scores,
    }
