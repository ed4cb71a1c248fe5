"""Further runs and AUCs for a starter's card, beyond those that training gives."""

import csv
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rows import Row, write_rows

import hilum
from hilum.bundles.card import Figure
from hilum.cli.terminal import TerminalProgress
from hilum.datasets.splits import FOLDS, fold_of
from hilum.validation.statistics import auc, estimate


def trained(kind: str, rows: list[Row], out: Path, recipe: str | Path, **options: Any) -> Path:
    if not out.exists():
        manifest = write_rows(rows, out.with_suffix(".csv"))
        hilum.train(kind, manifest, out, recipe=recipe, progress=TerminalProgress(), **options)
    return out


def predictions(bundle: Path) -> dict[str, float]:
    """By patient, the probability of COVID-19 from a model that did not train on them."""
    with bundle.with_name(f"{bundle.name}-report").joinpath("predictions.csv").open(newline="") as file:
        return {row["patient"]: float(row["covid_probability"]) for row in csv.DictReader(file) if not row["refusal"]}


def by_fold(
    kind: str, rows: list[Row], bundle: Path, recipe: Path
) -> Callable[[list[Row]], Iterator[tuple[Path, list[Row]]]]:
    """Deals rows out to the models that did not train on them. `bundle` is that of fold 0."""
    models = [bundle]
    for fold in range(1, FOLDS):
        stated = [row | {"split": "test" if fold_of(row["patient"]) == fold else "train"} for row in rows]
        models.append(trained(kind, stated, bundle.with_name(f"{bundle.name}-fold-{fold}"), recipe))
    return lambda some: (
        (model, [row for row in some if fold_of(row["patient"]) == fold]) for fold, model in enumerate(models)
    )


def area(name: str, scored: Sequence[tuple[Row, float]], method: str) -> Figure:
    truth, scores = np.array([row["label"] == "covid" for row, _ in scored]), np.array([each for _, each in scored])
    value = estimate(auc(truth, scores), [row["patient"] for row, _ in scored])
    assert value
    return Figure(name=name, estimate=value, cases=len(scored), method=method)
