"""What triage gives."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hilum.results import Result


class Level(StrEnum):
    """From the highest."""

    URGENT = "urgent"
    PRIORITY = "priority"
    ROUTINE = "routine"
    NOT_ASSESSED = "not_assessed"

    @property
    def heading(self) -> str:
        return self.replace("_", " ").capitalize()

    @property
    def meaning(self) -> str:
        return {
            Level.URGENT: "A clinician must see the patient now.",
            Level.PRIORITY: "See the patient ahead of the queue.",
            Level.ROUTINE: "The patient can wait their turn. This rules no disease out.",
            Level.NOT_ASSESSED: "Too little is known. This does not mean normal.",
        }[self]


@dataclass(frozen=True)
class Triage:
    level: Level
    reasons: tuple[str, ...]
    next_actions: tuple[str, ...]
    missing: tuple[str, ...]
    results: tuple[Result, ...]
    """One for each input, and last that of a fusion model if one was named."""

    def sections(self) -> list[tuple[str, tuple[str, ...]]]:
        every = (("Why", self.reasons), ("Next", self.next_actions), ("Missing", self.missing))
        return [(heading, lines) for heading, lines in every if lines]

    def to_json(self) -> dict[str, Any]:
        """The object that `hilum triage --json` prints."""
        lists = {name: list(getattr(self, name)) for name in ("reasons", "next_actions", "missing")}
        return {"level": self.level, **lists, "results": [each.to_json() for each in self.results]}
