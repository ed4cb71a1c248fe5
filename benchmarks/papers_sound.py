"""The cough paper's network, the breath paper's classifiers, and the fusion of both with symptoms."""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from machine import DATA, ROOT
from runs import interval, read_rows, row, trained, write_rows

from hilum.sound import Cough
from hilum.training.recipes import load_recipe
from hilum.validation.statistics import auc, estimate

sys.path.append(str(ROOT / "starters"))
from cough_data import breath_rows, cough_rows, symptom_rows
from figures import predictions

COUGH = {
    "five-layer": "Five-layer network",
    "naive-bayes": "Naive Bayes",
    "svm": "SVM",
    "forest": "Random forest",
    "default": "The default",
}
BREATH = {"naive-bayes": ("Naive Bayes", "0.830"), "svm": ("SVM", "0.766"), "forest": ("Random forest", "0.723")}
RATES = ("accuracy", "sensitivity", "specificity", "precision", "f1", "g_mean")
# The papers give their models the sound alone.
SOUND_ALONE = {"preparation": {"omit": ["age", "male"], "imputation": "mean"}}
PAPER_SUBJECTS, PAPER_TEST_SHARE = 78, 0.3


def cough_table(work: Path, full: bool) -> Iterator[str]:
    yield "| Model | Paper's accuracy | Ours, on its Kaggle set | AUC there | AUC on Coswara | Grade on Coswara |"
    yield "| --- | --- | --- | --- | --- | --- |"
    clips = [
        {name: text for name, text in each.items() if name not in ("origin", "filename")} | {"source": each["origin"]}
        for each in read_rows(DATA / "sound/features/kaggle_cough_26.csv")
    ]
    network = load_recipe("five-layer", Cough.recipes).model_dump(include={"network", "schedule"})
    kaggle = trained("labs", write_rows(clips, work / "kaggle.csv"), "dnn", network | SOUND_ALONE, cross_validate=True)
    coswara = write_rows(cough_rows(DATA, "Coswara"), work / "coswara.csv")
    for recipe, title in COUGH.items():
        found = trained("cough", coswara, recipe, {}, cross_validate=True)["findings"]["covid"]
        own = (
            f"{kaggle['accuracy']['value']:.3f}",
            f"{interval(kaggle['findings']['covid'])}, {kaggle['findings']['covid']['grade']}",
        )
        yield row(
            (title, *(("0.95", *own) if recipe == "five-layer" else ("", "", "")), interval(found), found["grade"])
        )


def breath_table(work: Path, full: bool) -> Iterator[str]:
    others = "Sensitivity, specificity, precision, F, G-mean"
    yield f"| Model | Paper's accuracy | Ours, paper's protocol | {others} | AUC, all subjects | Grade |"
    yield "| --- | --- | --- | --- | --- | --- |"
    rows = sorted(breath_rows(DATA), key=lambda each: hashlib.sha256(f"draw {each['patient']}".encode()).digest())
    drawn = [
        each | {"split": "test" if place < PAPER_TEST_SHARE * PAPER_SUBJECTS else "train"}
        for label in ("covid", "negative")
        for place, each in enumerate([each for each in rows if each["label"] == label][:PAPER_SUBJECTS])
    ]
    papers, every = write_rows(drawn, work / "paper.csv"), write_rows(rows, work / "all.csv")
    for recipe, (title, published) in BREATH.items():
        point = trained("labs", papers, recipe, SOUND_ALONE)["findings"]["covid"]["operating_points"][0]
        found = trained("labs", every, recipe, SOUND_ALONE, cross_validate=True)["findings"]["covid"]
        accuracy = "{value:.3f} ({low:.3f}-{high:.3f})".format(**point["accuracy"])
        rates = ", ".join(f"{point[name]['value']:.2f}" for name in RATES[1:])
        yield row((title, published, accuracy, rates, interval(found), found["grade"]))


def fusion_table(work: Path, full: bool) -> Iterator[str]:
    """Each sound's probability is from a model that did not train on that subject."""
    trained("cough", write_rows(cough_rows(DATA, "Coswara"), work / "cough.csv"), "default", {}, cross_validate=True)
    trained("labs", write_rows(breath_rows(DATA), work / "breath.csv"), "svm", SOUND_ALONE, cross_validate=True)
    results = {
        f"{kind}_covid": predictions(work / name)
        for kind, name in (("cough", "default-cough"), ("breath", "svm-breath"))
    }
    subjects = {each["patient"]: each for each in symptom_rows(DATA) + breath_rows(DATA, symptoms=True)}
    rows = [
        each | {name: found.get(patient, "") for name, found in results.items()} for patient, each in subjects.items()
    ]
    both = [each for each in rows if all(each[name] for name in results)]
    person = ("patient", "label", "date")
    yield f"| Given | AUC, the {len(both)} with both sounds | AUC, all who have any of it | Patients | Grade |"
    yield "| --- | --- | --- | ---: | --- |"
    for title, names in (
        ("Cough", ["cough_covid"]),
        ("Breath", ["breath_covid"]),
        ("Cough and breath", list(results)),
        ("Symptoms, age and sex", [name for name in rows[0] if name not in results]),
        ("All of them", list(rows[0])),
    ):
        manifest = work / f"{title.replace(' ', '-').replace(',', '').lower()}.csv"
        write_rows([{name: each[name] for name in (*person, *names)} for each in rows], manifest)
        report = trained("fusion", manifest, "default", {}, cross_validate=True)
        found, unseen = report["findings"]["covid"], predictions(work / f"default-{manifest.stem}")
        truth, patients = np.array([each["label"] == "covid" for each in both]), [each["patient"] for each in both]
        paired = estimate(auc(truth, np.array([unseen[each] for each in patients])), patients)
        yield row((title, paired, interval(found), report["scored"], found["grade"]))
