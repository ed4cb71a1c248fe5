"""The audit: does a finding's score know more than the site and the controls do?"""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from hilum.bundles.card import Audit
from hilum.datasets.findings import wider_finding
from hilum.results import Grade
from hilum.validation.controls import control_scores, controls_of, stacked_score
from hilum.validation.grading import MIN_PATIENTS, verdict
from hilum.validation.scoring import Sample, Scored
from hilum.validation.segmentation import audit_rule
from hilum.validation.statistics import Values, auc, estimate, point

_CASES_PER_MATCH = 8
_MAX_MATCHES = 100


def audit_finding(name: str, rows: Sequence[Scored], *, method: str, earns: Grade, columns: Sequence[str]) -> Audit:
    """A narrow finding must also pass within its wider one: telling COVID-19 from health shows only pneumonia."""
    if rows and (rule := rows[0].model.findings[name].rule):
        return audit_rule(rule, rows, method)
    whole = audit(Sample.of(name, rows), method=method, earns=earns, columns=columns)
    if not whole.grade.calls:
        return whole
    wider = wider_finding(name, {each: card.classes for each, card in rows[0].model.findings.items()})
    if wider is None:
        return whole
    around = Sample.of(wider, rows)
    within = audit(Sample.of(name, around.where(around.truth).rows), method=method, earns=earns, columns=columns)
    if within.grade in (earns, whole.grade):
        return whole
    return whole.regraded(within.grade, f"It must also be told from other {wider}. {within.reason}")


def audit(sample: Sample, *, method: str, earns: Grade, columns: Sequence[str] = ()) -> Audit:
    """Grade one finding on unseen patients. A pass is graded `earns`; `columns` are the user's own controls."""
    sites = qualifying_sites(sample)
    judged = sample.where(np.isin(sample.column("site"), sites)) if sites else sample
    groups = judged.column("site") if sites else np.zeros(len(judged.rows), int)
    patients, model = judged.column("patient"), judged.log_odds
    own = estimate(auc(judged.truth, model, groups), patients)
    if own is None:
        reason = "The unseen patients do not include both sides of this finding."
        return Audit(method=method, grade=Grade.UNPROVEN, reason=reason)

    def auc_of(scores: Values) -> float:
        return point(auc(judged.truth, scores, groups), len(scores)) or 0.0

    controls = controls_of(judged, columns)
    with threadpool_limits(1):  # the fits are many and tiny
        singles = {
            name: max(control_scores(matrix, judged, groups), key=auc_of) for name, matrix in controls.features.items()
        }
        every = list(singles.values()) or [np.zeros(len(model))]
        strongest = max([stacked_score(every, judged, groups), *every], key=auc_of)
        together = stacked_score([*every, model], judged, groups)
    control_aucs = {name: auc_of(scores) for name, scores in singles.items()}
    added = max(auc_of(together), own.value) - auc_of(strongest)
    matched = estimate(auc(judged.truth, model, _matches(strongest, groups)), patients)

    measured = Audit(
        method=method,
        grade=earns,
        reason="",
        sites=sites,
        cases=len(judged.rows),
        auc=own,
        matched_auc=matched,
        controls_auc=auc_of(strongest),
        added_auc=added,
        control_aucs=control_aucs,
        controls_not_possible=controls.not_possible,
    )
    parts = {site: judged.where(groups == site) for site in sites}
    by_site = {site: estimate(auc(x.truth, x.probabilities), x.column("patient")) for site, x in parts.items()}
    pooled = point(auc(sample.truth, sample.probabilities), len(sample.truth)) or 0.0
    return measured.regraded(*verdict(measured, pooled, by_site))


def qualifying_sites(sample: Sample) -> tuple[str, ...]:
    sites = sample.column("site")
    return tuple(
        site for site in np.unique(sites).tolist() if sample.where(sites == site).fewest_patients() >= MIN_PATIENTS
    )


def _matches(control: Values, groups: np.ndarray) -> np.ndarray:
    """Strata of cases from one site with much the same control score."""
    strata = np.zeros(len(control), int)
    for number, group in enumerate(np.unique(groups)):
        scores = control[groups == group]
        count = int(np.clip(len(scores) // _CASES_PER_MATCH, 1, _MAX_MATCHES))
        edges = np.quantile(scores, np.linspace(0, 1, count + 1)[1:-1])
        strata[groups == group] = number * _MAX_MATCHES + np.searchsorted(edges, scores)
    return strata
