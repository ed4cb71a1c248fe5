"""A patient's results as one row for a fusion model."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product

from hilum.errors import UsageError
from hilum.readers import Input, LabPanel
from hilum.readers.labs.panel import panel_of
from hilum.readers.tables import column_name
from hilum.results import Result
from hilum.screening.calls import probability
from hilum.screening.model import Model
from hilum.screening.screener import Screened, Screener
from hilum.triaging.rules import BEDSIDE, JOINED, SOUNDS


def probabilities(screened: Iterable[Screened]) -> dict[str, float]:
    """By kind and finding, the highest. They follow the card, so that a site's own prevalence does not move them."""
    found: dict[str, float] = {}
    for _, model, _, assessment in screened:
        if model and assessment:
            for (name, card), score in zip(model.bundle.card.findings.items(), assessment.scores, strict=True):
                column = column_name(f"{model.modality.kind} {name}")
                found[column] = max(found.get(column, 0), probability(score, card.calibration))
    return found


def check_lenders(fusion: Model, digests: Mapping[str, str]) -> None:
    """What it learnt of one model's scores does not hold for another's."""
    for kind, digest in fusion.bundle.card.preparation.get("models", {}).items():
        if digests.get(kind, digest) != digest:
            cause = f"The fusion model learnt from another {kind} model (digest {digest[:16]})."
            raise UsageError("wrong_model", cause, "Name that one too, or train the fusion again.")


def joined(fusion: Model, screened: Sequence[Screened], numbers: Mapping[str, float]) -> Result | None:
    """The most alarming result with or without each sound, since a sound must never lower the level."""
    scored = [each for each in screened if each.model and each.assessment]
    check_lenders(fusion, {each.model.modality.kind: each.model.bundle.digest for each in scored if each.model})
    others = [each for each in scored if each.result.kind not in SOUNDS]
    choices = product(*([(), *((each,) for each in scored if each.result.kind == kind)] for kind in sorted(SOUNDS)))
    panels = [panel_of({**numbers, **probabilities([*others, *sum(sounds, ())])}) for sounds in choices]
    title = JOINED if fusion.modality.joins else BEDSIDE
    inputs = [Input(title, partial(LabPanel, panel.panels, 0)) for panel in panels]
    results = [each.result for each in Screener([fusion], forced=True).screen(inputs) if each.assessment]

    def alarm(result: Result) -> tuple[bool, float]:
        return max((each.call == "positive", each.probability) for each in result.findings.values())

    return max(results, key=alarm, default=None)
