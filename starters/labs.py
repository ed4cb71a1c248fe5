"""Rebuild the starters that read tables, from the public development data. It resumes if it is interrupted.

python starters/labs.py WORK_FOLDER [labs] [severity] [symptoms]
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import labs_data
from cough_data import symptom_rows
from figures import area, by_fold, trained
from labs_data import BLOOD_COUNT, FIVE_VALUES, only
from rows import DATA, Row, ship, write_rows

import hilum
from hilum.bundles.bundle import open_bundle
from hilum.bundles.card import Figure

HERE = Path(__file__).parent
_CROSS_VALIDATED = "The other values hidden from each fold's model, in 5-fold cross-validation."


def labs(work: Path) -> Iterator[Figure]:
    recipe, milan, wuhan = HERE / "labs.toml", labs_data.milan(DATA), labs_data.wuhan(DATA)
    bundle = trained("labs", milan, work / "labs-starter", recipe, cross_validate=True)
    folds = by_fold("labs", milan, bundle, recipe)
    whole = [row for row in milan if all(row[labs_data.heading(name)] for name in BLOOD_COUNT)]
    five = [row for row in milan if all(row[labs_data.heading(name)] for name in FIVE_VALUES)]
    for name, rows in (
        ("AUC from the blood count alone", only(milan, BLOOD_COUNT)),
        ("AUC from the blood count alone, where it has a differential", only(whole, BLOOD_COUNT)),
        ("AUC from the five-value panel", only(five, FIVE_VALUES)),
    ):
        yield area(name, [each for model, own in folds(rows) for each in scored(model, own, work)], _CROSS_VALIDATED)
    later = [row for row in milan if row["date"] >= "2020-04"]
    early = trained(
        "labs", [row | {"split": "test" if row in later else "train"} for row in milan], work / "early", recipe
    )
    yield area("AUC by date", scored(early, later, work), "Trained up to March 2020, tested on April and May.")
    method = "At Union Hospital, Wuhan, which it did not train on. Many negatives there had COVID-19 on CT."
    yield area("AUC in Wuhan", scored(bundle, wuhan, work), method)
    clear = [row for row in wuhan if row["severity"] != "Suspected"]
    yield area("AUC in Wuhan, without the suspected", scored(bundle, clear, work), "Without those negatives.")


def severity(work: Path) -> Iterator[Figure]:
    trained("labs", labs_data.severity(DATA), work / "severity-starter", HERE / "severity.toml", cross_validate=True)
    yield from ()


def symptoms(work: Path) -> Iterator[Figure]:
    rows = labs_data.symptoms(DATA)
    bundle = trained("labs", rows, work / "symptoms-starter", HERE / "symptoms.toml", cross_validate=True)
    coswara, method = symptom_rows(DATA), "On Coswara's subjects with a cough recording, whom it did not train on."
    yield area("AUC on Coswara", scored(bundle, coswara, work), method)
    late = [row for row in coswara if row["date"] >= "2020-08"]
    yield area("AUC on Coswara, from August 2020", scored(bundle, late, work), method)


def scored(bundle: Path, rows: list[Row], work: Path) -> list[tuple[Row, float]]:
    results = hilum.screen(write_rows(rows, work / "scored.csv"), models=bundle, kind="labs")
    return [(row, each.findings["covid"].probability) for row, each in zip(rows, results, strict=True) if each.findings]


def main(work: Path, names: list[str]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for build in (labs, severity, symptoms):
        if build.__name__ in names or not names:
            figures, bundle = list(build(work)), work / f"{build.__name__}-starter"
            if build is not severity or open_bundle(bundle).card.findings["severe"].grade.calls:
                ship(bundle, figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
