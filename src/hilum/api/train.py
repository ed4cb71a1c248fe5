"""Train, calibrate and audit a bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hilum.api import StrPath
from hilum.api.models import check_prevalence, open_model
from hilum.bundles.bundle import Bundle, check_destination
from hilum.datasets.findings import findings_of
from hilum.datasets.manifest import Case, read_manifest
from hilum.datasets.tables import column_name
from hilum.errors import UsageError
from hilum.modalities import modality_of
from hilum.modality import Modality
from hilum.progress import SILENT, Progress
from hilum.reports.evaluation import write_folder
from hilum.training.pipeline import Checks, Run
from hilum.training.recipes import DEFAULT, Recipe, load_recipe
from hilum.training.trainer import Job
from hilum.validation.inspection import inspect
from hilum.validation.record import Evaluation


@dataclass(frozen=True)
class Training:
    bundle: Bundle
    evaluation: Evaluation
    report: Path
    """The report's folder. It shows patients' inputs, so it lies beside the bundle and not in it."""


def train(
    kind: str,
    manifest: StrPath,
    out: StrPath,
    *,
    recipe: StrPath = DEFAULT,
    settings: Mapping[str, Any] | None = None,
    base: StrPath | None = None,
    weights: StrPath | None = None,
    cross_validate: bool = False,
    controls: Sequence[str] = (),
    prevalence: float | None = None,
    patient_pattern: str | None = None,
    progress: Progress = SILENT,
) -> Training:
    """Write an audited bundle to the new folder `out`. After an interruption, the same call resumes.

    >>> hilum.train("xray", "cases.csv", "ward-model", recipe="head-only").evaluation.findings

    `settings` override the recipe's. `base` is a bundle to adapt, and `weights` a file of pretrained weights.
    """
    modality, out = modality_of(kind), Path(out)
    check_destination(out)
    check_prevalence(prevalence)
    chosen = load_recipe(str(recipe), modality.recipes, settings)
    adapted = _base(modality, base or (modality.starter if chosen.adapts else None), chosen)
    if adapted and adapted.card.recipe.get("task") == chosen.task:
        # Adapting keeps the base's network and its view of the input.
        kept = {name: adapted.card.recipe[name] for name in ("network", "preparation")}
        chosen = load_recipe(str(recipe), modality.recipes, {**(settings or {}), **kept})

    cases = read_manifest(Path(manifest), patient_pattern=patient_pattern, controls=controls)
    dataset = inspect(cases, modality, progress)
    findings = _findings(chosen, dataset.cases, adapted)
    job = Job(dataset.cases, findings, chosen, adapted, None if weights is None else Path(weights), progress)
    checks = Checks(cross_validate, list(map(column_name, controls)), prevalence)
    bundle, evaluation = Run(modality, job, dataset, out, checks).finish()
    report = out.resolve().with_name(f"{out.resolve().name}-report")
    write_folder(evaluation, report)
    return Training(bundle, evaluation, report)


def _base(modality: Modality, name: StrPath | None, recipe: Recipe) -> Bundle | None:
    if name is None:
        return None
    model = open_model(name)
    if model.modality is not modality or (recipe.task == "calibration" and not model.findings):
        raise UsageError("cannot_adapt", f"{name} is not a classifier of {modality.kind}.", "Name another bundle.")
    return model.bundle


def _findings(recipe: Recipe, cases: Sequence[Case], base: Bundle | None) -> dict[str, tuple[str, ...]]:
    if recipe.task == "segmentation":
        return {}
    if recipe.task == "calibration" and base:
        return {name: card.classes for name, card in base.card.findings.items()}
    return findings_of({case.label for case in cases})
