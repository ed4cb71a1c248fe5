"""What an evaluation holds. The HTML report, the JSON and the CSV are all drawn from it."""

from typing import Any

from pydantic import Field

from hilum.bundles.card import Audit, Estimate, Figure, Record
from hilum.results import Call, Grade, ModelStamp, Picture
from hilum.validation.inspection import Inspection

Curve = tuple[tuple[float, float], ...]


class OperatingPoint(Record):
    """What follows from calling a case positive by one rule. An undefined rate is None."""

    rule: str
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    accuracy: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    precision: Estimate | None
    f1: Estimate | None
    g_mean: Estimate | None
    positive_predictive_value: Estimate | None
    negative_predictive_value: Estimate | None
    """The predictive values are at the finding's `prevalence`."""


class Subgroup(Record):
    by: str
    name: str
    positives: int
    negatives: int
    auc: Estimate | None
    sensitivity: float | None
    specificity: float | None
    """At a probability of 0.5."""


class Mistake(Record):
    input: str
    label: str
    probability: float
    pictures: tuple[Picture, ...] = Field((), exclude=True, repr=False)


class FindingEvaluation(Record):
    auc: float | None
    auc_interval: tuple[float, float] | None
    grade: Grade
    reason: str
    rule: str | None
    """How it follows from the measurements, where no classifier gives it."""
    audits: tuple[Audit, ...]
    positives: int
    negatives: int
    prevalence: float
    """The prevalence that the predictive values assume."""
    brier: float | None
    uncertain_share: Estimate | None
    calls: dict[str, dict[Call, int]]
    """By label, what the thresholds alone would call. It includes labels that the model does not know."""
    operating_points: tuple[OperatingPoint, ...]
    subgroups: tuple[Subgroup, ...]
    roc: Curve
    """(false positive rate, sensitivity)"""
    calibration: Curve
    """(mean probability, share of positives), in bins of equal size"""
    coverage: Curve
    """(share of cases kept, error rate among them), dropping the most doubtful first"""
    worst: tuple[Mistake, ...]


class PatientAgreement(Record):
    """A patient's segmentation beside their masks. What the masks do not allow is None."""

    patient: str
    source: str
    inputs: int
    lesion_dice: float | None
    lung_dice: float | None
    false_positive_percent: float | None
    """The share of the lungs that was marked, on the slices where the masks have no lesion."""
    lesion_volume_error_percent: float | None
    lung_volume_error_percent: float | None
    lesion_percent_error: float | None


class Outline(Record):
    input: str
    dice: float | None
    pictures: tuple[Picture, ...] = Field((), exclude=True, repr=False)


class SegmentationEvaluation(Record):
    patients: tuple[PatientAgreement, ...]
    worst: tuple[Outline, ...]


class Prediction(Record):
    input: str
    patient: str
    label: str
    site: str
    refusal: str | None
    unfamiliar: bool
    probabilities: dict[str, float]
    calls: dict[str, Call]
    measurements: dict[str, float]


class Evaluation(Record):
    model: ModelStamp
    kind: str
    method: str
    data: Inspection
    trained_on: int
    """Inputs that are left out because the bundle trained on them, or on another input of their patient."""
    scored: int
    refused: dict[str, int]
    """By the refusal's code."""
    unfamiliar: int
    accuracy: Estimate | None
    """Of the likeliest class, over all classes."""
    findings: dict[str, FindingEvaluation]
    figures: tuple[Figure, ...]
    segmentation: SegmentationEvaluation | None = None
    recorded: bool = False
    """Whether this became the site's own validation."""
    predictions: tuple[Prediction, ...] = Field((), exclude=True, repr=False)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
