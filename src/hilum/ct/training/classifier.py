"""Train a classifier of slices or of scans, cut out by a borrowed segmenter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hilum.ct.classification import View
from hilum.ct.preparation import Preparation
from hilum.ct.scorer import Chest
from hilum.ct.training.lender import Lender
from hilum.datasets.splits import Split, usable_parts
from hilum.errors import UsageError
from hilum.pictures.box import Box
from hilum.pictures.framing import classifier_input
from hilum.training.augmentation import Augmentation, Random, posed, re_exposed
from hilum.training.learning.classification import Example
from hilum.training.learning.fitting import ClassifierFitter
from hilum.training.trainer import Fitted, Job

# Slices are kept this much larger than the input, so that they are then reduced as screened ones are.
_KEPT_SCALE = 1.3
_ROOM = 0.1


@dataclass(frozen=True)
class _Views:
    views: Mapping[int, View]
    preparation: Preparation
    augmentation: Augmentation

    def plain(self, index: int) -> Example:
        return Example(self.views[index].input(self.preparation))

    def varied(self, index: int, random: Random) -> Example:
        view, settings = self.views[index], self.augmentation
        size_px = (round(_KEPT_SCALE * self.preparation.input_px),) * 2
        images = posed(view.images, view.box, size_px, settings, random, flip=settings.flip and random.random() < 0.5)
        if settings.exposure:  # one seed, since a scan's slices share their scanner
            seed = random.integers(2**31)
            images = [re_exposed(image, np.random.default_rng(seed)) for image in images]
        return Example(np.concatenate([classifier_input(image, Box(), self.preparation) for image in images]))


class ClassifierTrainer:
    def __init__(self, job: Job, preparation: Preparation, augmentation: Augmentation) -> None:
        self._lender = Lender(job)
        self._wanted = preparation
        views = self._lender.examine(self._view)
        counts = {len(view.images) for view in views.values()} or {1}
        if len(counts) > 1:
            problem = "The manifest lists both whole scans and single slices."
            raise UsageError("mixed_inputs", problem, "Train a classifier on one or the other.")
        preparation = preparation.model_copy(update={"slices": counts.pop()})
        self._views = _Views(views, preparation, augmentation)
        self._fitter = ClassifierFitter(job, (preparation.slices, preparation.input_px, preparation.input_px))

    def fit(self, split: Split, folder: Path, checkpoints: Path) -> Fitted:
        figures = self._fitter.fit(self._views, usable_parts(split, self._views.views), folder, checkpoints)
        return self._lender.fitted(self._views.preparation, folder, figures)

    def _view(self, chest: Chest) -> View:
        """Cut down to the surroundings of its box, in 8 bits."""
        count = max(2, self._wanted.slices) if len(chest.scan.hu) > 1 else 1
        view = View.of(chest.scan, chest.found, self._wanted, count)
        kept, size_px = view.box.grown(_ROOM), (round(_KEPT_SCALE * (1 + 2 * _ROOM) * self._wanted.input_px),) * 2
        images = [image.resize(size_px, box=kept.pixels(image.size)).convert("L") for image in view.images]
        return replace(view, images=images, box=view.box.inside(kept).grown(0))
