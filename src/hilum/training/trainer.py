"""What the shared pipeline asks of a modality in order to train its models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from hilum.bundles.bundle import Bundle
from hilum.bundles.card import Figure, FindingCard
from hilum.datasets.manifest import Case
from hilum.datasets.splits import Split
from hilum.progress import Progress
from hilum.training.recipes import Recipe


@dataclass(frozen=True)
class Job:
    """One run of training, which may fit several splits."""

    cases: Sequence[Case]
    findings: Mapping[str, tuple[str, ...]]
    recipe: Recipe
    base: Bundle | None
    """The bundle to adapt."""
    weights: Path | None
    """A file of the encoder's pretrained weights, for a machine that may not download them."""
    progress: Progress

    @property
    def inherits(self) -> bool:
        """Whether the run starts from the base's own weights, and so from what the base has seen."""
        return self.base is not None and (self.recipe.task == "segmentation" or self.base.card.classifies)


@dataclass(frozen=True)
class Fitted:
    """What the card must say about freshly written graphs."""

    preparation: dict[str, Any]
    figures: tuple[Figure, ...] = ()
    borrowed_from: Bundle | None = None
    """A bundle whose graphs were copied, and whose credit and terms therefore carry over."""
    measured: Mapping[str, FindingCard] = field(default_factory=dict)
    """The findings that follow by a rule from a segmentation."""
    classes: tuple[str, ...] = ()
    """Their classes, and the one that is no finding."""


class Trainer(Protocol):
    def fit(self, split: Split, folder: Path, checkpoints: Path) -> Fitted:
        """Train on `split` and write the graphs into `folder`, resuming from `checkpoints` if it can."""
