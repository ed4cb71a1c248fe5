"""Derive the CT starter's manifest from the public development data. Nothing in it comes from `volumes/`."""

from collections import Counter
from pathlib import Path

from rows import Row, read_rows

from hilum.datasets.splits import control_fold

COLUMNS = ("path", "label", "patient", "source", "split", "lung_mask", "lesion_mask")
HEALTHY_SOURCE = "sao_paulo_healthy"


def outlined_rows(data: Path) -> list[Row]:
    folder = data / "ct/segmentation"
    rows = read_rows(folder / "manifest.csv")
    slices = Counter(row["patient"] for row in rows)
    for row in rows:
        row |= {name: row[name] and str(folder / row[name]) for name in ("lung_mask", "lesion_mask")}
        # The 13 patients with a volume are too few to spare any for validation.
        row["split"] = "validation" if slices[row["patient"]] <= 2 and control_fold(row["patient"]) < 2 else ""
    return rows


def classified_rows(data: Path, source: str) -> list[Row]:
    return [row for row in read_rows(data / "ct/classification/manifest.csv") if row["source"] == source]


def starter_rows(data: Path) -> list[Row]:
    """The outlined slices all show COVID-19, so healthy slices teach what is no lesion."""
    return outlined_rows(data) + classified_rows(data, HEALTHY_SOURCE)
