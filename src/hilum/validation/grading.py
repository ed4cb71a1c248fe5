"""From what the audit measured to a grade, with its reason."""

from collections.abc import Mapping

from hilum.bundles.card import Audit, Estimate
from hilum.modality import OWN_SCORE
from hilum.results import Grade

MIN_PATIENTS = 30
MIN_LOWER_AUC = 0.6
MIN_ADDED_AUC = 0.02
# The AUC from which the site alone is said to give the label away.
_FOLLOWS_SITE_AUC = 0.75
# How much higher an AUC must be across sites than within them, for the sites to get the credit.
_SITE_GAIN_AUC = 0.1
# The share of its AUC above chance that a model may keep on inputs without what should matter. Blanking
# blurs a shortcut a little, and the model would otherwise get the credit for seeing it more sharply.
_MAX_KEPT_SHARE = 0.85


def verdict(measured: Audit, pooled_auc: float, by_site: Mapping[str, Estimate | None]) -> tuple[Grade, str]:
    """`measured.grade` is what a pass would earn. `by_site` has the AUC in each of the audit's sites."""
    own, matched, controls, added = measured.auc, measured.matched_auc, measured.controls_auc, measured.added_auc
    assert own and controls is not None and added is not None
    if not measured.sites:
        lack = f"No site has {MIN_PATIENTS} unseen patients on each side"
        by_origin = max(measured.control_aucs.get(name, 0.5) for name in ("site", "source"))
        if by_origin >= _FOLLOWS_SITE_AUC:
            return Grade.CONFOUNDED, f"{lack}, and the origin alone gives the label away (AUC {by_origin:.2f})."
        return Grade.UNPROVEN, f"{lack}."

    if _clears(matched, MIN_LOWER_AUC) and added >= MIN_ADDED_AUC:
        blanked = measured.control_aucs.get(OWN_SCORE, 0.5)
        if blanked - 0.5 > _MAX_KEPT_SHARE * (own.value - 0.5):
            return Grade.CONFOUNDED, f"Its {OWN_SCORE} reaches AUC {blanked:.2f}, nearly all of its {own.value:.2f}."
        passes = f"It separates the classes beyond what the controls do, in {measured.method}"
        if idle := [site for site, value in by_site.items() if not _clears(value, 0.5)]:
            return Grade.INTERNAL, f"{passes}, but has shown no signal at '{idle[0]}'."
        return measured.grade, f"{passes}."

    if not _clears(own, MIN_LOWER_AUC):
        if pooled_auc > max(own.value + _SITE_GAIN_AUC, MIN_LOWER_AUC):
            return Grade.CONFOUNDED, f"Its AUC of {pooled_auc:.2f} comes from the sites; within one it is {own}."
        return Grade.UNPROVEN, f"It has not shown a signal within a site (AUC {own})."
    if controls < MIN_LOWER_AUC:
        return Grade.UNPROVEN, "There are too few patients to show a signal beyond the controls."
    name = max(measured.control_aucs, key=measured.control_aucs.__getitem__)
    rival = f"The control '{name}' alone reaches AUC {measured.control_aucs[name]:.2f}, against its {own.value:.2f}"
    if added < MIN_ADDED_AUC:
        return Grade.CONFOUNDED, f"{rival}, and it adds too little to the controls."
    return Grade.CONFOUNDED, f"{rival}, and it has not shown a signal among patients matched on the controls."


def _clears(measured: Estimate | None, floor: float) -> bool:
    return measured is not None and measured.low is not None and measured.low > floor
