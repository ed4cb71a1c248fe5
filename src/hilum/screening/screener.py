"""Read, route and score a stream of inputs."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hilum.errors import OtherKind, Refusal
from hilum.modality import Assessment
from hilum.parallel import map_batches
from hilum.readers import Content, Input
from hilum.results import Reason, Result
from hilum.screening.model import Model


@dataclass(frozen=True)
class Screened:
    """A result, with what validation needs beyond it."""

    result: Result
    content: Content | None = None
    assessment: Assessment | None = None


def content_hash(content: Content) -> str:
    """Names an input by what it shows, so a renamed or re-tagged copy has the same hash."""
    return hashlib.sha256(content.pixels).hexdigest()[:16]


class Screener:
    """Scores each input with the first of `models` that recognises it, or with the one `forced`.

    A model that takes an input for another kind passes it on to the next.
    """

    def __init__(self, models: Sequence[Model], *, forced: bool = False) -> None:
        self._models = models
        self._forced = models[0] if forced else None

    def screen(self, inputs: Iterable[Input], *, controls: bool = False) -> Iterator[Screened]:
        """One outcome for each input, in order. A bad one is refused and never stops the rest."""
        return map_batches(partial(self._screen_batch, controls=controls), inputs, alone=lambda each: each.large)

    def _screen_batch(self, inputs: list[Input], controls: bool) -> list[Screened]:
        done: dict[int, Screened] = {}
        pending: dict[int, Content] = {}
        for index, each in enumerate(inputs):
            try:
                pending[index] = each.read()
            except Refusal as refusal:
                done[index] = _refused(each, self._forced, refusal)
        for model in self._models:
            taken = {index: each for index, each in pending.items() if self._forced or model.modality.recognises(each)}
            outcomes = model.assess(list(taken.values()), controls=controls) if taken else []
            for (index, content), outcome in zip(taken.items(), outcomes, strict=True):
                if isinstance(outcome, Refusal):
                    done[index] = _refused(inputs[index], model, outcome)
                else:
                    result = replace(model.result(inputs[index].name, outcome), series=inputs[index].series)
                    done[index] = Screened(result, content, outcome)
                if not isinstance(outcome, OtherKind):
                    del pending[index]
        for index in pending.keys() - done.keys():
            cause = f"This is {pending[index].technique}, and there is no model for that."
            unknown = Refusal("wrong_modality", cause, "Send a frontal chest X-ray or a chest CT.")
            done[index] = _refused(inputs[index], None, unknown)
        return [done[index] for index in range(len(inputs))]


def _refused(given: Input, model: Model | None, refusal: Refusal) -> Screened:
    kind, reason = model.modality.kind if model else None, Reason(refusal.code, str(refusal))
    return Screened(Result(given.name, kind, reason=reason, series=given.series))
