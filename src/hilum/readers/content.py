"""What every kind of input has in common."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Patient:
    """What an input says about whose it is."""

    identity: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those of `id`, `name` and `birth_date` that it states."""
    age_years: float | None = None

    def completed(self, values: Mapping[str, float]) -> "Patient":
        return Patient(self.identity, values.get("age") if self.age_years is None else self.age_years)

    def differs_from(self, other: "Patient") -> bool:
        """A name may lack its later parts, as a middle name that one system does not keep."""
        for part in self.identity.keys() & other.identity.keys():
            own, theirs = (re.findall(r"[^\W_]+", each.identity[part].casefold()) for each in (self, other))
            shared = min(len(own), len(theirs)) if part == "name" else None
            if "".join(own) != "".join(theirs) and own[:shared] != theirs[:shared]:
                return True
        return False


NOBODY = Patient()


class Content:
    """A decoded input: a `Radiograph`, `CTVolume`, `Recording` or `LabPanel`."""

    __slots__ = ()

    @property
    def description(self) -> str:
        """What this is, such as 'a CT scan'."""
        raise NotImplementedError

    @property
    def fingerprint(self) -> bytes | memoryview:
        """Bytes that a renamed or re-tagged copy shares."""
        raise NotImplementedError

    @property
    def patient(self) -> Patient:
        return NOBODY

    @property
    def age_years(self) -> float | None:
        return self.patient.age_years

    def completed(self, values: Mapping[str, float]) -> "Content":
        """A copy that takes from `values`, by analyte, what it can hold and does not state itself."""
        raise NotImplementedError
