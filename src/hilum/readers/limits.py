"""How much the readers accept. Each limit lies well above what a clinic's equipment produces."""

import math

from hilum.errors import Refusal

MAX_FILE_BYTES = 512 * 2**20
MAX_SCAN_FILE_BYTES = 4 * 2**30
MAX_PIXELS = 80_000_000
MAX_VOXELS = 512 * 512 * 4000
MAX_SIDE_VOXELS = 8192
MAX_ZIP_DEPTH = 3
MAX_ZIP_ENTRIES = 200_000
MAX_RECORDING_SECONDS = 600
SAMPLE_RATES_HZ = (8000, 192_000)
MAX_TABLE_BYTES = 256 * 2**20
MAX_TABLE_CELLS = 50_000_000
MAX_SHEET_CELLS = 12_000_000
MAX_TITLE_ROWS = 50


def check_file_size(size_bytes: int, limit_bytes: int = MAX_FILE_BYTES) -> None:
    if size_bytes > limit_bytes:
        raise Refusal(
            "too_large",
            f"The file holds more than {limit_bytes // 2**20} MB.",
            "Export only what you want scored, or split it.",
        )


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_many_pixels()


def check_voxel_count(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VOXELS or max(shape) > MAX_SIDE_VOXELS:
        raise Refusal(
            "too_large",
            f"The scan has more than {MAX_VOXELS // 10**6:,} million voxels, or {MAX_SIDE_VOXELS:,} along one side.",
            "Export the chest alone, or thicker slices.",
        )


def too_many_pixels() -> Refusal:
    return Refusal(
        "too_large",
        f"The image has more than {MAX_PIXELS // 10**6} megapixels.",
        "Export it at a smaller size.",
    )
