"""Measure a bundle on labelled cases."""

from collections.abc import Sequence
from pathlib import Path

from hilum.api import StrPath, as_list
from hilum.api.cases import read_cases
from hilum.api.models import check_prevalence, open_model
from hilum.datasets.manifest import control_columns
from hilum.progress import SILENT, Progress
from hilum.reports.destinations import check_page
from hilum.reports.evaluation import write_page
from hilum.reports.predictions import check_table, write_predictions
from hilum.triaging.joining import check_lenders
from hilum.validation.evaluation import evaluate_model
from hilum.validation.inspection import inspect
from hilum.validation.record import Evaluation


def evaluate(
    bundle: StrPath,
    manifest: StrPath,
    *,
    report: StrPath | None = None,
    predictions: StrPath | None = None,
    models: StrPath | Sequence[StrPath] = (),
    controls: Sequence[str] = (),
    prevalence: float | None = None,
    patient_pattern: str | None = None,
    record: bool = False,
    progress: Progress = SILENT,
) -> Evaluation:
    """Score the manifest's cases as `screen` would, and audit each finding.

    >>> hilum.evaluate("xray-starter", "cases.csv").findings["pneumonia"].grade

    With `record`, the grades, probabilities and thresholds found here are used from now on at this site.
    For a fusion bundle, `models` score the manifest's files in place of the starters.
    """
    check_prevalence(prevalence)
    if report is not None:
        check_page(Path(report))
    if predictions is not None:
        check_table(Path(predictions))
    model = open_model(bundle)
    cases, digests = read_cases(model.modality, manifest, patient_pattern, as_list(models), progress)
    check_lenders(model, digests)
    columns = control_columns(cases, controls)
    dataset = inspect(cases, model.modality, progress)
    evaluation = evaluate_model(
        model, dataset, columns=columns, prevalence=prevalence, record=record, progress=progress
    )
    if report is not None:
        write_page(evaluation, Path(report))
    if predictions is not None:
        write_predictions(evaluation, Path(predictions))
    return evaluation
