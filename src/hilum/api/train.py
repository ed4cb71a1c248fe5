"""Train, calibrate and audit a bundle."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hilum.api import StrPath, as_list
from hilum.api.cases import read_cases
from hilum.api.models import check_prevalence, open_model
from hilum.bundles.bundle import Bundle, check_destination
from hilum.datasets.findings import describe_sides, findings_of, side_of
from hilum.datasets.manifest import UNLABELLED, control_columns
from hilum.errors import UsageError
from hilum.modalities import modality_of
from hilum.modality import Modality
from hilum.progress import SILENT, Progress
from hilum.reports.evaluation import check_folder, write_folder
from hilum.training.pipeline import Checks, Run
from hilum.training.recipes import Network, Recipe, load_recipe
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
    recipe: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    base: StrPath | None = None,
    weights: StrPath | None = None,
    models: StrPath | Sequence[StrPath] = (),
    cross_validate: bool = False,
    controls: Sequence[str] = (),
    prevalence: float | None = None,
    patient_pattern: str | None = None,
    progress: Progress = SILENT,
) -> Training:
    """Write an audited bundle to the new folder `out`. After an interruption, the same call resumes.

    >>> hilum.train("xray", "cases.csv", "ward-model", recipe="head-only").evaluation.findings

    Without a `recipe`, the one that suits the manifest is used.
    `settings` override the recipe's. `base` is a bundle to adapt, and `weights` a file of pretrained weights.
    For the kind `fusion`, `models` score the manifest's files in place of the starters.
    """
    modality, out = modality_of(kind), Path(out)
    check_destination(out)
    check_prevalence(prevalence)
    cases, digests = read_cases(modality, manifest, patient_pattern, as_list(models), progress)
    recipe = modality.default_recipe(cases) if recipe is None else recipe
    chosen = load_recipe(str(recipe), modality.recipes, settings)
    adapted = _base(modality, base or (modality.starter if chosen.adapts else None), chosen)
    if adapted and adapted.card.recipe.get("task") == chosen.task and _shares_network(chosen, adapted):
        # Adapting keeps the base's network and its view of the input.
        kept = {name: adapted.card.recipe[name] for name in ("network", "preparation")}
        chosen = load_recipe(str(recipe), modality.recipes, {**(settings or {}), **kept})

    if digests:
        chosen = chosen.model_copy(update={"preparation": chosen.preparation | {"models": digests}})

    checks = Checks(cross_validate, control_columns(cases, controls), prevalence)
    dataset = inspect(cases, modality, progress)
    findings = _findings(chosen, {case.label for case in dataset.cases}, adapted, progress)
    job = Job(
        dataset.cases, findings, chosen, adapted, None if weights is None else Path(weights), progress, checks.columns
    )
    report = out.resolve().with_name(f"{out.resolve().name}-report")
    check_folder(report)
    bundle, evaluation = Run(modality, job, dataset, out, checks).finish(lambda each: write_folder(each, report))
    return Training(bundle, evaluation, report)


def _base(modality: Modality, name: StrPath | None, recipe: Recipe) -> Bundle | None:
    if name is None:
        return None
    model = open_model(name)
    if model.modality is not modality or (recipe.task == "calibration" and not model.bundle.card.classifies):
        raise UsageError(
            "cannot_adapt", f"{name} is not a {modality.kind} model that this recipe can adapt.", "Name another bundle."
        )
    return model.bundle


def _shares_network(recipe: Recipe, base: Bundle) -> bool:
    """A forest has no network, and only borrows from its base."""
    own, theirs = recipe.network, Network.model_validate(base.card.recipe["network"])
    if own.architecture not in ("", theirs.architecture):
        raise UsageError("cannot_adapt", f"The network in {base.folder} is no {own.architecture}.", "Use `adapt`.")
    return all(each.encoder or each.architecture for each in (own, theirs))


def _findings(
    recipe: Recipe, labels: Collection[str], base: Bundle | None, progress: Progress
) -> dict[str, tuple[str, ...]]:
    if recipe.task == "segmentation":
        return {}
    if UNLABELLED in labels:
        raise UsageError("wrong_classes", "Some rows have no label, and this recipe classifies.", "Fill them in.")
    if recipe.task == "calibration" and base:
        findings, classes = {name: card.classes for name, card in base.card.findings.items()}, base.card.classes
    else:
        findings, classes = findings_of(labels), tuple(labels)
    if not any({True, False} <= {side_of(each, *finding, classes) for each in labels} for finding in findings.items()):
        raise UsageError(
            "wrong_classes",
            "The labels do not give both sides of any of the bundle's findings.",
            f"Use its classes: {', '.join(classes)}.",
        )
    for line in describe_sides(findings, classes, labels):
        progress.say(line)
    return findings
