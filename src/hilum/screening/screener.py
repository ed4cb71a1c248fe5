"""Read, route and score a stream of files."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from hilum.errors import Refusal
from hilum.modality import Assessment
from hilum.readers import Content, Source, read
from hilum.results import Reason, Result
from hilum.screening.model import Model
from hilum.screening.parallel import map_batches


@dataclass(frozen=True)
class Screened:
    """A result, with what validation needs beyond it."""

    result: Result
    content: Content | None = None
    assessment: Assessment | None = None


def content_hash(content: Content) -> str:
    """Names an input by what it shows, so a renamed or re-tagged copy has the same hash."""
    return hashlib.sha256(content.image.tobytes()).hexdigest()[:16]


class Screener:
    """Scores each input with the first of `models` that recognises it, or with the one `forced`."""

    def __init__(self, models: Sequence[Model], *, forced: bool = False) -> None:
        self._models = models
        self._forced = models[0] if forced else None

    def screen(self, sources: Iterable[Source], *, controls: bool = False) -> Iterator[Screened]:
        """One outcome for each source, in order. A bad input is refused and never stops the rest."""
        return map_batches(partial(self._screen_batch, controls=controls), sources)

    def _screen_batch(self, sources: list[Source], controls: bool) -> list[Screened]:
        done: dict[int, Screened] = {}
        routed: dict[Model, dict[int, Content]] = {}
        for index, source in enumerate(sources):
            try:
                content = read(source.load())
                routed.setdefault(self._model_for(content), {})[index] = content
            except Refusal as refusal:
                done[index] = Screened(_refused(source, self._forced, refusal))
        for model, contents in routed.items():
            outcomes = model.assess(list(contents.values()), controls=controls)
            for (index, content), outcome in zip(contents.items(), outcomes, strict=True):
                if isinstance(outcome, Refusal):
                    done[index] = Screened(_refused(sources[index], model, outcome), content)
                else:
                    done[index] = Screened(model.result(sources[index].name, outcome), content, outcome)
        return [done[index] for index in range(len(sources))]

    def _model_for(self, content: Content) -> Model:
        model = self._forced or next((each for each in self._models if each.modality.recognises(content)), None)
        if model is None:
            raise Refusal(
                "wrong_modality",
                f"This is {content.technique}, and there is no model for that.",
                "Send a frontal chest X-ray.",
            )
        return model


def _refused(source: Source, model: Model | None, refusal: Refusal) -> Result:
    return Result(source.name, model.modality.kind if model else None, reason=Reason(refusal.code, str(refusal)))
