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

    `probability` assumes that a share `prevalence` of the screened patients have the finding.
    """

    probability: float
    call: Call | None
    grade: Grade
    prevalence: float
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


class Explanation(Protocol):
    """What the model saw in one input. It is rendered only when asked."""

    @property
    def mask_suffix(self) -> str: ...

    def write_mask(self, path: Path) -> None:
        """Write the label map on the input's own grid: 0 background, 1 lung, 2 lesion."""

    def compare(self, masks: Mapping[str, Path]) -> dict[str, float]:
        """By measure, how well this agrees with the `lung` and `lesion` masks that people drew."""

    def pictures(self, finding: str | None = None) -> list[Picture]:
        """The input as read, and with its overlays for `finding` (by default the first)."""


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
    explanation: Explanation | None = field(default=None, repr=False, compare=False)

    @property
    def status(self) -> Literal["ok", "refused"]:
        return "refused" if self.reason else "ok"

    def to_json(self) -> dict[str, Any]:
        """The object that `hilum screen --json` prints."""
        head = {"input": self.input, "kind": self.kind, "status": self.status}
        if self.reason:
            return head | {"reason": asdict(self.reason)}
        return head | {
            "findings": {name: asdict(finding) for name, finding in self.findings.items()},
            "measurements": dict(self.measurements),
            "warnings": [asdict(warning) for warning in self.warnings],
            "model": self.model and asdict(self.model),
            **({"mask": str(self.mask)} if self.mask else {}),
        }
