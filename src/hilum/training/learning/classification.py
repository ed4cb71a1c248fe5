"""The classification task, in two phases: tune the encoder, then fit the remaining heads on it, frozen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hilum.bundles.runtime import Floats
from hilum.training.curriculum import Lesson, lessons, sides
from hilum.training.learning.classifier import Classifier, by_slice
from hilum.training.learning.device import device, tensor
from hilum.training.learning.loop import fit
from hilum.training.recipes import Schedule
from hilum.training.trainer import Job
from hilum.validation.statistics import Flags, auc, point

_SMOOTHING = 0.03
_BATCH_SIZE = 16
_HEADS_SCHEDULE = Schedule(epochs=4, min_steps=160, batch_size=48, learning_rate=0.002)
_MAX_FAMILIAR_CASES = 480
_FAMILIAR_QUANTILE, _FAMILIAR_HEADROOM = 0.99, 1.25


@dataclass(frozen=True)
class Example:
    """An augmented input. `lesion` marks where it shows the first finding, on any grid; NaN is unknown."""

    input: Floats
    lesion: Floats | None = None
    painted: bool = False
    """A case without the first finding was given it."""


class Inputs(Protocol):
    """A modality's prepared cases, by their index in the job."""

    def plain(self, index: int) -> Example: ...

    def varied(self, index: int, random: np.random.Generator) -> Example: ...


@dataclass(frozen=True)
class _Task:
    network: nn.Module
    classifier: Classifier
    lesson: Lesson
    lesion_weight: float
    draw: Callable[[Sequence[int], np.random.Generator], tuple[Tensor, list[Example]]]
    """The cells and examples of some rows of the lesson."""
    validation_cells: Callable[[], Tensor]
    validation_targets: Flags
    validation_taught: Flags
    validation_strata: np.ndarray
    tolerance: float = 0.02

    @property
    def epoch_size(self) -> int:
        return int(np.count_nonzero(self.lesson.chances))

    def loss(self, batch_size: int, random: np.random.Generator) -> Tensor:
        rows = random.choice(len(self.lesson.chances), batch_size, p=self.lesson.chances)
        cells, examples = self.draw(rows.tolist(), random)
        scores, maps = self.classifier.read(cells)
        targets, taught = self.lesson.targets[rows], self.lesson.taught[rows]
        targets[:, 0] += [each.painted for each in examples]
        errors = F.binary_cross_entropy_with_logits(
            scores[..., 0] + tensor(self.lesson.offsets[rows]),
            tensor(targets * (1 - 2 * _SMOOTHING) + _SMOOTHING),
            tensor(taught),
            reduction="sum",
        )
        placed = {row: each.lesion for row, each in enumerate(examples) if each.lesion is not None and taught[row, 0]}
        if placed and self.lesion_weight:
            grid = self.classifier.grid
            lesions = torch.cat([F.adaptive_avg_pool2d(tensor(each)[None], grid) for each in placed.values()])
            errors = errors + _place_loss(maps[list(placed), 0], lesions.flatten(1), self.lesion_weight)
        return errors / batch_size

    def validation_error(self) -> float:
        """One minus the AUC within sources. Where that is undefined every epoch ties, and the last one wins."""
        scores = self.classifier.read(self.validation_cells())[0][..., 0].cpu().numpy()
        columns = zip(self.validation_targets.T, scores.T, self.validation_taught.T, strict=True)
        aucs = [point(auc(t[on], s[on], self.validation_strata[on]), int(on.sum())) for t, s, on in columns]
        return 1 - float(np.mean([value for value in aucs if value is not None] or [0]))


def train_classifier(
    classifier: Classifier,
    inputs: Inputs,
    train: Sequence[int],
    validation: Sequence[int],
    job: Job,
    checkpoints: Path,
) -> None:
    """Fit the network, and the limit beyond which an input is unlike its training data."""
    recipe = job.recipe
    tuning, frozen = lessons([job.cases[index] for index in train], job.findings, recipe)
    checked = [job.cases[index] for index in validation]
    targets, relevant = sides(checked, job.findings)
    strata = np.array([case.source if recipe.balance else "" for case in checked])

    lesion_weight = recipe.lesion_weight if recipe.network.pooling == "scores" else 0

    if tuning:
        assert recipe.frozen_stages != "all"
        classifier.freeze(recipe.frozen_stages)

        def draw(rows: Sequence[int], random: np.random.Generator) -> tuple[Tensor, list[Example]]:
            examples = [inputs.varied(train[row], random) for row in rows]
            return classifier.cells(tensor(np.stack([each.input for each in examples]))), examples

        def cells() -> Tensor:
            return _frozen_cells(classifier, inputs, validation).float()

        taught = relevant & tuning.taught.any(axis=0)
        task = _Task(classifier, classifier, tuning, lesion_weight, draw, cells, targets, taught, strata)
        fit(task, recipe.schedule, recipe.seed, checkpoints / "tuning.pt", "Training", job.progress)

    classifier.eval().to(device())
    random = np.random.default_rng(recipe.seed)
    kept = train if frozen else random.permutation(train)[:_MAX_FAMILIAR_CASES].tolist()
    train_cells = _frozen_cells(classifier, inputs, kept, lambda done: job.progress.step("Encoding", done, len(kept)))
    validation_cells = _frozen_cells(classifier, inputs, validation).float()
    if frozen:
        heads = nn.ModuleList(
            head for head, on in zip(classifier.heads.values(), frozen.taught.T, strict=True) if on.any()
        )
        # Only the lesions are needed again, and only where the first finding's head is being fitted.
        marks = [replace(inputs.plain(index), input=np.zeros(0, np.float32)) for index in train] if not tuning else []

        def recall(rows: Sequence[int], _: np.random.Generator) -> tuple[Tensor, list[Example]]:
            unmarked = Example(np.zeros(0, np.float32))
            return train_cells[rows].float(), [marks[row] if marks else unmarked for row in rows]

        taught = relevant & frozen.taught.any(axis=0)
        task = _Task(
            heads,
            classifier,
            frozen,
            lesion_weight,
            recall,
            lambda: validation_cells,
            targets,
            taught,
            strata,
        )
        schedule = _HEADS_SCHEDULE if tuning else recipe.schedule
        fit(task, schedule, recipe.seed, checkpoints / "heads.pt", "Fitting heads", job.progress)
    classifier.strangeness.fit(
        train_cells.mean(1).float(),
        validation_cells.mean(1),
        quantile=_FAMILIAR_QUANTILE,
        headroom=_FAMILIAR_HEADROOM,
    )


@torch.no_grad()
def _frozen_cells(
    classifier: Classifier,
    inputs: Inputs,
    indices: Sequence[int],
    report: Callable[[int], None] = lambda _: None,
) -> Tensor:
    """The encoder's features of the plain inputs, in half precision to spare memory."""
    batches = []
    pooled = all(head.pools_features for head in classifier.heads.values())
    size = max(1, _BATCH_SIZE // classifier.slices)
    for start in range(0, len(indices), size):
        batch = indices[start : start + size]
        cells = classifier.cells(tensor(np.stack([inputs.plain(index).input for index in batch])))
        batches.append((by_slice(cells, classifier.slices) if pooled else cells).half())
        report(start + len(batch))
    return torch.cat(batches)


def _place_loss(logits: Tensor, lesions: Tensor, weight: float) -> Tensor:
    """Each cell should say whether it is diseased, and the map's mass should lie in the lesions."""
    known, lesions = lesions.isfinite().float(), lesions.nan_to_num(0)
    each_cell = F.binary_cross_entropy_with_logits(logits, lesions, known, reduction="none").mean(1).sum()
    marked = lesions.amax(1) > 0.25
    inside = (logits[marked] + (lesions[marked] + 1e-6).log()).logsumexp(1) - logits[marked].logsumexp(1)
    return weight * each_cell - inside.sum()
