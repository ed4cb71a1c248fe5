"""Rebuild the X-ray starter from the public development data. It resumes if it is interrupted.

python starters/xray.py WORK_FOLDER
"""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rows import DATA, Row, ship, write_rows
from xray_data import COLUMNS, GATE_TEST_SOURCE, anatomy_rows, film_rows

import hilum
from hilum.bundles.bundle import open_bundle
from hilum.bundles.card import Figure
from hilum.cli.terminal import TerminalProgress
from hilum.datasets.splits import fold_of
from hilum.validation.statistics import Statistic, auc, estimate, mean


def main(work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    progress, lungs, whole = TerminalProgress(), work / "lungs", work / "xray-starter"
    films = film_rows(DATA, work)
    if not lungs.exists():
        manifest = write_rows(anatomy_rows(DATA, work), work / "anatomy.csv", COLUMNS)
        hilum.train("xray", manifest, lungs, recipe="lungs", progress=progress)
    if not whole.exists():
        manifest, recipe = write_rows(films, work / "films.csv", COLUMNS), Path(__file__).with_suffix(".toml")
        hilum.train("xray", manifest, whole, recipe=recipe, base=lungs, cross_validate=True, progress=progress)

    figures = (
        *by_source(films, predictions(whole)),
        *other_findings(whole, film_rows(DATA, work, "other_findings.csv")),
        *gate(predictions(lungs)),
        *open_bundle(lungs).card.figures,
    )
    ship(whole, figures)


def predictions(bundle: Path) -> list[Row]:
    with bundle.with_name(f"{bundle.name}-report").joinpath("predictions.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def by_source(films: list[Row], predicted: list[Row]) -> Iterator[Figure]:
    sources = {row["path"]: row["source"] for row in films}
    scored = [row for row in predicted if not row["refusal"]]
    for source in ("rsna", "nih", "kermany"):
        pooled = [row for row in scored if sources[row["input"]] == source]
        own = [row for row in pooled if fold_of(row["patient"]) == 0]
        for rows, method in ((pooled, "In 5-fold cross-validation."), (own, "These weights, on held-out patients.")):
            truth = np.array([row["label"] != "normal" for row in rows])
            scores = np.array([float(row["pneumonia_probability"]) for row in rows])
            yield figure(f"Pneumonia AUC on {source}", auc(truth, scores), rows, method)
    for label in ("covid", "pneumonia", "normal"):
        rows = [row for row in scored if row["label"] == label]
        called = np.array([row["pneumonia_threshold_call"] == "positive" for row in rows])
        yield figure(f"Share of {label} films called pneumonia", mean(called), rows, "In 5-fold cross-validation.")


def other_findings(bundle: Path, films: list[Row]) -> Iterator[Figure]:
    unseen = [row for row in films if fold_of(row["patient"]) == 0]
    results = hilum.screen([row["path"] for row in unseen], models=bundle)
    called = np.array([bool(each.findings) and each.findings["pneumonia"].call == "positive" for each in results])
    method = "Abnormal rsna films with no such opacity, of held-out patients. None was trained on."
    yield figure("Share of other abnormal films called pneumonia", mean(called), unseen, method)


def gate(predicted: list[Row]) -> Iterator[Figure]:
    frontal = [row for row in predicted if row["label"] != "not frontal"]
    for rows, method in (
        ([row for row in frontal if row["site"] == GATE_TEST_SOURCE], f"On {GATE_TEST_SOURCE}, which it never saw."),
        ([row for row in frontal if row["site"] != GATE_TEST_SOURCE], "On held-out patients of the other sources."),
    ):
        refused = np.array([bool(row["refusal"]) for row in rows])
        yield figure("Share of frontal films that the gate refuses", mean(refused), rows, method)


def figure(name: str, statistic: Statistic, rows: list[Row], method: str) -> Figure:
    value = estimate(statistic, [row["patient"] for row in rows])
    assert value
    return Figure(name=name, estimate=value, cases=len(rows), method=method)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
