"""Volumes and shares of the lungs and their lesions, counted on the scan's own voxels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from hilum.ct.scan import Scan
from hilum.ct.segmentation import Label, Segmentation, cell_mm
from hilum.parallel import map_each

CONSOLIDATION_HU = -300
PERIPHERAL_MM = 15
ZONES = ("lower", "middle", "upper")
_SIDES = {"left": (Label.LEFT_LUNG, Label.LEFT_LESION), "right": (Label.RIGHT_LUNG, Label.RIGHT_LESION)}
# The share of a lung that may lie beyond its top and its bottom, so that a stray speck cannot move the zones.
_STRAY_SHARE = 0.001
_DISTANCE_CELL_MM = 3.0
_WITHIN_SLICES = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def measure(scan: Scan, found: Segmentation, *, whole: bool) -> dict[str, float]:
    """The headline figures come first. Only `whole` lungs have zones."""
    assert scan.grid and scan.spacing_mm
    rows, columns, size_px = found.box.window(scan.size_px)
    voxel_ml, affine = scan.grid.voxel_ml, scan.grid.upright.affine

    def count(index: int) -> NDArray[Any]:
        """By row: the voxels of each label, then the dense ones among the lesions."""
        masks = [found.labels[index] == label.value for label in Label]
        dense = (masks[1] | masks[3]) & (scan.hu[index, rows, columns] >= CONSOLIDATION_HU)
        return np.stack([np.count_nonzero(each, axis=1) for each in (*masks, dense)])

    *by_label, dense_ml = np.stack(list(map_each(count, range(len(scan.hu)))), axis=1) * voxel_ml
    lesion_ml = {side: by_label[lesion - 1] for side, (_, lesion) in _SIDES.items()}
    lung_ml = {side: by_label[clear - 1] + lesion_ml[side] for side, (clear, _) in _SIDES.items()}
    lungs, lesions, dense = (float(np.sum(list(each))) for each in (lung_ml.values(), lesion_ml.values(), dense_ml))
    cell = cell_mm(scan.spacing_mm, size_px, found.lungs.shape, found.slab_slices)

    values = {"lung_ml": lungs, "lesion_ml": lesions, "lesion_percent": percent(lesions, lungs)}
    values |= {f"{side}_lesion_percent": percent(lesion_ml[side].sum(), lung_ml[side].sum()) for side in _SIDES}
    # A tilted slice rises along its rows.
    heights_mm = np.add.outer(np.arange(len(scan.hu)) * affine[2, 2], np.arange(size_px[1]) * affine[2, 1])
    for side in _SIDES:
        values |= {f"{side}_lung_ml": lung_ml[side].sum(), f"{side}_lesion_ml": lesion_ml[side].sum()}
        zones = _zone_shares(lung_ml[side], heights_mm, affine[2, 2]) if whole else {}
        for zone, share in reversed(zones.items()):
            diseased = percent((share * lesion_ml[side]).sum(), (share * lung_ml[side]).sum())
            values[f"{side}_{zone}_zone_lesion_percent"] = diseased
    values |= {
        "ground_glass_ml": lesions - dense,
        "consolidation_ml": dense,
        "peripheral_share_percent": _peripheral_percent(found, cell),
        "lesion_count": len(found.lesion_cells),
        "largest_lesion_ml": min(lesions, max(found.lesion_cells, default=0) * float(np.prod(cell)) / 1000),
    }
    return {name: value if isinstance(value, int) else round(float(value), 2) for name, value in values.items()}


def percent(part: float, whole: float) -> float:
    return 100 * float(part / whole) if whole else 0.0


def _zone_shares(lung_ml: NDArray[Any], heights_mm: NDArray[Any], step_mm: float) -> dict[str, NDArray[Any]]:
    """How much of each row of each slice lies in each third of the lung's height. A thick slice may span two."""
    if not lung_ml.any():
        return dict.fromkeys(ZONES, lung_ml)
    ends = (_STRAY_SHARE, 1 - _STRAY_SHARE)
    bottom, top = np.quantile(heights_mm, ends, weights=lung_ml, method="inverted_cdf")
    cuts = np.linspace(bottom - step_mm / 2, top + step_mm / 2, len(ZONES) + 1)
    cuts[[0, -1]] = -np.inf, np.inf
    below = np.clip((cuts[:, None, None] - heights_mm) / step_mm + 0.5, 0, 1)
    return dict(zip(ZONES, np.diff(below, axis=0), strict=True))


def _peripheral_percent(found: Segmentation, cell: tuple[float, float, float]) -> float:
    """The share of the lesions that lies near the lungs' surface."""
    steps = [max(1, round(_DISTANCE_CELL_MM / size)) for size in cell]
    coarse = tuple(slice(None, None, step) for step in steps)
    lesions = found.lesions[coarse]
    if not lesions.any():
        return 0.0
    # The holes that large vessels leave in a slice are no pleura.
    outside, _ = ndimage.label(~np.pad(found.lungs[coarse], ((0, 0), (1, 1), (1, 1))), _WITHIN_SLICES)
    solid = (outside != outside[:, :1, :1])[:, 1:-1, 1:-1]
    sizes_mm = np.multiply(steps, cell)
    depth_mm = ndimage.distance_transform_edt(solid, sizes_mm)[lesions] - sizes_mm[1:].mean() / 2
    return 100 * float(np.mean(depth_mm <= PERIPHERAL_MM))
