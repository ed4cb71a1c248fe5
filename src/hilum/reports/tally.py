"""What a run of screening came to, in a size that does not grow with it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from hilum.results import Call, Finding, ModelStamp, Result

_MEANINGS = {
    "external": "It has been validated away from its training sites, or at this one.",
    "internal": "It has been validated only at its training sites, so it never says negative.",
}


@dataclass
class Tally:
    scored: int = 0
    refused: int = 0
    calls: dict[str, Counter[Call | None]] = field(default_factory=lambda: defaultdict(Counter))
    kinds: set[str | None] = field(default_factory=set)
    models: dict[ModelStamp, Mapping[str, Finding]] = field(default_factory=dict)
    """One example of each finding, for its grade and prevalence."""

    def add(self, result: Result) -> None:
        if result.model is None:
            self.refused += 1
            return
        self.scored += 1
        self.models.setdefault(result.model, result.findings)
        self.kinds.add(result.kind)
        for name, finding in result.findings.items():
            self.calls[name][finding.call] += 1

    def headline(self) -> str:
        sentences = [f"{self.scored:,} scored, {self.refused:,} refused."]
        for name, calls in self.calls.items():
            if made := [f"{calls[call]:,} {call}" for call in Call if calls[call]]:
                sentences.append(f"{name.capitalize()}: {', '.join(made)}.")
        return " ".join(sentences)

    def notes(self) -> list[str]:
        """How to read the results."""
        notes = ["A refused input was not assessed; that does not mean normal."] if self.refused else []
        for stamp, findings in self.models.items():
            for each, finding in findings.items():
                name = each.capitalize() + f" by {stamp.name}" * (len(self.models) > 1)
                if finding.call is None:
                    notes.append(f"{name} is a research score with no call ({finding.grade}). {finding.note}")
                elif finding.prevalence is None:
                    notes.append(f"{name} is graded {finding.grade}: it follows from the outlines.")
                else:
                    notes.append(
                        f"{name} is graded {finding.grade}. {_MEANINGS.get(finding.grade, '')} "
                        f"Its probabilities assume that {finding.prevalence:.1%} of patients have it."
                    )
            notes.append(f"Model: {stamp.name}, version {stamp.version}. Other diseases were not looked for.")
        return notes
