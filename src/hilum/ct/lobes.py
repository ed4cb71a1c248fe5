"""Lesions by lobe, and the 25-point score (Pan and colleagues, 2020), from a user's mask of the lobes."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hilum.ct.masks import read_volume_mask
from hilum.ct.measurements import percent
from hilum.ct.scan import Scan
from hilum.ct.segmentation import Bytes, Label, Segmentation
from hilum.errors import Refusal, UsageError
from hilum.readers import CTVolume
from hilum.readers.volume import Voxels

LOBES = (("left", "upper"), ("left", "lower"), ("right", "upper"), ("right", "middle"), ("right", "lower"))
# Each tool numbers the lobes in that order, starting here.
_FIRST_LABELS = {"lungmask": 1, "TotalSegmentator 2": 10, "TotalSegmentator 1": 13}
_ON_LEFT = [int(side == "left") for side, _ in LOBES]
_MIN_AGREEMENT, _MIN_LOBE_SHARE = 0.6, 0.002
_NEAREST_CELL_MM = 4
# Below this a lobe scores nothing, or stray voxels would give a healthy person 5 points.
NOISE_FLOOR_PERCENT = 0.5


def read_lobes(path: Path) -> CTVolume:
    """A label map, or TotalSegmentator's folder with a file for each lobe."""
    if not path.is_dir():
        return read_volume_mask(path)
    first, *others = (path / f"lung_{level}_lobe_{side}.nii.gz" for side, level in LOBES)
    merged = read_volume_mask(first)
    np.sign(merged.values, out=merged.values)
    for label, file in enumerate(others, 2):
        _add_lobe(merged, file, label)
    return merged


def measure_lobes(scan: Scan, found: Segmentation, lobes: CTVolume) -> dict[str, float]:
    if scan.grid is None or not scan.grid.coincides(lobes.grid):
        raise _unfit("The lobe mask is not on this scan's grid.")
    rows, columns, _ = found.box.window(scan.size_px)
    numbered = _renumbered(lobes.values[:, rows, columns], found.labels)
    by_lobe = _counts(numbered, found.labels, scan.grid.upright.spacing_mm[::-1])
    measured: dict[str, float] = {}
    scores = []
    for (side, level), (clear, diseased) in zip(LOBES, by_lobe, strict=True):
        share = percent(diseased, clear + diseased)
        scores.append(lobe_score(share))
        measured |= {f"{side}_{level}_lobe_lesion_percent": round(share, 2), f"{side}_{level}_lobe_score": scores[-1]}
    return measured | {"severity_score": sum(scores)}


def lobe_score(share: float) -> int:
    return sum((share >= NOISE_FLOOR_PERCENT, share >= 5, share > 25, share >= 50, share > 75))


def _add_lobe(merged: CTVolume, file: Path, label: int) -> None:
    lobe = read_volume_mask(file)
    if not lobe.grid.coincides(merged.grid):
        raise UsageError("invalid_mask", f"The lobes in {file.parent} are not on one grid.", "Segment them again.")
    merged.values[lobe.values != 0] = label


def _renumbered(theirs: Voxels, own: Bytes) -> Bytes:
    """Their lobes as 1 to 5, within the lung that each belongs to."""
    values = max(_FIRST_LABELS.values()) + len(LOBES) + 1
    table = np.sum(
        [_crossed(each.clip(0, values - 1), labels, values) for each, labels in zip(theirs, own, strict=True)], axis=0
    )
    by_side = table.reshape(values, 2, 2).sum(axis=2)
    sizes = {first: by_side[range(first, first + len(LOBES)), _ON_LEFT] for first in _FIRST_LABELS.values()}
    first = max(sizes, key=lambda each: sizes[each].sum())
    if sizes[first].sum() < _MIN_AGREEMENT * table.sum() or sizes[first].min() < _MIN_LOBE_SHARE * table.sum():
        raise _unfit("The mask does not hold this scan's five lobes, each on its side.")
    lookup = np.zeros((values, len(Label) + 1), np.uint8)
    for number, left in enumerate(_ON_LEFT):
        lookup[first + number, 1 + 2 * left : 3 + 2 * left] = number + 1
    return np.stack([lookup[each.clip(0, values - 1), labels] for each, labels in zip(theirs, own, strict=True)])


def _counts(numbered: Bytes, own: Bytes, spacing_mm: tuple[float, ...]) -> NDArray[np.intp]:
    """Each lobe's clear and diseased voxels. Lobe tools miss dense lesions, so lung in no lobe joins the nearest."""
    steps = [max(1, round(_NEAREST_CELL_MM / size)) for size in spacing_mm]
    coarse = numbered[:: steps[0], :: steps[1], :: steps[2]]
    nearest = []
    for left in (0, 1):
        elsewhere = ~np.isin(coarse, 1 + np.flatnonzero(np.equal(_ON_LEFT, left)))
        places = ndimage.distance_transform_edt(elsewhere, np.multiply(steps, spacing_mm), False, True)
        nearest.append(coarse[tuple(places)])
    cells = np.ix_(np.arange(own.shape[1]) // steps[1], np.arange(own.shape[2]) // steps[2])
    table = np.zeros((len(LOBES) + 1, len(Label)), np.intp)
    for index, (lobes, labels) in enumerate(zip(numbered, own, strict=True)):
        on_right, on_left = (each[index // steps[0]][cells] for each in nearest)
        filled = np.where(lobes, lobes, np.where(labels >= Label.LEFT_LUNG, on_left, on_right))
        table += _crossed(filled, labels, len(table))
    return table[1:, :2] + table[1:, 2:]


def _crossed(theirs: NDArray[Any], own: Bytes, values: int) -> NDArray[np.intp]:
    """How many voxels have each of their values and each of our labels."""
    width = len(Label) + 1
    return np.bincount((theirs * width + own).ravel(), minlength=values * width).reshape(values, width)[:, 1:]


def _unfit(cause: str) -> Refusal:
    return Refusal("wrong_lobes", cause, "Give the lobes that lungmask or TotalSegmentator made from this scan.")
