"""A bundle as this site uses it."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from hilum.bundles.bundle import Bundle
from hilum.bundles.card import Population
from hilum.bundles.site import SiteRecord, load_record
from hilum.errors import Refusal
from hilum.modality import Assessment, Modality, Scorer
from hilum.readers import Content, Input
from hilum.results import ModelStamp, Reason, Result
from hilum.screening.calls import even_score, judge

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
        population = bundle.card.population or Population()
        self._ages_years = (population.min_age_years or 0, population.max_age_years or math.inf)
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

    def results(self, inputs: Sequence[Input], assessments: Sequence[Assessment], *, explained: bool) -> list[Result]:
        scores, spreads = [each.scores for each in assessments], [each.spreads for each in assessments]
        withheld = [each.withheld for each in assessments]
        findings = judge(scores, spreads, withheld, self.findings, self.site.prevalences)
        return [
            Result(
                given.name,
                self.modality.kind,
                found,
                seen.measurements,
                (*seen.warnings, UNFAMILIAR) if seen.unfamiliar else seen.warnings,
                self.stamp,
                series=given.series,
                row=given.row,
                patient=given.patient,
                explanation=seen.explanation if explained else None,
            )
            for given, seen, found in zip(inputs, assessments, findings, strict=True)
        ]

    def contrasted(self, result: Result) -> Result:
        """With a contrast for each finding, where its kind has any."""
        assert result.explanation
        contrasts = {
            name: result.explanation.contrast(name, even_score(card.calibration, self.site.prevalences.get(name)))
            for name, card in self.findings.items()
        }
        return replace(result, contrasts={name: each for name, each in contrasts.items() if each} or None)

    def _checked(self, content: Content, outcome: Assessment | Refusal) -> Assessment | Refusal:
        if isinstance(outcome, Refusal):
            return outcome
        if not math.isfinite(sum(outcome.scores)):
            return Refusal("model_failed", "The model gave no usable score.", "Have a clinician read it.")
        (youngest, oldest), age = self._ages_years, content.age_years
        if age is None or youngest <= age <= oldest:
            return outcome
        ages = f"{youngest:g} years and over" if oldest == math.inf else f"{youngest:g} to {oldest:g} years"
        return Refusal(
            "outside_population",
            f"The patient's age is outside this model's range ({ages}).",
            "Have a clinician read it, or use a model made for this age.",
        )


@lru_cache(maxsize=8)
def _loaded(modality: Modality, bundle: Bundle) -> Scorer:
    """Kept, so that a program which screens one input at a time loads its model once."""
    return modality.scorer(bundle)
