"""Read, route and score a stream of inputs."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from hilum.errors import OtherKind, Refusal
from hilum.modality import Assessment
from hilum.parallel import map_batches
from hilum.readers import Content, Input
from hilum.results import Reason, Result
from hilum.screening.model import Model


class Screened(NamedTuple):
    """A result, with what validation and triage need beyond it."""

    result: Result
    model: Model | None = None
    content: Content | None = None
    assessment: Assessment | None = None


def content_hash(content: Content) -> str:
    """Names an input by what it shows, so a renamed or re-tagged copy has the same hash."""
    return hashlib.sha256(content.fingerprint).hexdigest()[:16]


class Screener:
    """Scores each input with the first of `models` that recognises it, or with the one `forced`.

    A model that takes an input for another kind passes it on to the next.
    """

    def __init__(self, models: Sequence[Model], *, forced: bool = False) -> None:
        self.models = models
        self._forced = models[0] if forced else None

    @property
    def columns(self) -> frozenset[str]:
        """The values that its models read from tables."""
        return frozenset(name for model in self.models for name in model.bundle.card.columns)

    def screen(self, inputs: Iterable[Input], *, controls: bool = False, explained: bool = True) -> Iterator[Screened]:
        """One outcome for each input, in order. A bad one is refused and never stops the rest."""
        work = partial(self._screen_batch, controls=controls, explained=explained)
        return map_batches(work, inputs, attrgetter("batch"))

    def _screen_batch(self, inputs: list[Input], controls: bool, explained: bool) -> list[Screened]:
        done: dict[int, Screened] = {}
        pending: dict[int, Content] = {}
        for index, each in enumerate(inputs):
            try:
                pending[index] = each.read()
            except Refusal as refusal:
                done[index] = _refused(each, self._forced, refusal, None)
        for model in self.models:
            recognises = model.modality.recognises
            taken = {index: each for index, each in pending.items() if self._forced or recognises(each)}
            outcomes = model.assess(list(taken.values()), controls=controls) if taken else []
            scored: dict[int, Assessment] = {}
            for index, outcome in zip(taken, outcomes, strict=True):
                if isinstance(outcome, Refusal):
                    done[index] = _refused(inputs[index], model, outcome, taken[index])
                else:
                    scored[index] = outcome
                if not isinstance(outcome, OtherKind):
                    del pending[index]
            results = model.results([inputs[index] for index in scored], list(scored.values()), explained=explained)
            for (index, assessment), result in zip(scored.items(), results, strict=True):
                done[index] = Screened(result, model, taken[index], assessment)
        for index in pending.keys() - done.keys():
            cause = f"This is {pending[index].description}, and there is no model for that."
            unknown = Refusal("wrong_modality", cause, "Send a frontal chest X-ray or a chest CT.")
            done[index] = _refused(inputs[index], None, unknown, pending[index])
        return [done[index] for index in range(len(inputs))]


def _refused(given: Input, model: Model | None, refusal: Refusal, content: Content | None) -> Screened:
    kind, reason = model.modality.kind if model else None, Reason(refusal.code, str(refusal))
    result = Result(given.name, kind, reason=reason, series=given.series, row=given.row, patient=given.patient)
    return Screened(result, model, content)
