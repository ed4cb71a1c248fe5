"""Rewrite the table in docs/papers.md: each paper's figure beside ours. It resumes if it is interrupted.

python benchmarks/papers.py WORK_FOLDER [--full]
"""

import argparse
import csv
import hashlib
import json
import re
import statistics
import timeit
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from machine import DATA, ROOT, processor

import hilum
from hilum.bundles.card import Estimate
from hilum.bundles.runtime import Graph
from hilum.cli.terminal import TerminalProgress
from hilum.datasets.findings import findings_of
from hilum.modalities import modality_of
from hilum.training.learning.classifier import OUTPUTS, Classifier
from hilum.training.learning.export import Exporter
from hilum.training.recipes import load_recipe

RECIPES = modality_of("xray").recipes
# The nearest that public data comes to the papers' sets: children without COVID-19, against adults with it.
STAND_IN = ("kermany", "cohen", "cxnet", "hannover")
REDUCED_FILMS = 2400


class Network(NamedTuple):
    title: str
    recipe: str
    reported: str
    reduced: dict[str, Any] = {}


NETWORKS = (
    Network("MobileNetV2", "mobilenetv2", "not given"),
    Network("MobileNetV2 with DCGAN", "mobilenetv2-dcgan", "0.82, 13.6 MB", {"generator_steps": 800}),
    Network("ResNet-18", "resnet18", "0.87, 44.7 MB"),
    Network(
        "VGG19",
        "vgg19",
        "0.83, 548 MB",
        {"network": {"pretrained": False}, "preparation": {"input_px": 48}, "learning_rate": 0.0001},
    ),
    Network("InceptionV3", "inceptionv3", "0.969"),
    Network("InceptionResNetV2", "inceptionresnetv2", "not in the text"),
    Network("EfficientNet-B4", "efficientnet-b4", "0.969"),
)


def main(work: Path, full: bool) -> None:
    work = work / ("full" if full else "reduced")
    work.mkdir(parents=True, exist_ok=True)
    tables = manifests(work)
    reports = {each.title: [trained(each, table, full) for table in tables] for each in NETWORKS}
    lines = [
        f"{'Full' if full else 'Reduced'} budget, on {processor()}.",
        "",
        "| Network | Paper's accuracy | Ours, paper's protocol | Ours, by patient | Pneumonia AUC within sites "
        "| Grades: pneumonia, covid | MB | ms |",
        "| --- | --- | --- | --- | --- | --- | ---: | ---: |",
    ]
    for network in NETWORKS:
        theirs, ours = reports[network.title]
        pneumonia, covid = (ours["findings"][name] for name in ("pneumonia", "covid"))
        measured = [Estimate(**each) for each in (theirs["accuracy"], ours["accuracy"], pneumonia["audits"][0]["auc"])]
        cells = [network.title, network.reported, *measured, f"{pneumonia['grade']}, {covid['grade']}"]
        lines.append(f"| {' | '.join(map(str, [*cells, *cost(network, work)]))} |")
    copies = [
        f"{round(figure['estimate']['value'] * figure['cases'])} of {figure['cases']}"
        for pair in reports.values()
        for report in pair
        for figure in report["figures"]
        if "DCGAN" in figure["name"]
    ]
    lines += ["", f"DCGAN films that copied a training film: {' and '.join(copies)}."]
    page = ROOT / "docs/papers.md"
    table = "\n".join(["<!-- table -->", *lines, "<!-- end -->"])
    page.write_text(re.sub(r"<!-- table -->.*<!-- end -->", lambda _: table, page.read_text(), flags=re.DOTALL))


def manifests(work: Path) -> list[Path]:
    """The papers' protocol (films split 70% train, 20% test, 10% validation, whoever the patient is), then ours."""
    with (DATA / "xray/manifest.csv").open(encoding="utf-8", newline="") as file:
        films = list(csv.DictReader(file))
    theirs, ours = [], []
    for row in films:
        common = {"path": DATA / "xray" / row["path"], "label": row["label"]}
        if row["source"] in STAND_IN:
            tenth = int(hashlib.sha256(row["path"].encode()).hexdigest(), 16) % 10
            split = "train" if tenth < 7 else "test" if tenth < 9 else "validation"
            theirs.append(common | {"patient": row["path"], "split": split})
        site = "nih" if row["source"] == "rsna" else row["source"]
        ours.append(common | {name: row[name] for name in ("patient", "source", "view", "age", "sex")} | {"site": site})
    for name, rows in (("theirs", theirs), ("ours", ours)):
        with (work / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return [work / "theirs.csv", work / "ours.csv"]


def trained(network: Network, manifest: Path, full: bool) -> dict[str, Any]:
    out = manifest.with_name(f"{network.recipe}-{manifest.stem}")
    if not out.exists():
        changes = dict(network.reduced)
        steps = REDUCED_FILMS // load_recipe(network.recipe, RECIPES).schedule.batch_size
        schedule = {"epochs": 1, "min_steps": steps, "learning_rate": changes.pop("learning_rate", 0.001)}
        settings = {} if full else {"preparation": {"input_px": 96}, "schedule": schedule} | changes
        hilum.train("xray", manifest, out, recipe=network.recipe, settings=settings, progress=TerminalProgress())
    return json.loads(out.with_name(f"{out.name}-report").joinpath("report.json").read_text())


def cost(network: Network, work: Path) -> tuple[str, str]:
    """The exported graph's size, and its time on one core for one film of 224 pixels. Weights change neither."""
    recipe, film = load_recipe(network.recipe, RECIPES), np.zeros((1, 1, 224, 224), np.float32)
    path = work / f"{recipe.network.encoder}.onnx"
    if not path.exists():
        classifier = Classifier(recipe.network, None, findings_of({"normal", "pneumonia", "covid"}), film.shape[1:])
        Exporter(OUTPUTS).write(classifier, film, path)
    graph = Graph(path)
    seconds = statistics.median(timeit.repeat(lambda: graph.run(film), number=1, repeat=15))
    return f"{path.stat().st_size / 1e6:.1f}", f"{1000 * seconds:.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--full", action="store_true", help="use each recipe's own size and schedule")
    arguments = parser.parse_args()
    main(arguments.work.resolve(), arguments.full)
