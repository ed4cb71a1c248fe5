"""Read the masks that a manifest names, and write those of screening."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from hilum.errors import UsageError

_ASPECT_TOLERANCE = 0.02
_MARK = ("Software", "Hilum lung mask")


def write_mask(lungs: NDArray[np.bool_], path: Path) -> None:
    mark = PngImagePlugin.PngInfo()
    mark.add_text(*_MARK)
    Image.fromarray(lungs.view(np.uint8)).save(path, "PNG", pnginfo=mark, compress_level=1)


def is_own_mask(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get(_MARK[0]) == _MARK[1]
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def read_mask(path: Path, film_px: tuple[int, int]) -> Image.Image:
    """The mask as 0 and 255. It may have any size, but must have the shape of its film."""
    try:
        with Image.open(path) as image:
            values = np.asarray(image if image.mode in ("L", "P", "I;16") else image.convert("L"))
    except FileNotFoundError as error:
        raise UsageError("invalid_mask", f"The mask {path} does not exist.", "Correct or empty its cell.") from error
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UsageError("invalid_mask", f"The mask {path} cannot be read.", "Save it as a PNG.") from error
    height, width = values.shape
    if abs(width / height * film_px[1] / film_px[0] - 1) > _ASPECT_TOLERANCE:
        raise UsageError("invalid_mask", f"The mask {path} does not have its film's shape.", "Check the manifest.")
    # Small numbers are labels. Otherwise the mask is a picture, whose edges JPEG may have smeared.
    brightest = int(values.max())
    return Image.fromarray((values > (brightest // 2 if brightest > 16 else 0)).astype(np.uint8) * 255)
