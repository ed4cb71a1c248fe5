"""Run a bundle's classifier on prepared inputs: Hilum's own graph, or one that a user imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hilum.bundles.card import Card
from hilum.bundles.runtime import Floats, Graph, Trees
from hilum.errors import UsageError

CLASSIFIER_FILE = "classifier.onnx"
# `findings` is Hilum's own graph. The others have a value for each class.
Output = Literal["findings", "logits", "probabilities"]
_TINY = 1e-12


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
        self._membership = np.array(
            [[name in finding.classes for finding in card.findings.values()] for name in card.classes]
        )

    def read(self, inputs: Sequence[Floats]) -> list[Reading]:
        if self._output != "findings":
            # One at a time: nothing shows that a foreign graph keeps the rows of a batch apart.
            values = [self._graph.run(each[None])[self._graph.output_names[0]].ravel() for each in inputs]
            return [Reading(row, np.zeros_like(row)) for row in self._from_classes(np.stack(values))]
        outputs = self._graph.run(np.stack(inputs))
        rows = zip(outputs["scores"], outputs["spreads"], outputs["maps"], outputs["strangeness"], strict=True)
        return [Reading(scores, spreads, maps, float(strangeness)) for scores, spreads, maps, strangeness in rows]

    def try_out(self, inputs: Sequence[Floats]) -> None:
        try:
            self.read(inputs)
        except (RuntimeError, KeyError, ValueError) as error:
            raise UsageError(
                "wrong_preparation",
                "The model does not take the input, or give the output, that its card describes.",
                "Check `input_px`, `output`, and that `mean` and `std` have a value for each channel.",
            ) from error

    def _from_classes(self, output: Floats) -> Floats:
        """Each finding's log-odds. A single value is taken as that of the second of two classes."""
        values = output.astype(np.float64)
        are_logits = self._output == "logits"
        if values.shape[1] == 1:
            values = np.hstack([np.zeros_like(values) if are_logits else 1 - values, values])
        if values.shape[1] != len(self._membership):
            raise UsageError(
                "wrong_classes",
                f"The model gives {values.shape[1]} values, but its card lists {len(self._membership)} classes.",
                "List the classes in the order of the model's output.",
            )
        if not are_logits and not np.allclose(np.abs(values).sum(axis=1), 1, atol=0.01):
            raise UsageError(
                "wrong_output",
                "The model's outputs are not probabilities.",
                'Set `output` to "logits" in its card.',
            )
        weights = np.exp(values - values.max(axis=1, keepdims=True)) if are_logits else values
        odds = (weights @ self._membership + _TINY) / (weights @ ~self._membership + _TINY)
        scores: Floats = np.log(odds).astype(np.float32)
        return scores
