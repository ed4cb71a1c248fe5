"""How much the readers accept. Each limit lies well above what a clinic's equipment produces."""

from hilum.errors import Refusal

MAX_FILE_BYTES = 512 * 2**20
MAX_PIXELS = 80_000_000
MAX_ZIP_DEPTH = 3
MAX_ZIP_ENTRIES = 200_000


def check_file_size(size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise Refusal(
            "too_large",
            f"The file holds more than {MAX_FILE_BYTES // 2**20} MB.",
            "Export the single image that you want scored.",
        )


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_many_pixels()


def too_many_pixels() -> Refusal:
    return Refusal(
        "too_large",
        f"The image has more than {MAX_PIXELS // 10**6} megapixels.",
        "Export it at a smaller size.",
    )
