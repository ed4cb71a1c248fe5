"""Evaluate a finished bundle on a site's own cases, and record that as the site's validation."""

import datetime
from collections.abc import Mapping, Sequence

from hilum.bundles.card import Audit
from hilum.bundles.site import save_record
from hilum.datasets.findings import describe_sides
from hilum.datasets.manifest import UNLABELLED
from hilum.errors import UsageError
from hilum.progress import Progress
from hilum.results import Grade
from hilum.screening.model import Model
from hilum.validation.audit import audit_finding
from hilum.validation.calibration import calibrated
from hilum.validation.grading import MIN_PATIENTS
from hilum.validation.inspection import Dataset
from hilum.validation.record import Evaluation
from hilum.validation.scoring import Sample, Scored, score
from hilum.validation.summary import summarise


def evaluate_model(
    model: Model,
    dataset: Dataset,
    *,
    columns: Sequence[str],
    prevalence: float | None,
    record: bool,
    progress: Progress,
) -> Evaluation:
    known = dataset.patients_of(model.bundle.seen())
    unseen = [case for case in dataset.cases if case.patient not in known]
    if not unseen:
        raise UsageError("nothing_unseen", "The bundle trained on every patient of the manifest.", "List others.")
    trained_on = len(dataset.cases) - len(unseen)
    if trained_on:
        progress.say(f"Inputs of patients whom the bundle trained on, left out: {trained_on:,}.")
    labels = {case.label for case in unseen} - {UNLABELLED}
    findings = {name: card.classes for name, card in model.findings.items()}
    for line in describe_sides(findings, model.bundle.card.classes, labels) if labels else ():
        progress.say(line)
    rows = score(model, unseen, progress, controls=True)

    # Cases listed beside the bundle's own training inputs come from its training sites.
    method = "unseen patients of its training sites" if trained_on else "this site's own validation"
    earns = Grade.INTERNAL if trained_on else Grade.EXTERNAL
    audits = {
        name: audit_finding(name, rows, method=method, earns=earns, columns=columns)
        for name in progress.track("Auditing", model.findings, len(model.findings))
    }
    for name, card in model.findings.items():
        if card.rule and not audits[name].cases:
            audits[name] = audits[name].regraded(card.grade, f"Too few masks here to grade it anew. {card.reason}")
    evaluation = summarise(
        model,
        rows,
        {name: [each] for name, each in audits.items()},
        method=method,
        data=dataset.inspection,
        trained_on=trained_on,
        prevalence=prevalence,
    )
    recorded = record and _record(model, rows, audits, progress)
    return evaluation.model_copy(update={"recorded": recorded})


def _record(model: Model, rows: Sequence[Scored], audits: Mapping[str, Audit], progress: Progress) -> bool:
    """A finding with too few patients keeps what it had: a small sample neither grants nor withdraws calls."""
    findings = {}
    for name, verdict in audits.items():
        card = model.findings[name]
        if card.rule and verdict.cases:
            findings[name] = card.graded([verdict])
        elif card.rule:
            progress.say(f"Not recorded for {name}: too few unseen patients have masks.")
        elif not verdict.sites:
            progress.say(f"Not recorded for {name}: no site has {MIN_PATIENTS} unseen patients on each side.")
        else:
            sample = Sample.of(name, rows)
            findings[name] = calibrated(card, sample.truth, sample.scores).graded([verdict])
    if findings:
        changes = {
            "validated_on": datetime.date.today().isoformat(),
            "findings": model.site.findings | findings,
        }
        save_record(model.bundle, model.site.model_copy(update=changes))
    return bool(findings)
