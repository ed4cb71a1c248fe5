"""What screening one input gives, through every interface."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Protocol

NOTICE = "Research and decision-support software, not a certified medical device."


class Call(StrEnum):
    POSITIVE = "positive"
    NEGATIVE = "negative"
    UNCERTAIN = "uncertain"


class Grade(StrEnum):
    """How far the evidence for a finding goes."""

    EXTERNAL = "external"
    INTERNAL = "internal"
    CONFOUNDED = "confounded"
    UNPROVEN = "unproven"
    MEASURED = "measured"

    @property
    def calls(self) -> frozenset[Call]:
        """The calls that a finding of this grade may make."""
        return _CALLS[self]


_CALLS: dict[Grade, frozenset[Call]] = {
    Grade.EXTERNAL: frozenset(Call),
    Grade.INTERNAL: frozenset({Call.POSITIVE, Call.UNCERTAIN}),
    Grade.CONFOUNDED: frozenset(),
    Grade.UNPROVEN: frozenset(),
    Grade.MEASURED: frozenset(Call),
}


@dataclass(frozen=True)
class Finding:
    """One finding's score. Without a `call` it is a research score, and `note` says why.

    `probability` assumes that a share `prevalence` of the screened patients have the finding. A finding that
    follows from a rule assumes none: its `probability` only says how far the measurement lies from the rule's limits.
    """

    probability: float
    call: Call | None
    grade: Grade
    prevalence: float | None
    note: str | None = None


@dataclass(frozen=True)
class Reason:
    """Why an input was refused or flagged: a stable code, and a message with the cause and the remedy."""

    code: str
    message: str


@dataclass(frozen=True)
class ModelStamp:
    """Which bundle gave a result, and in what arithmetic."""

    name: str
    version: str
    digest: str
    precision: str


@dataclass(frozen=True)
class Picture:
    caption: str
    jpeg: bytes


@dataclass(frozen=True)
class Overlap:
    """How a structure that was found lies on the one that people drew, in voxels."""

    found: int = 0
    drawn: int = 0
    shared: int = 0

    def __add__(self, other: "Overlap") -> "Overlap":
        return Overlap(self.found + other.found, self.drawn + other.drawn, self.shared + other.shared)

    @property
    def dice(self) -> float | None:
        """None where nothing was drawn."""
        return 2 * self.shared / (self.found + self.drawn) if self.drawn else None


class Explanation(Protocol):
    """What the model saw in one input. It is rendered only when asked."""

    @property
    def mask_suffix(self) -> str: ...

    def write_mask(self, path: Path) -> None:
        """Write the label map on the input's own grid: 0 background, 1 lung, 2 lesion."""

    def compare(self, masks: Mapping[str, Path]) -> dict[str, float]:
        """By measure, how well this agrees with the `lung` and `lesion` masks that people drew."""

    def overlaps(self, masks: Mapping[str, Path]) -> dict[str, Overlap]:
        """For a model whose segmentation is its result: of `lung` and `lesion`, and of each ` on clear slices`.

        Nothing is `drawn` where a mask is missing.
        """

    def pictures(self, finding: str | None = None, masks: Mapping[str, Path] | None = None) -> list[Picture]:
        """The input as read, and with its overlays for `finding` (by default the first). The last says the most."""


@dataclass(frozen=True)
class Result:
    """The outcome for one input: `findings` if it was scored, `reason` if it was refused."""

    input: str
    kind: str | None
    findings: Mapping[str, Finding] = field(default_factory=dict)
    measurements: Mapping[str, float] = field(default_factory=dict)
    warnings: tuple[Reason, ...] = ()
    model: ModelStamp | None = None
    reason: Reason | None = None
    mask: Path | None = None
    series: str | None = None
    """Which of the DICOM series in `input` this is."""
    explanation: Explanation | None = field(default=None, repr=False, compare=False)

    @property
    def status(self) -> Literal["ok", "refused"]:
        return "refused" if self.reason else "ok"

    @property
    def title(self) -> str:
        return f"{self.input} ({self.series})" if self.series else self.input

    def to_json(self) -> dict[str, Any]:
        """The object that `hilum screen --json` prints."""
        head = {"input": self.input, "kind": self.kind, "status": self.status}
        head |= {"series": self.series} if self.series else {}
        if self.reason:
            return head | {"reason": asdict(self.reason)}
        return head | {
            "findings": {name: asdict(finding) for name, finding in self.findings.items()},
            "measurements": dict(self.measurements),
            "warnings": [asdict(warning) for warning in self.warnings],
            "model": self.model and asdict(self.model),
            **({"mask": str(self.mask)} if self.mask else {}),
        }
