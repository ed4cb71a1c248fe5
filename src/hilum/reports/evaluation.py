"""An evaluation as a page, and as a folder with its JSON and predictions."""

import json
from pathlib import Path

from hilum.reports.pages import encoded, template
from hilum.reports.predictions import write_predictions
from hilum.storage import replacing
from hilum.validation.audit import MIN_ADDED_AUC, MIN_LOWER_AUC, MIN_PATIENTS
from hilum.validation.record import Evaluation


def write_page(evaluation: Evaluation, path: Path) -> None:
    page = template("evaluation.html").render(
        evaluation=evaluation, min_patients=MIN_PATIENTS, min_lower=MIN_LOWER_AUC, min_added=MIN_ADDED_AUC
    )
    with replacing(path) as partial:
        partial.write_bytes(encoded(page))


def write_folder(evaluation: Evaluation, folder: Path) -> None:
    write_page(evaluation, folder / "report.html")
    write_predictions(evaluation, folder / "predictions.csv")
    with replacing(folder / "report.json") as partial:
        partial.write_text(json.dumps(evaluation.to_json(), indent=1))
