"""Does the scan show the lungs, and all of them?"""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from hilum.ct.preparation import cut_out
from hilum.ct.scan import Scan, not_chest
from hilum.ct.segmentation import Segmentation
from hilum.errors import Refusal
from hilum.results import Reason

PARTIAL, ONE_LUNG = "partial_coverage", "one_lung"
_MIN_SIDE_SHARE = 0.22
# Of the body's box, on the slice with the most lung.
_MIN_LUNG_SHARE = 0.04
# A picture may be of the very tip of the lungs, and makes no claim about the rest.
_MIN_PICTURED_SHARE = 0.002
# An end slice with this share of the widest slice's lung has cut the lungs.
_CUT_SHARE = 0.2
_TRACE_SHARE = 0.05
_MIN_LUNG_MM = 60
_CUT_SIDE_MM2 = 3000
# Less lung than this, with more than that beyond it, is the edge of another region's scan.
_FRINGE_LUNG_MM, _BEYOND_MM = 100, 100
_MAX_HEAD_MM = 230
_BONE_HU, _MIN_SKULL_SHARE = 500, 0.04
# As a share of the step from air to water. A CT shows the lungs' edge far more sharply than an X-ray does.
_MIN_EDGE_CONTRAST = 0.7


def check_coverage(scan: Scan, found: Segmentation) -> Reason | None:
    """Raises `Refusal` where this is no chest CT. Returns a warning where part of the lungs is missing."""
    areas = found.areas
    width_px, height_px = found.body.window(scan.hu.shape[:0:-1])[2]
    if areas.max() < (_MIN_LUNG_SHARE if scan.grid else _MIN_PICTURED_SHARE) * width_px * height_px:
        raise _no_lungs(scan, found)
    if scan.grid is None and _edge_contrast(scan, found) < _MIN_EDGE_CONTRAST:
        raise not_chest("This does not look like a CT slice through the lungs.")
    if scan.spacing_mm is None:
        return None

    across_mm, down_mm, step_mm = scan.spacing_mm
    # Only the run of slices around the widest counts, since gas in the bowel may have been taken for lung.
    runs, _ = ndimage.label(areas > _TRACE_SHARE * areas.max())
    shown = np.flatnonzero(runs == runs[areas.argmax()])
    below_mm, height_mm, above_mm = np.diff([0, shown[0], shown[-1] + 1, len(areas)]) * step_mm
    cut_below, cut_above = areas[[0, -1]] > _CUT_SHARE * areas.max()
    if height_mm < _FRINGE_LUNG_MM and cut_above and below_mm > _BEYOND_MM:
        raise not_chest("This looks like a scan of the abdomen, with only the bases of the lungs.")
    if height_mm < _FRINGE_LUNG_MM and cut_below and above_mm > _BEYOND_MM:
        raise not_chest("This looks like a scan of the neck, with only the tops of the lungs.")
    if height_mm < _MIN_LUNG_MM and not (cut_below or cut_above):
        raise _no_lungs(scan, found)

    labels, box = found.labels, found.box
    edges = (
        (labels[:, :, 0], box.left),
        (labels[:, :, -1], 1 - box.right),
        (labels[:, 0], box.top),
        (labels[:, -1], 1 - box.bottom),
    )
    at_edge_px = sum(np.count_nonzero(edge) for edge, margin in edges if margin < 1e-3)
    cut_aside = at_edge_px * step_mm * (across_mm + down_mm) / 2 > _CUT_SIDE_MM2
    cuts = [name for name, cut in (("top", cut_above), ("bottom", cut_below), ("side", cut_aside)) if cut]
    if not cuts:
        return None
    return Reason(
        PARTIAL,
        f"The scan cuts off the lungs at the {' and '.join(cuts)}, and covers {height_mm:.0f} mm of their height. "
        "Volumes and percentages are of that part alone.",
    )


def check_sides(measurements: Mapping[str, float]) -> list[Reason]:
    """A lung with no air in it looks like the chest wall, and would pass for having no lesion."""
    return [
        Reason(
            ONE_LUNG,
            f"Little or none of the {side} lung was found. It may be airless, under fluid or removed, "
            "and its figures say nothing. Have a clinician read it.",
        )
        for side in ("left", "right")
        if measurements[f"{side}_lung_ml"] < _MIN_SIDE_SHARE * measurements["lung_ml"]
    ]


def _no_lungs(scan: Scan, found: Segmentation) -> Refusal:
    if scan.grid is None:
        return not_chest("The picture shows no lungs, or too little of them.")
    rows, columns, (width_px, _) = found.body.window(scan.hu.shape[:0:-1])
    middle = scan.hu[len(scan.hu) // 2, rows, columns]
    narrow = width_px * scan.grid.upright.spacing_mm[0] < _MAX_HEAD_MM
    region = "head or a limb" if narrow and np.mean(middle > _BONE_HU) > _MIN_SKULL_SHARE else "abdomen or the neck"
    return not_chest(f"It shows no lungs, or too little of them. It looks like a scan of the {region}.")


def _edge_contrast(scan: Scan, found: Segmentation) -> float:
    """How far the density rises across the lungs' outline, where it is at its sharpest."""
    lungs = found.lungs[0]
    values = np.asarray(cut_out(scan.hu[0], found.box, (lungs.shape[1], lungs.shape[0])))
    outline = lungs & ~ndimage.binary_erosion(lungs)
    return float(np.quantile(ndimage.morphological_gradient(values, 5)[outline], 0.75))
