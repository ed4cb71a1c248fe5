"""Fit one split into a calibrated bundle that has not been audited yet."""

import shutil
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from hilum.bundles.bundle import CARD_FILE, SEEN_FILE, Bundle, open_bundle, seal
from hilum.bundles.card import Calibration, Card, FindingCard, Population
from hilum.datasets.manifest import Case
from hilum.datasets.splits import Split
from hilum.errors import UsageError
from hilum.modality import Modality
from hilum.screening.model import Model
from hilum.training.trainer import Fitted, Job, Trainer
from hilum.training.workspace import Workspace
from hilum.validation.calibration import calibrated
from hilum.validation.scoring import Sample, fewest_patients, score
from hilum.validation.statistics import Flags, Values

MIN_CALIBRATION_PATIENTS = 10
_ADULT_YEARS = 18


class Drafts:
    def __init__(self, modality: Modality, job: Job, workspace: Workspace, known: Collection[str]) -> None:
        """`known` are the patients whom the base trained on."""
        self._known = known
        self._modality = modality
        self._job = job
        self._workspace = workspace

    def model(self, split: Split) -> Model:
        """The split's model, from an earlier run's work where there is any."""
        job, folder = self._job, self._workspace.folder(split.name, "bundle")
        if not (folder / CARD_FILE).exists():
            fitted = self._trainer.fit(split, folder, self._workspace.folder(split.name, "checkpoints"))
            seal(folder, self._card(fitted, [job.cases[index] for index in split.train]))
            self._workspace.discard(split.name, "checkpoints")
        model = Model(self._modality, open_bundle(folder), draft=True)
        if job.findings and all(card.calibration == Calibration() for card in model.findings.values()):
            self._calibrate(model, split)
        return model

    def _calibrate(self, model: Model, split: Split) -> None:
        job = self._job
        # Recalibration trains no weights, so it may use the training cases too.
        chosen = split.validation + (split.train if job.recipe.task == "calibration" else ())
        rows = score(model, [job.cases[index] for index in chosen], job.progress, controls=False)
        unseen = [row for row in rows if row.case.patient not in self._known]
        for name, card in model.findings.items():
            sample = Sample.of(name, unseen)
            if sample.fewest_patients() < MIN_CALIBRATION_PATIENTS and len(unseen) < len(rows):
                job.progress.say(f"Too few patients are new to the base, so {name} is calibrated on known ones too.")
                sample = Sample.of(name, rows)
            model.findings[name] = _calibrated(card, sample.truth, sample.scores, sample.column("patient"))

    def _finding(self, column: int, classes: tuple[str, ...], fitted: Fitted) -> FindingCard:
        cases = [self._job.cases[index] for index in fitted.out_of_fold]
        truth, patients = np.array([case.label in classes for case in cases], bool), [case.patient for case in cases]
        scores = np.array([each[column] for each in fitted.out_of_fold.values()])
        return _calibrated(FindingCard(classes=classes), truth, scores, np.array(patients))

    @cached_property
    def _trainer(self) -> Trainer:
        if self._job.recipe.task == "calibration":
            assert self._job.base
            return _Copier(self._job.base)
        try:
            return self._modality.trainer(self._job)
        except ModuleNotFoundError as error:
            raise UsageError(
                "no_training_extra",
                f"Training needs {error.name}, which is not installed.",
                "Install Hilum with its `train` extra, or use the recipe `recalibrate`.",
            ) from error

    def _card(self, fitted: Fitted, train: Sequence[Case]) -> Card:
        job = self._job
        lender = fitted.borrowed_from.card if fitted.borrowed_from else Card(kind=self._modality.kind)
        keeps_weights = job.recipe.task == "calibration"
        classes = lender.classes if keeps_weights else tuple(sorted({case.label for case in job.cases}))
        return Card(
            kind=self._modality.kind,
            precision=lender.precision if keeps_weights else "int8" if job.recipe.int8 else "f32",
            classes=classes if job.findings else fitted.classes,
            findings={
                name: self._finding(column, job.findings[name], fitted) for column, name in enumerate(job.findings)
            }
            | dict(fitted.measured),
            preparation=fitted.preparation,
            recipe=lender.recipe if keeps_weights else job.recipe.model_dump(mode="json", exclude={"card"}),
            figures=fitted.figures,
            population=(None if keeps_weights else _population(train)) or (lender.population if job.inherits else None),
            limits=lender.limits if job.inherits else (),
            credits=lender.credits,
            terms=lender.terms,
        )


class _Copier:
    """Stands in for training where only the calibration is new."""

    def __init__(self, base: Bundle) -> None:
        self._base = base

    def fit(self, split: Split, folder: Path, checkpoints: Path) -> Fitted:
        for name in self._base.card.files.keys() - {SEEN_FILE}:
            shutil.copyfile(self._base.file(name), folder / name)
        return Fitted(self._base.card.preparation, borrowed_from=self._base)


def _calibrated(card: FindingCard, truth: Flags, scores: Values, patients: np.ndarray) -> FindingCard:
    card = calibrated(card, truth, scores)
    enough = fewest_patients(patients, truth) >= MIN_CALIBRATION_PATIENTS
    return card if enough else card.model_copy(update={"thresholds": None})


def _population(train: Sequence[Case]) -> Population | None:
    """Adults or children, if the ages show only one. Exact extremes would each be one patient's age."""
    ages = [case.age_years for case in train if case.age_years is not None]
    if len(ages) < 0.9 * len(train):
        return None
    if min(ages) >= _ADULT_YEARS:
        return Population(description="Adults", min_age_years=_ADULT_YEARS)
    return Population(description="Children", max_age_years=_ADULT_YEARS) if max(ages) < _ADULT_YEARS else None
