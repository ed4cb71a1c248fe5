"""A random forest on a scan's measurements, for sites that know their patients' outcomes."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from hilum.bundles.card import Estimate, Figure
from hilum.bundles.classifier import CLASSIFIER_FILE
from hilum.ct.classification import measurement_vector
from hilum.ct.preparation import Preparation
from hilum.ct.training.lender import Lender
from hilum.datasets.splits import Split, usable_parts
from hilum.errors import UsageError
from hilum.training.tabular.classical import as_graph
from hilum.training.tabular.lessons import MIN_AVERAGED_PATIENTS
from hilum.training.trainer import Fitted, Job

_TREES = 300
_NAMED_MEASUREMENTS = 5


class ForestTrainer:
    def __init__(self, job: Job, preparation: Preparation) -> None:
        self._job = job
        self._preparation = preparation.model_copy(update={"output": "probabilities"})
        self._lender = Lender(job)
        self._rows = self._lender.examine(
            lambda chest: measurement_vector(chest.measurements, preparation.measurements)
        )

    def fit(self, split: Split, folder: Path, checkpoints: Path) -> Fitted:
        cases = self._job.cases
        # One scan of each patient, so that a leaf's scans are so many patients.
        train = list(
            {cases[index].patient: index for index in reversed(usable_parts(split, self._rows).train)}.values()
        )
        rows, labels = np.stack([self._rows[index] for index in train]), [cases[index].label for index in train]
        if missing := {case.label for case in cases} - set(labels):
            raise UsageError("too_few_cases", f"No training patient has the label '{min(missing)}'.", "Add patients.")
        forest = RandomForestClassifier(
            _TREES, min_samples_leaf=MIN_AVERAGED_PATIENTS, random_state=self._job.recipe.seed
        )
        (folder / CLASSIFIER_FILE).write_bytes(as_graph(forest.fit(rows, labels), rows.shape[1]).SerializeToString())

        ranked = sorted(zip(forest.feature_importances_, self._preparation.measurements, strict=True), reverse=True)
        method = "Its share of the forest's decrease in impurity, on the training patients."
        figures = [
            Figure(name=f"Importance of {name}", estimate=Estimate(value=value), cases=len(train), method=method)
            for value, name in ranked[:_NAMED_MEASUREMENTS]
        ]
        return self._lender.fitted(self._preparation, folder, figures)
