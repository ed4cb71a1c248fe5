"""What HL7 v2 and FHIR share: observations that are gathered under a patient."""

import datetime
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from hilum.readers.columns import Column
from hilum.readers.labs.assembly import assemble
from hilum.readers.labs.observations import Observation, results_of
from hilum.readers.labs.panel import Panels


@dataclass(frozen=True)
class Subject:
    identifier: str = ""
    sex: str = ""
    born: str = ""


@dataclass
class Gathered:
    _places: dict[Hashable, int] = field(default_factory=dict)
    _subjects: list[Subject] = field(default_factory=list)
    _observations: list[Observation] = field(default_factory=list)

    def panel(self, key: Hashable, subject: Subject, when: str) -> int:
        """The number of the panel that `key` names. The age is that at `when`, the time of its first result."""
        if key not in self._places:
            self._places[key] = len(self._subjects)
            self._subjects.append(subject)
            born, then = _day(subject.born), _day(when) or datetime.date.today()
            if born:
                self.add(Observation(self._places[key], ("age",), f"{_years(born, then):.2f}e0", "years"))
        return self._places[key]

    def add(self, observation: Observation) -> None:
        self._observations.append(observation)

    def panels(self, mapping: Mapping[str, str]) -> Panels:
        fields = {
            "patient": Column.of("patient", [each.identifier for each in self._subjects]),
            "sex": Column.of("sex", [each.sex for each in self._subjects]),
        }
        return assemble(results_of(self._observations, mapping), fields, np.arange(1, len(self._subjects) + 1))


def _day(text: str) -> datetime.date | None:
    """Both standards allow a year or a month alone."""
    match = re.match(r"(\d{4})-?(\d\d)?-?(\d\d)?", text)
    try:
        return datetime.date(int(match[1]), int(match[2] or 1), int(match[3] or 1)) if match else None
    except ValueError:
        return None


def _years(born: datetime.date, then: datetime.date) -> float:
    """Whole years, as a table would state them; for an infant, a fraction."""
    whole = then.year - born.year - ((then.month, then.day) < (born.month, born.day))
    return whole if whole > 1 else (then - born).days / 365.25
