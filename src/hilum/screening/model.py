"""A bundle as this site uses it."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hilum.bundles.bundle import Bundle
from hilum.bundles.site import SiteRecord, load_record
from hilum.errors import Refusal
from hilum.modality import Assessment, Modality, Scorer
from hilum.readers import Content
from hilum.results import ModelStamp, Reason, Result
from hilum.screening.calls import judge

UNFAMILIAR = Reason(
    "unfamiliar", "This input is unlike those that the model was trained on. Give its scores less weight."
)


class Model:
    """A bundle with the site's own validation applied. Its graphs are compiled on first use.

    A `draft` is a bundle that is still being made: it has no site record, and leaves nothing in the cache.
    """

    def __init__(self, modality: Modality, bundle: Bundle, *, draft: bool = False) -> None:
        self.modality = modality
        self.bundle = bundle
        self.site = SiteRecord() if draft else load_record(bundle)
        self.findings = {name: self.site.findings.get(name, card) for name, card in bundle.card.findings.items()}
        self.stamp = ModelStamp(bundle.card.name, bundle.card.version, bundle.digest[:16], bundle.card.precision)
        self._draft = draft
        self._scorer: Scorer | None = None
        self._loading = threading.Lock()

    def scorer(self) -> Scorer:
        with self._loading:
            if self._scorer is None:
                modality, bundle = self.modality, self.bundle
                self._scorer = modality.scorer(bundle, cached=False) if self._draft else _loaded(modality, bundle)
            return self._scorer

    def assess(self, contents: Sequence[Content], *, controls: bool) -> list[Assessment | Refusal]:
        outcomes = self.scorer().assess(contents, controls=controls)
        return [self._checked(content, outcome) for content, outcome in zip(contents, outcomes, strict=True)]

    def result(self, name: str, assessment: Assessment) -> Result:
        return Result(
            input=name,
            kind=self.modality.kind,
            findings=judge(
                assessment.scores, assessment.spreads, self.findings, self.site.prevalences, assessment.withheld
            ),
            measurements=assessment.measurements,
            warnings=assessment.warnings + (UNFAMILIAR,) * assessment.unfamiliar,
            model=self.stamp,
            explanation=assessment.explanation,
        )

    def _checked(self, content: Content, outcome: Assessment | Refusal) -> Assessment | Refusal:
        if isinstance(outcome, Refusal):
            return outcome
        if not np.isfinite(outcome.scores).all():
            return Refusal("model_failed", "The model gave no usable score.", "Have a clinician read it.")
        population, age = self.bundle.card.population, content.age_years
        if population and age is not None:
            youngest, oldest = population.min_age_years or 0, population.max_age_years or np.inf
            if not youngest <= age <= oldest:
                ages = f"{youngest:g} years and over" if oldest == np.inf else f"{youngest:g} to {oldest:g} years"
                return Refusal(
                    "outside_population",
                    f"The patient's age is outside this model's range ({ages}).",
                    "Have a clinician read it, or use a model made for this age.",
                )
        return outcome


@lru_cache(maxsize=4)
def _loaded(modality: Modality, bundle: Bundle) -> Scorer:
    """Kept, so that a program which screens one input at a time loads its model once."""
    return modality.scorer(bundle)
