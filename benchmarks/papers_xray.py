"""The X-ray rows of the papers' tables."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from machine import DATA
from runs import cost, read_rows, row, trained, whoever_the_patient, write_rows

from hilum.bundles.card import Estimate
from hilum.datasets.findings import findings_of
from hilum.modalities import modality_of
from hilum.training.learning.classifier import OUTPUTS, Classifier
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


def table(work: Path, full: bool) -> list[str]:
    tables = manifests(work)
    reports = {
        each.title: [trained("xray", path, each.recipe, {} if full else reduced(each)) for path in tables]
        for each in NETWORKS
    }
    lines = [
        "| Network | Paper's accuracy | Ours, paper's protocol | Ours, by patient | Pneumonia AUC within sites "
        "| Grades: pneumonia, covid | MB | ms |",
        "| --- | --- | --- | --- | --- | --- | ---: | ---: |",
    ]
    for network in NETWORKS:
        theirs, ours = reports[network.title]
        pneumonia, covid = (ours["findings"][name] for name in ("pneumonia", "covid"))
        measured = [Estimate(**each) for each in (theirs["accuracy"], ours["accuracy"], pneumonia["audits"][0]["auc"])]
        cells = [network.title, network.reported, *measured, f"{pneumonia['grade']}, {covid['grade']}"]
        chosen = load_recipe(network.recipe, RECIPES).network
        build = partial(Classifier, chosen, None, findings_of({"normal", "pneumonia", "covid"}), (1, 224, 224))
        lines.append(row([*cells, *cost(build, OUTPUTS, (224, 224), work / f"{chosen.encoder}.onnx")]))
    copies = [
        f"{round(figure['estimate']['value'] * figure['cases'])} of {figure['cases']}"
        for pair in reports.values()
        for report in pair
        for figure in report["figures"]
        if "DCGAN" in figure["name"]
    ]
    return [*lines, "", f"DCGAN films that copied a training film: {' and '.join(copies)}."]


def manifests(work: Path) -> list[Path]:
    """The papers' protocol, then ours."""
    theirs, ours = [], []
    for film in read_rows(DATA / "xray/manifest.csv"):
        common = {"path": DATA / "xray" / film["path"], "label": film["label"]}
        if film["source"] in STAND_IN:
            theirs.append(common | whoever_the_patient(film["path"]))
        site = "nih" if film["source"] == "rsna" else film["source"]
        ours.append(
            common | {name: film[name] for name in ("patient", "source", "view", "age", "sex")} | {"site": site}
        )
    return [write_rows(theirs, work / "theirs.csv"), write_rows(ours, work / "ours.csv")]


def reduced(network: Network) -> dict[str, Any]:
    changes = dict(network.reduced)
    steps = REDUCED_FILMS // load_recipe(network.recipe, RECIPES).schedule.batch_size
    schedule = {"epochs": 1, "min_steps": steps, "learning_rate": changes.pop("learning_rate", 0.001)}
    return {"preparation": {"input_px": 96}, "schedule": schedule} | changes
