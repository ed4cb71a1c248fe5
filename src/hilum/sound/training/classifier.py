"""Train a classifier on each recording's features. Its bundle borrows the listener."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hilum.bundles.bundle import open_bundle
from hilum.bundles.runtime import Floats, Graph
from hilum.datasets.splits import Split, usable_parts
from hilum.sound.gate import admit
from hilum.sound.listening import LISTENER_FILE, Sound
from hilum.sound.preparation import Preparation
from hilum.training.tabular.fitting import RowFitter
from hilum.training.trainer import Fitted, Job


@dataclass(frozen=True)
class _Rows:
    features: dict[int, Floats]
    preparation: Preparation

    def plain(self, indices: Sequence[int]) -> Floats:
        return self.preparation.standardised(np.stack([self.features[index] for index in indices]))

    def varied(self, indices: Sequence[int], random: np.random.Generator) -> Floats:
        return self.plain(indices)


class SoundTrainer:
    def __init__(self, job: Job, kind: str, lender: str) -> None:
        self._fitter = RowFitter(job)
        self._lender = job.base or open_bundle(lender)
        self._preparation = preparation = Preparation.of(job.recipe.preparation)
        listener, sound = Graph.of(self._lender, LISTENER_FILE), Sound[kind.upper()]
        self._features = job.prepared(lambda content: preparation.extract(admit(listener, content, sound)))

    def fit(self, split: Split, folder: Path, checkpoints: Path) -> Fitted:
        rows, out_of_fold = self._fitter.fit(self._rows, usable_parts(split, self._features), folder, checkpoints)
        shutil.copyfile(self._lender.file(LISTENER_FILE), folder / LISTENER_FILE)
        return Fitted(rows.preparation.model_dump(mode="json"), borrowed_from=self._lender, out_of_fold=out_of_fold)

    def _rows(self, train: Sequence[int]) -> _Rows:
        matrix = np.stack([self._features[index] for index in train]).astype(np.float64)
        scales = {"centre": matrix.mean(axis=0).round(5), "spread": matrix.std(axis=0).round(5) + 1e-5}
        changes = {name: tuple(values.tolist()) for name, values in scales.items()}
        return _Rows(self._features, self._preparation.model_copy(update=changes))
