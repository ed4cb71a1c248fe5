"""The XR paper's ACGAN and its rivals, after KNN and after mean imputation, beside Hilum's own recipes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from machine import DATA, ROOT
from runs import interval, row, trained, write_rows

sys.path.append(str(ROOT / "starters"))
from labs_data import milan

# The paper's precision, recall and F1 after KNN imputation.
MODELS = {
    "acgan": ("ACGAN", "0.92, 0.98, 0.95; AUC 0.98"),
    "dnn": ("DNN", "0.81, 1.00, 0.89"),
    "cnn": ("1-D CNN", "0.77, 0.98, 0.86"),
    "svm": ("SVM", "0.75, 0.98, 0.85"),
    "forest": ("Random forest", "0.63, 0.95, 0.75"),
    "logistic": ("Logistic regression", ""),
    "boosting": ("Gradient boosting", ""),
    "default": ("Boosting with an SVM, the default", ""),
}


def table(work: Path, full: bool) -> Iterator[str]:
    yield "| Model | Paper's precision, recall, F1 | Ours | AUC | AUC after mean imputation | Grade |"
    yield "| --- | --- | --- | --- | --- | --- |"
    own, means = (write_rows(milan(DATA), work / f"{name}.csv") for name in ("own", "mean"))
    for recipe, (title, published) in MODELS.items():
        found, after_means = (
            trained("labs", manifest, recipe, settings, cross_validate=True)["findings"]["covid"]
            for manifest, settings in ((own, {}), (means, {"preparation": {"imputation": "mean"}}))
        )
        rates = ", ".join(
            f"{found['operating_points'][0][name]['value']:.2f}" for name in ("precision", "sensitivity", "f1")
        )
        yield row((title, published, rates, interval(found), f"{after_means['auc']:.3f}", found["grade"]))
