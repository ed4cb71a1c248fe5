"""The audit: does a finding's score know more than the site and the controls do?"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit
from threadpoolctl import threadpool_limits

from hilum.bundles.card import Audit, Estimate
from hilum.results import Grade
from hilum.validation.controls import control_score, controls_of, stacked_score
from hilum.validation.scoring import Sample
from hilum.validation.statistics import Values, auc, estimate, point

MIN_PATIENTS = 30
MIN_LOWER_AUC = 0.6
MIN_ADDED_AUC = 0.02
# The AUC from which the site alone is said to give the label away.
_FOLLOWS_SITE_AUC = 0.75
# How much higher an AUC must be across sites than within them, for the sites to get the credit.
_SITE_GAIN_AUC = 0.1
_CASES_PER_MATCH = 12
_MAX_MATCHES = 40


def audit(sample: Sample, *, method: str, earns: Grade, columns: Sequence[str] = ()) -> Audit:
    """Grade one finding on unseen patients. A pass is graded `earns`; `columns` are the user's own controls."""
    sites = qualifying_sites(sample)
    judged = sample.where(np.isin(sample.column("site"), sites)) if sites else sample
    groups = judged.column("site") if sites else np.zeros(len(judged.rows), int)
    patients, model = judged.column("patient"), logit(np.clip(judged.probabilities, 1e-7, 1 - 1e-7))
    own = estimate(auc(judged.truth, model, groups), patients)
    if own is None:
        reason = "The unseen patients do not include both sides of this finding."
        return Audit(method=method, grade=Grade.UNPROVEN, reason=reason)

    def auc_of(scores: Values) -> float:
        return point(auc(judged.truth, scores, groups), len(scores)) or 0.0

    controls = controls_of(judged, columns)
    with threadpool_limits(1):  # the fits are many and tiny
        singles = {name: control_score(matrix, judged, groups) for name, matrix in controls.features.items()}
        every = list(singles.values()) or [np.zeros(len(model))]
        strongest = max([stacked_score(every, judged, groups), *every], key=auc_of)
        together = stacked_score([*every, model], judged, groups)
    control_aucs = {name: auc_of(scores) for name, scores in singles.items()}
    added = max(auc_of(together), own.value) - auc_of(strongest)
    matched = estimate(auc(judged.truth, model, _matches(strongest, groups)), patients)

    if not sites:
        grade, reason = _without_a_fair_site(control_aucs)
    elif _clears(matched) and added >= MIN_ADDED_AUC:
        grade, reason = earns, f"It separates the classes beyond what the controls do, in {method}."
    elif not _clears(own) and (pooled := _pooled_auc(sample)) > max(own.value + _SITE_GAIN_AUC, MIN_LOWER_AUC):
        grade = Grade.CONFOUNDED
        reason = f"Its AUC of {pooled:.2f} comes from telling sites apart; within a site it is {own}."
    elif not _clears(own):
        grade, reason = Grade.UNPROVEN, f"It has not shown a signal within a site (AUC {own})."
    elif auc_of(strongest) < MIN_LOWER_AUC:
        grade, reason = Grade.UNPROVEN, "There are too few patients to show a signal beyond the controls."
    else:
        name = max(control_aucs, key=control_aucs.__getitem__)
        grade = Grade.CONFOUNDED
        reason = (
            f"It adds too little to the controls: '{name}' alone reaches AUC {control_aucs[name]:.2f}, "
            f"against its {own.value:.2f}."
        )
    return Audit(
        method=method,
        grade=grade,
        reason=reason,
        sites=sites,
        cases=len(judged.rows),
        auc=own,
        matched_auc=matched,
        controls_auc=auc_of(strongest),
        added_auc=added,
        control_aucs=control_aucs,
        controls_not_possible=controls.not_possible,
    )


def qualifying_sites(sample: Sample) -> tuple[str, ...]:
    sites = sample.column("site")
    return tuple(
        site for site in np.unique(sites).tolist() if sample.where(sites == site).fewest_patients() >= MIN_PATIENTS
    )


def _without_a_fair_site(control_aucs: dict[str, float]) -> tuple[Grade, str]:
    lack = f"No site has {MIN_PATIENTS} unseen patients on each side"
    by_origin = max(control_aucs.get(name, 0.5) for name in ("site", "source"))
    if by_origin >= _FOLLOWS_SITE_AUC:
        return Grade.CONFOUNDED, f"{lack}, and the origin alone gives the label away (AUC {by_origin:.2f})."
    return Grade.UNPROVEN, f"{lack}."


def _pooled_auc(sample: Sample) -> float:
    return point(auc(sample.truth, sample.probabilities), len(sample.truth)) or 0.0


def _clears(measured: Estimate | None) -> bool:
    return measured is not None and measured.low is not None and measured.low > MIN_LOWER_AUC


def _matches(control: Values, groups: np.ndarray) -> np.ndarray:
    """Strata of cases from one site with much the same control score."""
    strata = np.zeros(len(control), int)
    for number, group in enumerate(np.unique(groups)):
        scores = control[groups == group]
        count = int(np.clip(len(scores) // _CASES_PER_MATCH, 1, _MAX_MATCHES))
        edges = np.quantile(scores, np.linspace(0, 1, count + 1)[1:-1])
        strata[groups == group] = number * _MAX_MATCHES + np.searchsorted(edges, scores)
    return strata
