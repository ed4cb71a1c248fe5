"""From a modality's prepared inputs to a classifier's graph."""

from pathlib import Path

import numpy as np
import torch

from hilum.bundles.card import Figure
from hilum.bundles.classifier import CLASSIFIER_FILE
from hilum.datasets.splits import FINAL, Split
from hilum.training.learning.classification import Inputs, train_classifier
from hilum.training.learning.classifier import OUTPUTS, Classifier
from hilum.training.learning.encoders import pretrained_weights
from hilum.training.learning.export import Exporter, adopt_weights, export_loss
from hilum.training.trainer import Job

_INT8_EXAMPLES = 96


class ClassifierFitter:
    def __init__(self, job: Job, input_shape: tuple[int, int, int]) -> None:
        self._job = job
        self._input_shape = input_shape
        self._exporter = Exporter(OUTPUTS)

    def fit(self, inputs: Inputs, split: Split, folder: Path, checkpoints: Path) -> list[Figure]:
        job, network = self._job, self._network()
        train_classifier(network, inputs, split.train, split.validation, job, checkpoints)
        spread_out = split.train[:: max(1, len(split.train) // _INT8_EXAMPLES)]
        examples = np.stack([inputs.plain(index).input for index in spread_out])
        self._exporter.write(network, examples, folder / CLASSIFIER_FILE, int8=job.recipe.int8)
        if split.name != FINAL:
            return []
        positive = next(iter(job.findings.values()))
        truth = np.array([job.cases[index].label in positive for index in split.test], bool)
        return export_loss(
            network, folder / CLASSIFIER_FILE, (inputs.plain(index).input for index in split.test), truth
        )

    def _network(self) -> Classifier:
        job = self._job
        torch.manual_seed(job.recipe.seed)
        weights = None if job.inherits else pretrained_weights(job.recipe.network, job.weights, job.progress)
        network = Classifier(job.recipe.network, weights, job.findings, self._input_shape)
        if job.base and job.inherits:
            adopt_weights(network, job.base, CLASSIFIER_FILE)
        return network
