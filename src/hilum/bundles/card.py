"""The card: everything that a bundle says about itself."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from hilum.results import Grade

FORMAT_VERSION = 1

Share = Annotated[float, Field(gt=0, lt=1)]
FileName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]


class Record(BaseModel):
    """A frozen value that is stored as JSON. Unknown fields are errors, so a typing slip is noticed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Estimate(Record):
    """A measured value, with its 95% patient-bootstrap interval where one was computed."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return f"{self.value:.3f}" + ("" if self.low is None else f" ({self.low:.3f}-{self.high:.3f})")


class Figure(Record):
    """One measurement of the model, and the cases that it was taken on."""

    name: str
    estimate: Estimate
    cases: int
    method: str


class Calibration(Record):
    """probability = sigmoid(slope * score + intercept), where a share `prevalence` has the finding."""

    slope: Annotated[float, Field(gt=0)] = 1.0
    intercept: float = 0.0
    prevalence: Share = 0.5


class Thresholds(Record):
    """The raw scores that gave 95% sensitivity and 90% specificity in validation."""

    sensitive: float
    specific: float


class Audit(Record):
    """What the audit measured for one finding on one set of unseen patients."""

    method: str
    grade: Grade
    reason: str
    sites: tuple[str, ...] = ()
    """The sites with enough patients on both sides. The AUCs are taken within them, if there are any."""
    cases: int = 0
    auc: Estimate | None = None
    matched_auc: Estimate | None = None
    controls_auc: float | None = None
    added_auc: float | None = None
    control_aucs: dict[str, float] = {}
    controls_not_possible: tuple[str, ...] = ()

    def regraded(self, grade: Grade, reason: str) -> Self:
        return self.model_copy(update={"grade": grade, "reason": reason})


class Bars(Record):
    """What a segmentation must reach on unseen patients, for a rule on it to make calls."""

    lesion_dice: Share = 0.7
    """Two radiologists agree this well (Bartoli and colleagues, 2022)."""
    lung_dice: Share = 0.95
    false_positive_percent: float = Field(0.5, ge=0)
    """The share of the lungs that may be marked where people marked nothing."""


class Rule(Record):
    """How a finding follows from measurements, where no classifier gives it."""

    text: str
    bars: Bars


class FindingCard(Record):
    """A set of classes against the rest, and what may be said about it."""

    classes: tuple[str, ...]
    calibration: Calibration = Calibration()
    thresholds: Thresholds | None = None
    grade: Grade = Grade.UNPROVEN
    reason: str = "It has not been audited."
    audits: tuple[Audit, ...] = ()
    rule: Rule | None = None

    def graded(self, audits: Sequence[Audit]) -> Self:
        """With the grade of the first of `audits`."""
        return self.model_copy(update={"grade": audits[0].grade, "reason": audits[0].reason, "audits": tuple(audits)})


class Population(Record):
    """Whom the model is meant for. An input that states an age outside the range is refused."""

    description: str = ""
    min_age_years: float | None = None
    max_age_years: float | None = None


class About(Record):
    """The part of a card that its maker writes."""

    name: str = ""
    version: str = "1"
    description: str = ""
    population: Population | None = None
    credits: tuple[str, ...] = ()
    terms: str = ""
    limits: tuple[str, ...] = ()


class Card(About):
    format: Literal[1] = 1
    kind: str
    precision: Literal["f32", "int8"] = "f32"
    classes: tuple[str, ...] = ()
    findings: dict[str, FindingCard] = {}
    """In the order of the graph's outputs."""
    preparation: dict[str, Any] = {}
    """The modality's own settings."""
    recipe: dict[str, Any] = {}
    figures: tuple[Figure, ...] = ()
    files: dict[FileName, str] = {}
    """The SHA-256 of every other file in the bundle."""

    @property
    def columns(self) -> Sequence[str]:
        """The values that it reads from a table, if it reads any."""
        return tuple(self.preparation.get("values", ()))

    @property
    def classifies(self) -> bool:
        return any(finding.rule is None for finding in self.findings.values())

    @model_validator(mode="after")
    def _findings_name_known_classes(self) -> Self:
        for name, finding in self.findings.items():
            if not set() < set(finding.classes) < set(self.classes):
                raise ValueError(f"finding '{name}' must name some, but not all, of the classes")
        return self
