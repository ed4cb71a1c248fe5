"""The CT rows of the papers' tables."""

from functools import partial
from pathlib import Path
from typing import Any

from machine import DATA, ROOT
from runs import cost, read_rows, row, trained, whoever_the_patient, write_rows

from hilum.bundles.card import Estimate
from hilum.ct import CT
from hilum.ct.training.networks import create_segmenter
from hilum.training.recipes import load_recipe

STARTER = ROOT / "starters/ct.toml"
TEST_SLICES = 48
# It is a near duplicate of a test slice.
LEAKING_SLICE = "medseg_005.jpg"
# The title, the recipe, and the Dice that Inf-Net's paper or its released predictions give.
SEGMENTERS = (
    ("Hilum's light U-Net, in full", STARTER, "none"),
    ("U-Net", "unet", "not given"),
    ("U-Net++", "unetplusplus", "not given"),
    ("Attention U-Net", "attention-unet", "not given"),
    ("V-Net", "vnet", "not given"),
    ("Inf-Net", "infnet", "0.738"),
    ("Semi-Inf-Net", "semi-infnet", "0.770"),
)
CLASSIFIERS = (
    ("InceptionV3", "inceptionv3", "not in the text"),
    ("InceptionResNetV2", "inceptionresnetv2", "0.994"),
    ("EfficientNet-B4", "efficientnet-b4", "not in the text"),
)
REDUCED_SLICES = 960


def segmentation_table(work: Path, full: bool) -> list[str]:
    lines = [
        "| Network | Published Dice | Ours, on Inf-Net's 48 slices | Ours, on the 20 of unseen patients | MB | ms |",
        "| --- | --- | --- | --- | ---: | ---: |",
    ]
    rows, unseen = infnet_rows()
    for title, recipe, reported in SEGMENTERS:
        bare = unlabelled_rows() if recipe == "semi-infnet" else []
        manifest = write_rows(rows + bare, work / ("semi.csv" if bare else "split.csv"))
        report = trained("ct", manifest, recipe, {} if full or recipe == STARTER else reduced(recipe))
        # A slice that is refused counts as missed.
        dice = {each["patient"]: each["lesion_dice"] for each in report["segmentation"]["patients"]}
        assert len(dice) + sum(report["refused"].values()) == TEST_SLICES
        means = sum(dice.values()) / TEST_SLICES, sum(dice.get(name, 0) for name in unseen) / len(unseen)
        network = load_recipe(str(recipe), CT.recipes).network
        graph = work / f"{network.architecture or 'light'}.onnx"
        size = cost(partial(create_segmenter, network, None), ("logits",), (192, 160), graph)
        lines.append(row([title, reported, *(f"{each:.3f}" for each in means), *size]))
    return lines


def infnet_rows() -> tuple[list[dict[str, Any]], set[str]]:
    """Every slice that the starter has, with Inf-Net's test slices as the test; and those of patients not trained on.

    Each slice of Inf-Net's set counts as a patient, so that its split stands and the Dice is by slice.
    """
    folder, rows = DATA / "ct/segmentation", []
    listed = read_rows(folder / "manifest.csv")
    known = {each["patient"] for each in listed if each["published_split"] != "infnet_test"}
    for number, each in enumerate(listed):
        masks = {name: each[name] and folder / each[name] for name in ("lung_mask", "lesion_mask")}
        split = {"infnet_test": "test", "infnet_train": "train" if number % 10 else "validation"}
        patient = each["path"] if each["published_split"] else each["patient"]
        rows.append(
            _row(folder, each) | masks | {"patient": patient, "split": split.get(each["published_split"], "train")}
        )
    rows = [each for each in rows if each["path"].name != LEAKING_SLICE]
    healthy = [_row(DATA / "ct/classification", each) for each in _classified("sao_paulo_healthy")]
    return rows + healthy, {each["path"] for each in listed if each["patient"] not in known}


def unlabelled_rows() -> list[dict[str, Any]]:
    return [
        _row(DATA / "ct/classification", each) for each in _classified("sars_cov_2_ct") if each["label"] == "covid"
    ][::3]


def reduced(recipe: str) -> dict[str, Any]:
    schedule = {"epochs": 1, "min_steps": REDUCED_SLICES // 8, "batch_size": 8, "learning_rate": 0.001}
    rounds = {"pseudo_label_rounds": 1} if recipe == "semi-infnet" else {}
    encoder = {"network": {"encoder": "resnet50.a1_in1k"}} if recipe.endswith("infnet") else {}
    return {"preparation": {"slice_px": (64, 64)}, "schedule": schedule} | rounds | encoder


def classification_table(work: Path, full: bool) -> list[str]:
    lines = [
        "| Network | Paper's accuracy | Ours, paper's protocol | Ours, by patient | AUC | Controls | Grade |",
        "| --- | --- | --- | --- | --- | --- | --- |",
    ]
    listed = _classified("sars_cov_2_ct")
    by_patient = [
        {name: each[name] for name in ("label", "patient", "source")}
        | {"path": DATA / "ct/classification" / each["path"]}
        for each in listed
    ]
    by_slice = [own | whoever_the_patient(each["path"]) for own, each in zip(by_patient, listed, strict=True)]
    manifests = write_rows(by_slice, work / "theirs.csv"), write_rows(by_patient, work / "ours.csv")
    schedule = {"epochs": 1, "min_steps": REDUCED_SLICES // 16, "learning_rate": 0.001}
    settings = {} if full else {"preparation": {"input_px": 96}, "schedule": schedule}
    for title, recipe, reported in CLASSIFIERS:
        theirs, ours = (trained("ct", manifest, recipe, settings) for manifest in manifests)
        audit = ours["findings"]["covid"]["audits"][0]
        measured = [Estimate(**each) for each in (theirs["accuracy"], ours["accuracy"], audit["auc"])]
        lines.append(row([title, reported, *measured, f"{audit['controls_auc']:.3f}", audit["grade"]]))
    return lines


def _classified(source: str) -> list[dict[str, str]]:
    return [each for each in read_rows(DATA / "ct/classification/manifest.csv") if each["source"] == source]


def _row(folder: Path, listed: dict[str, str]) -> dict[str, Any]:
    named = {name: listed.get(name, "") for name in ("label", "patient", "source")}
    return named | {"path": folder / listed["path"], "split": "train", "lung_mask": "", "lesion_mask": ""}
