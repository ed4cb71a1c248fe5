"""Train the network that outlines the lungs and their lesions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hilum.ct import rule
from hilum.ct.preparation import SEGMENTER_FILE, Preparation
from hilum.ct.training.infnet import InfNet
from hilum.ct.training.networks import create_segmenter
from hilum.ct.training.phantoms import phantom_slice
from hilum.ct.training.slices import STRUCTURES, Example, Slice, plain, slices_of, varied
from hilum.datasets.splits import Split
from hilum.errors import UsageError
from hilum.parallel import map_each
from hilum.training.augmentation import Augmentation, Random
from hilum.training.learning.device import tensor
from hilum.training.learning.encoders import pretrained_weights
from hilum.training.learning.export import Exporter, adopt_weights
from hilum.training.learning.loop import fit
from hilum.training.trainer import Fitted, Job
from hilum.validation.statistics import Values

_BATCH_SIZE = 8
_MAX_VALIDATION_SLICES = 96
_INT8_EXAMPLES = 64
# Added to both sides of the Dice, as a share of the slice, so that a speck cannot outweigh a lobe.
_DICE_FLOOR = 0.002
# Outlined sets are made of the sick, and a clinic sees mostly clear slices.
_CLEAR_WEIGHT = 1.5


@dataclass(frozen=True)
class _Task:
    network: nn.Module
    slices: Sequence[Slice]
    chances: Values
    validation: Sequence[Example]
    size_px: tuple[int, int]
    augmentation: Augmentation
    tolerance: float = 0.1

    @property
    def epoch_size(self) -> int:
        return len(self.slices)

    def loss(self, batch_size: int, random: Random) -> Tensor:
        rows = random.choice(len(self.slices), batch_size, p=self.chances / self.chances.sum())
        share = self.augmentation.phantom_share
        drawn = [phantom_slice(random) if random.random() < share else self.slices[row] for row in rows]
        images, masks = _tensors([varied(each, self.size_px, self.augmentation, random) for each in drawn])
        if not isinstance(self.network, InfNet):
            return _loss(self.network(images), masks)
        maps, edges = self.network.supervised(images)
        lesions = masks[:, -1:]
        outline = F.max_pool2d(lesions, 3, 1, 1) + F.max_pool2d(-lesions, 3, 1, 1)
        return torch.stack([_loss(each, masks) for each in maps]).mean() + _loss(edges, outline) / len(maps)

    def validation_error(self) -> float:
        return float(
            np.mean([_loss(self.network(images), masks).item() for images, masks in _batches(self.validation)])
        )


class SegmenterTrainer:
    def __init__(self, job: Job, preparation: Preparation, augmentation: Augmentation) -> None:
        if job.base and job.base.card.classifies:
            problem = f"The segmenter in {job.base.folder} is borrowed, and its card does not say what it trained on."
            raise UsageError("cannot_adapt", problem, "Adapt the bundle that lent it.")
        self._job = job
        self._preparation = preparation
        self._augmentation = augmentation
        self._exporter = Exporter(("logits",))
        loaded = map_each(slices_of, job.cases, lambda case: case.file.batch)
        self._slices = list(job.progress.track("Preparing", loaded, len(job.cases)))

    def fit(self, split: Split, folder: Path, checkpoints: Path) -> Fitted:
        job, size_px = self._job, self._preparation.slice_px
        slices, chances = self._pool(split.train)
        checked = [each for each in self._pool(split.validation)[0] if each.masks]
        validation = [plain(each, size_px) for each in checked[:: 1 + len(checked) // _MAX_VALIDATION_SLICES]]
        taught = {name for name in STRUCTURES if any(each.has(name) for each in slices)}
        if not validation or not (taught if job.base else taught >= set(STRUCTURES)):
            raise UsageError(
                "no_masks",
                "Too few patients have masks of the lungs and of lesions.",
                "Name them in `lung_mask` and `lesion_mask` columns, or adapt ct-starter with --from.",
            )
        network = self._network()

        def train(stage: str, pool: Sequence[Slice]) -> None:
            known = [row for row, each in enumerate(pool) if each.masks]
            task = _Task(network, [pool[row] for row in known], chances[known], validation, size_px, self._augmentation)
            fit(task, job.recipe.schedule, job.recipe.seed, checkpoints / f"{stage}.pt", stage, job.progress)

        train("Training", slices)
        # Semi-Inf-Net: the network outlines more of the bare slices in each round, and learns from them too.
        bare = [row for row, each in enumerate(slices) if not each.masks]
        rounds = job.recipe.pseudo_label_rounds if bare else 0
        widened = list(slices)
        for number in range(rounds):
            rows = bare[number::rounds]
            for row, drawn in zip(rows, _outlines(network, [plain(slices[row], size_px) for row in rows]), strict=True):
                widened[row] = slices[row].with_masks(drawn)
            train(f"Pseudo-label round {number + 1}", widened)
        if rounds:
            train("Fine-tuning", slices)

        examples = np.stack([plain(each, size_px).input for each in slices[:: 1 + len(slices) // _INT8_EXAMPLES]])
        self._exporter.write(network, examples, folder / SEGMENTER_FILE, int8=job.recipe.int8)
        measured = {rule.FINDING: rule.finding_card(job.recipe.bars)}
        return Fitted(self._preparation.model_dump(mode="json"), (), job.base, measured, rule.CLASSES)

    def _pool(self, indices: Sequence[int]) -> tuple[list[Slice], Values]:
        """The slices, and how often each is drawn: a patient counts by the root of their number of slices."""
        pairs = [(self._job.cases[index], each) for index in indices for each in self._slices[index]]
        counts, weights = Counter(case.patient for case, _ in pairs), self._job.recipe.source_weights
        chances = [weights.get(case.source, 1) / counts[case.patient] ** 0.5 for case, _ in pairs]
        clear = [bool(each.masks) and not each.has("lesion") for _, each in pairs]
        return [each for _, each in pairs], np.array(chances) * np.where(clear, _CLEAR_WEIGHT, 1)

    def _network(self) -> nn.Module:
        job = self._job
        torch.manual_seed(job.recipe.seed)
        fresh = not job.base and job.recipe.network.encoder
        weights = pretrained_weights(job.recipe.network, job.weights, job.progress) if fresh else None
        network = create_segmenter(job.recipe.network, weights)
        if job.base:
            adopt_weights(network, job.base, SEGMENTER_FILE)
        return network


def _loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy plus soft Dice, for each structure that has a mask."""
    logits, known, masks = logits.float(), masks[:, :, 0, 0].isfinite(), masks.nan_to_num(0)
    drawn = logits.sigmoid()
    dice = (2 * (drawn * masks).mean((2, 3)) + _DICE_FLOOR) / ((drawn + masks).mean((2, 3)) + _DICE_FLOOR)
    errors = 2 * F.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean((2, 3)) + 1 - dice
    return (errors * known).sum() / len(logits)


@torch.no_grad()
def _outlines(network: nn.Module, examples: Sequence[Example]) -> Iterator[np.ndarray]:
    for images, _ in _batches(examples):
        yield from network(images).sigmoid().cpu().numpy()


def _batches(examples: Sequence[Example]) -> Iterator[tuple[Tensor, Tensor]]:
    return (_tensors(examples[at : at + _BATCH_SIZE]) for at in range(0, len(examples), _BATCH_SIZE))


def _tensors(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    images, masks = np.stack([each.input for each in examples]), np.stack([each.masks for each in examples])
    return tensor(images), tensor(masks).contiguous()
