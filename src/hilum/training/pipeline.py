"""From usable cases to an audited bundle: fit each split, score its test, audit, and publish."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hilum.bundles.bundle import Bundle, publish, seal
from hilum.bundles.card import Audit, Card
from hilum.datasets.splits import FOLDS, Split, held_out, other_folds, without_site
from hilum.errors import UsageError
from hilum.modality import Modality
from hilum.results import Grade
from hilum.screening.model import Model
from hilum.training.drafts import MIN_CALIBRATION_PATIENTS, Drafts
from hilum.training.trainer import Job
from hilum.training.workspace import Workspace
from hilum.validation.audit import audit_finding, qualifying_sites
from hilum.validation.grading import MIN_PATIENTS
from hilum.validation.inspection import Dataset
from hilum.validation.record import Evaluation
from hilum.validation.scoring import Sample, Scored, fewest_patients, score
from hilum.validation.summary import summarise


@dataclass(frozen=True)
class Checks:
    """How a run is validated."""

    cross_validate: bool = False
    columns: Sequence[str] = ()
    """The user's own controls."""
    prevalence: float | None = None


class Run:
    def __init__(self, modality: Modality, job: Job, dataset: Dataset, out: Path, checks: Checks) -> None:
        self._modality = modality
        self._job = job
        self._dataset = dataset
        self._out = out
        self._checks = checks
        self._workspace = Workspace(out, job, dataset)
        self._inherited = job.base.seen() if job.base and job.inherits else frozenset()
        self._known = dataset.patients_of(self._inherited)
        self._drafts = Drafts(modality, job, self._workspace, self._known)

    def finish(self, write_report: Callable[[Evaluation], None]) -> tuple[Bundle, Evaluation]:
        """The published bundle is the model of the held-out split, so its test patients stay unseen."""
        job, final = self._job, held_out(self._job.cases)
        self._check_size(final)
        model, rows = self._tested(final, "the held-out split")
        method = "held-out patients"
        if self._checks.cross_validate:
            for number, split in enumerate(other_folds(job.cases), 2):
                rows += self._tested(split, f"fold {number} of {FOLDS}")[1]
            method = f"{FOLDS}-fold cross-validation"
        elsewhere = self._leave_sites_out(rows) if self._checks.cross_validate else {}

        names = job.progress.track("Auditing", model.findings, len(model.findings))
        audits = {name: self._audits(name, rows, elsewhere, method) for name in names}
        for name, each in audits.items():
            if each[0].grade.calls and model.findings[name].thresholds is None:
                lack = f"its thresholds need {MIN_CALIBRATION_PATIENTS} validation patients on each side"
                each[0] = each[0].regraded(Grade.UNPROVEN, f"It passed the audit, but {lack}.")
        trained_on = sum(case.patient in self._known for case in job.cases)
        evaluation = summarise(
            model,
            rows,
            audits,
            method=method,
            data=self._dataset.inspection,
            trained_on=trained_on,
            prevalence=self._checks.prevalence,
        )
        evaluation = evaluation.model_copy(update={"figures": model.bundle.card.figures + evaluation.figures})

        sealed = self._workspace.folder("sealed")
        shutil.copytree(model.bundle.folder, sealed, dirs_exist_ok=True)
        seen = self._inherited | {self._dataset.hashes[index] for index in final.train + final.validation}
        bundle = seal(sealed, self._card(model, evaluation), seen)
        evaluation = evaluation.model_copy(update={"model": Model(self._modality, bundle, draft=True).stamp})
        # Until the bundle is in place, a failure leaves a run that can be resumed.
        write_report(evaluation)
        bundle = publish(bundle, self._out)
        self._workspace.discard()
        return bundle, evaluation

    def _check_size(self, split: Split) -> None:
        job = self._job
        if len(split.train) < 2 or not split.validation:
            count = len({case.patient for case in job.cases})
            problem = f"The {count} patients are too few for both training and validation."
            raise UsageError("too_few_cases", problem, "Add patients.")
        tested = job.cases if self._checks.cross_validate else [job.cases[index] for index in split.test]
        unseen = [case for case in tested if case.patient not in self._known]
        for name, classes in job.findings.items():
            truth = np.array([case.label in classes for case in unseen], bool)
            if (fewest := fewest_patients(np.array([case.patient for case in unseen]), truth)) < MIN_PATIENTS:
                job.progress.say(
                    f"Finding {name} will make no calls: the test has {fewest} unseen patients on one side, and the "
                    f"audit needs {MIN_PATIENTS}. Add patients, cross-validate, or later run `hilum evaluate --record`."
                )

    def _tested(self, split: Split, title: str) -> tuple[Model, list[Scored]]:
        job = self._job
        job.progress.say(
            f"Fitting {title}: {len(split.train):,} to train on, {len(split.validation):,} to validate, "
            f"{len(split.test):,} to test."
        )
        model = self._drafts.model(split)
        cases = [job.cases[index] for index in split.test if job.cases[index].patient not in self._known]
        if job.recipe.task != "segmentation":  # the outlines are a borrowed graph's, which may know these cases
            cases = [replace(case, masks={k: v for k, v in case.masks.items() if k != "lung"}) for case in cases]
        return model, score(model, cases, job.progress, controls=bool(job.findings))

    def _leave_sites_out(self, rows: Sequence[Scored]) -> dict[str, list[Scored]]:
        """Only a site with both sides of a finding can test it, and the other sites must be able to teach it."""
        cases = self._job.cases
        sites = sorted({site for name in self._job.findings for site in qualifying_sites(Sample.of(name, rows))})
        # A site with patients whom the base trained on cannot be left out any more.
        familiar = {case.site for case in cases if case.patient in self._known}
        splits = {site: without_site(cases, site) for site in sites if site not in familiar}
        return {
            site: self._tested(split, f"without the site '{site}'")[1]
            for site, split in splits.items()
            if split.validation and len({cases[index].label for index in split.train}) > 1
        }

    def _audits(self, name: str, rows: list[Scored], elsewhere: dict[str, list[Scored]], method: str) -> list[Audit]:
        """The audit that sets the grade, then the others."""

        def run(scored: Sequence[Scored], method: str, earns: Grade) -> Audit:
            return audit_finding(name, scored, method=method, earns=earns, columns=self._checks.columns)

        internal = run(rows, method, Grade.INTERNAL)
        fair = {site: each for site, each in elsewhere.items() if site in internal.sites}
        if not fair:
            return [internal]
        external = run([row for each in fair.values() for row in each], "sites left out of training", Grade.EXTERNAL)
        by_site = [run(each, f"'{site}' left out of training", Grade.EXTERNAL) for site, each in fair.items()]
        both_pass = internal.grade == Grade.INTERNAL and external.grade == Grade.EXTERNAL
        return [
            *((external, internal) if both_pass else (internal, external)),
            *(by_site if len(fair) > 1 else ()),
        ]

    def _card(self, model: Model, evaluation: Evaluation) -> Card:
        draft, about = model.bundle.card, self._job.recipe.card
        return draft.model_copy(
            update=dict(about)
            | {
                "name": about.name or self._out.resolve().name,
                "population": about.population or draft.population,
                "limits": about.limits + draft.limits,
                "credits": tuple(dict.fromkeys(about.credits + draft.credits)),
                "terms": " ".join(dict.fromkeys(filter(None, (about.terms, draft.terms)))),
                "findings": {
                    name: card.graded(evaluation.findings[name].audits) for name, card in model.findings.items()
                },
                "figures": evaluation.figures,
            }
        )
