"""An evaluation as a page, and as a folder with its JSON and predictions."""

import json
from pathlib import Path

from hilum.reports import pages
from hilum.reports.destinations import check_page, check_replaceable
from hilum.reports.predictions import check_table, write_predictions
from hilum.storage import replacing
from hilum.validation.grading import MIN_ADDED_AUC, MIN_LOWER_AUC, MIN_PATIENTS
from hilum.validation.record import Evaluation


def write_page(evaluation: Evaluation, path: Path) -> None:
    limits = {"min_patients": MIN_PATIENTS, "min_lower": MIN_LOWER_AUC, "min_added": MIN_ADDED_AUC}
    pages.write_page("evaluation.html", path, evaluation=evaluation, **limits)


def check_folder(folder: Path) -> None:
    check_page(folder / "report.html")
    check_table(folder / "predictions.csv")
    check_replaceable(folder / "report.json", b'{\n "model"', "a report")


def write_folder(evaluation: Evaluation, folder: Path) -> None:
    write_page(evaluation, folder / "report.html")
    write_predictions(evaluation, folder / "predictions.csv")
    with replacing(folder / "report.json") as partial:
        partial.write_bytes(json.dumps(evaluation.to_json(), indent=1).encode())
