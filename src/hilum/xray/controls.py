"""What a film shows that should not matter, for the audit's controls."""

import numpy as np
from PIL import Image

from hilum.bundles.runtime import Floats
from hilum.modality import OWN_SCORE
from hilum.readers import Radiograph
from hilum.xray.anatomy import Anatomy
from hilum.xray.preparation import Film, standardised

_THUMBNAIL_PX = 16
# About as dark as real lungs. A paler fill unsettles the model, whose own score would then see a shortcut less well.
_LUNG_GREY = 0.7


def without_lungs(film: Film, anatomy: Anatomy) -> Image.Image:
    """The film with both lungs painted over in one grey, which follows from the rest alone."""
    values = np.array(film.image)
    lungs = anatomy.mask(film.image.size)
    values[lungs] = _LUNG_GREY * values[~lungs].mean() if not lungs.all() else 0
    return Image.fromarray(values)


def features(radiograph: Radiograph, blanked: Image.Image, frozen: Floats, own_scores: Floats) -> dict[str, Floats]:
    """By control. `frozen` and `own_scores` are the two networks' outputs on the `blanked` film."""
    width, height = radiograph.size_px
    thumbnail = standardised(blanked.resize((_THUMBNAIL_PX,) * 2, Image.Resampling.BOX))
    return {
        "image size": np.log(np.array([width, height, width / height], np.float32)),
        # Pooled features know textures and devices; the thumbnail knows where a marker or a border is.
        "image without lungs": frozen,
        "layout without lungs": thumbnail.ravel(),
        # A light control may see a shortcut only dimly. The model itself sees it as well as it ever does.
        f"{OWN_SCORE} without lungs": own_scores,
    }
