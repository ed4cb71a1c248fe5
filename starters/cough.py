"""Rebuild the cough starter, after `listener.py` and `labs.py`. It resumes if it is interrupted.

python starters/cough.py WORK_FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from cough_data import SITES, cough_rows
from figures import area, predictions, trained
from rows import DATA, ship

import hilum
from hilum.bundles.bundle import open_bundle
from hilum.bundles.card import Figure

RECIPE = Path(__file__).with_suffix(".toml")


def main(work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    bundle = trained("cough", cough_rows(DATA, "Coswara"), work / "cough-starter", RECIPE, cross_validate=True)
    ship(bundle, list(figures(bundle, work)))


def figures(bundle: Path, work: Path) -> Iterator[Figure]:
    unseen = predictions(bundle)
    late = [row for row in cough_rows(DATA, "Coswara") if row["date"] >= "2020-08" and row["patient"] in unseen]
    method = "In 5-fold cross-validation. Earlier subjects were nearly all negative."
    yield area("AUC from August 2020", [(row, unseen[row["patient"]]) for row in late], method)
    for each in open_bundle("symptoms-starter").card.figures:
        if "Coswara" in each.name:
            yield each.model_copy(update={"name": f"Symptoms alone: {each.name}", "method": "By symptoms-starter."})
    for source in SITES.values():
        own = cough_rows(DATA, source)
        model = bundle if source == "Coswara" else trained("cough", own, work / source.replace(" ", "-"), "default")
        for target in (each for each in SITES.values() if each != source):
            rows = cough_rows(DATA, target)
            results = hilum.screen([row["path"] for row in rows], models=model, kind="cough")
            scored = [
                (row, each.findings["covid"].probability)
                for row, each in zip(rows, results, strict=True)
                if each.findings
            ]
            yield area(
                f"AUC from {source} to {target}", scored, "The recipe, trained on one collection and tested on another."
            )
    yield from open_bundle("breath-check").card.figures[:2]


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
