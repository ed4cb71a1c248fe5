"""Rebuild the CT starter from the public development data. It resumes if it is interrupted.

python starters/ct.py WORK_FOLDER
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ct_data import COLUMNS, outlined_rows, starter_rows
from rows import DATA, ship, write_rows

import hilum
from hilum.bundles.card import Figure
from hilum.cli.terminal import TerminalProgress
from hilum.validation.statistics import estimate, mean


def main(work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    bundle = work / "ct-starter"
    if not bundle.exists():
        manifest, recipe = (
            write_rows(starter_rows(DATA), work / "slices.csv", COLUMNS),
            Path(__file__).with_suffix(".toml"),
        )
        hilum.train("ct", manifest, bundle, recipe=recipe, cross_validate=True, progress=TerminalProgress())
    report = json.loads((work / "ct-starter-report/report.json").read_text())
    ship(bundle, with_volumes(report["segmentation"]["patients"]))


def with_volumes(patients: list[dict]) -> Iterator[Figure]:
    """The other patients have a few chosen slices each."""
    names = {row["patient"] for row in outlined_rows(DATA) if row["volume"]}
    for structure in ("lesion", "lung"):
        values = np.array([each[f"{structure}_dice"] for each in patients if each["patient"] in names])
        value = estimate(mean(values), np.arange(len(values)))
        assert value
        name, method = (
            f"{structure.capitalize()} Dice, patients with a volume",
            "Mean over patients, in 5-fold cross-validation.",
        )
        yield Figure(name=name, estimate=value, cases=len(values), method=method)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
