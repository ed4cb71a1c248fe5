"""The one interface between a modality and the shared screening, training and validation code."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from hilum.bundles.bundle import Bundle
from hilum.bundles.runtime import Floats
from hilum.errors import Refusal
from hilum.readers import Content
from hilum.results import Call, Explanation, Reason

if TYPE_CHECKING:
    from hilum.datasets.manifest import Case
    from hilum.training.trainer import Job, Trainer

# The control that is the model's own score on an input without what should matter.
OWN_SCORE = "own score without lungs"


@dataclass(frozen=True)
class Assessment:
    """A model's raw view of one input, before calibration and grades."""

    scores: Floats
    """Log-odds, one for each finding of the card, in its order."""
    spreads: Floats
    """How much each score varies under dropout; zero where the model has none."""
    explanation: Explanation
    measurements: Mapping[str, float] = field(default_factory=dict)
    unfamiliar: bool = False
    warnings: tuple[Reason, ...] = ()
    withheld: Mapping[Call, str] = field(default_factory=dict)
    """The calls that this input cannot bear, whatever its scores, each with the reason."""
    controls: Mapping[str, Floats] = field(default_factory=dict)
    """By name, features of the input that should not matter. Filled only for an audit."""


class Scorer(Protocol):
    """A loaded bundle. `assess` may be called from several threads at once."""

    def assess(self, contents: Sequence[Content], *, controls: bool = False) -> list[Assessment | Refusal]:
        """Check, prepare, score and explain a batch."""

    def try_out(self) -> None:
        """Run the classifier once, and raise `UsageError` if it does not fit its card."""


class Modality(Hashable, Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def starter(self) -> str:
        """The name of the bundle that is used unless the user names another."""

    @property
    def recipes(self) -> Path:
        """A TOML file of the built-in recipes."""

    @property
    def classifier_file(self) -> str:
        """The name of the graph that a user's own classifier replaces."""

    @property
    def lent_files(self) -> tuple[str, ...]:
        """The starter's graphs that an imported classifier needs beside it."""

    @property
    def references(self) -> Mapping[str, tuple[str, ...]]:
        """For a measurement, how the manifest's columns start that hold people's ratings of the same thing."""

    @property
    def near_duplicate(self) -> float:
        """The cosine of two signatures, above which the inputs are taken for copies of one another."""

    def default_recipe(self, cases: Sequence["Case"]) -> str:
        """The name of the recipe that suits a manifest."""

    def recognises(self, content: Content) -> bool:
        """Whether `content` may be of this kind. The scorer has the last word."""

    def signature(self, content: Content) -> Floats:
        """A unit vector that copies of one input share, whatever their size and compression.

        Raises `Refusal` for another kind of content.
        """

    def check_masks(self, content: Content, masks: Mapping[str, Path]) -> None:
        """Raise `UsageError` for a manifest's mask that cannot be used with `content`."""

    def is_own_mask(self, path: Path) -> bool:
        """Whether the file at `path` is a mask that screening wrote, and that nobody has edited since."""

    def scorer(self, bundle: Bundle, *, cached: bool = True) -> Scorer: ...

    def trainer(self, job: "Job") -> "Trainer":
        """Needs the `train` extra."""
