"""Run a bundle's classifier on prepared inputs: Hilum's own graph, or one that a user imported."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hilum.bundles.bundle import Bundle
from hilum.bundles.card import Card
from hilum.bundles.runtime import Floats, Graph, Trees
from hilum.errors import UsageError

CLASSIFIER_FILE = "classifier.onnx"
# `findings` is Hilum's own graph. The others have a value for each class.
Output = Literal["findings", "logits", "probabilities"]
_TINY = 1e-12
# No leaf of a forest is certain.
_MAX_MEMBER_SCORE = 12.0


@dataclass(frozen=True)
class Reading:
    """The classifier's view of one input."""

    scores: Floats
    spreads: Floats
    maps: Floats | None = None
    """For each finding, the log-odds that each cell of the box shows it."""
    strangeness: float = 0.0


class Classifier:
    def __init__(self, graph: Graph | Trees, card: Card, output: Output) -> None:
        self._graph = graph
        self._output = output
        self._membership = membership(card.classes, [each.classes for each in card.findings.values()])

    def read(self, inputs: Sequence[Floats]) -> list[Reading]:
        if self._output != "findings":
            # One at a time: nothing shows that a foreign graph keeps the rows of a batch apart.
            values = [self._graph.run(each[None])[self._graph.output_names[0]].ravel() for each in inputs]
            return [
                Reading(row, np.zeros_like(row))
                for row in _from_classes(np.stack(values), self._output, self._membership)
            ]
        outputs = self._graph.run(np.stack(inputs))
        rows = zip(outputs["scores"], outputs["spreads"], outputs["maps"], outputs["strangeness"], strict=True)
        return [Reading(scores, spreads, maps, float(strangeness)) for scores, spreads, maps, strangeness in rows]

    def try_out(self, inputs: Sequence[Floats]) -> None:
        with _trying("`input_px`, `output`, and that `mean` and `std` have a value for each channel"):
            self.read(inputs)


class Ensemble:
    """One or more graphs that each give the classes of rows of numbers. Their log-odds are averaged."""

    def __init__(self, paths: Iterable[Path], member_of: NDArray[np.bool_], output: Output = "probabilities") -> None:
        self._graphs = list(map(Trees, paths))
        self._membership = member_of
        self._output = output

    @classmethod
    def of(cls, bundle: Bundle, output: Output) -> Self:
        card, stem = bundle.card, Path(CLASSIFIER_FILE).stem
        paths = [bundle.file(name) for name in card.files if name.startswith(stem)] or [bundle.file(CLASSIFIER_FILE)]
        return cls(paths, membership(card.classes, [each.classes for each in card.findings.values()]), output)

    def scores(self, rows: Floats) -> Floats:
        """A row for each of `rows`, and a column for each finding."""
        # scikit-learn's converter puts the likeliest label before the probabilities.
        outputs = (graph.run(rows)[graph.output_names[-1]].reshape(len(rows), -1) for graph in self._graphs)
        each = [_from_classes(values, self._output, self._membership) for values in outputs]
        mean: Floats = np.clip(each, -_MAX_MEMBER_SCORE, _MAX_MEMBER_SCORE).mean(axis=0)
        return mean

    def try_out(self, rows: Floats) -> None:
        with _trying("`output`, and that it takes a batch of 32-bit rows and gives a tensor with a row for each"):
            if not np.allclose(self.scores(rows)[-1], self.scores(rows[-1:])[0], atol=1e-3):
                raise ValueError("the rows of a batch are not kept apart")


def member_file(number: int) -> str:
    return CLASSIFIER_FILE.replace(".", f"-{number + 1}.") if number else CLASSIFIER_FILE


def membership(classes: Sequence[str], findings: Sequence[Sequence[str]]) -> NDArray[np.bool_]:
    return np.array([[name in covered for covered in findings] for name in classes])


@contextmanager
def _trying(check: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common base
        cause = "The model does not take the input, or give the output, that its card describes."
        raise UsageError("wrong_preparation", cause, f"Check {check}.") from error


def _from_classes(given: NDArray[Any], output: Output, member_of: NDArray[np.bool_]) -> Floats:
    """Each finding's log-odds. A single value is taken as that of the second of two classes."""
    values = given.astype(np.float64)
    are_logits = output == "logits"
    if values.shape[1] == 1:
        values = np.hstack([np.zeros_like(values) if are_logits else 1 - values, values])
    if values.shape[1] != len(member_of):
        raise UsageError(
            "wrong_classes",
            f"The model gives {values.shape[1]} values, but its card lists {len(member_of)} classes.",
            "List the classes in the order of the model's output.",
        )
    if not are_logits and (np.abs(np.abs(values).sum(axis=1) - 1) > 0.01).any():
        raise UsageError(
            "wrong_output",
            "The model's outputs are not probabilities.",
            'Set `output` to "logits" in its card.',
        )
    weights = np.exp(values - values.max(axis=1, keepdims=True)) if are_logits else np.maximum(values, 0)
    odds = (weights @ member_of + _TINY) / (weights @ ~member_of + _TINY)
    scores: Floats = np.log(odds).astype(np.float32)
    return scores
