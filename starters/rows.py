"""What the starters' scripts share: the data's place, its tables, and putting a bundle in the package."""

import csv
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from hilum.bundles.bundle import STARTERS, open_bundle, seal
from hilum.bundles.card import Figure

DATA = Path(os.environ.get("HILUM_TEST_DATA", Path(__file__).parents[2] / "shared/data")).resolve()

Row = dict[str, str]


def read_rows(table: Path) -> list[Row]:
    with table.open(encoding="utf-8", newline="") as file:
        return [row | {"path": str(table.parent / row["path"])} for row in csv.DictReader(file)]


def write_rows(rows: list[Row], table: Path, columns: Sequence[str] = ()) -> Path:
    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return table


def ship(folder: Path, figures: Iterable[Figure]) -> None:
    """Replace the starter of this folder's name, with `figures` before the card's own."""
    card, shipped = open_bundle(folder).card, STARTERS / folder.name
    shutil.rmtree(shipped, ignore_errors=True)
    shutil.copytree(folder, shipped)
    seal(shipped, card.model_copy(update={"figures": (*figures, *card.figures)}))
