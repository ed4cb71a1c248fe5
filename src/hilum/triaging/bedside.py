"""What a nurse observes: age, sex, vital signs and symptoms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from hilum.analytes import analyte, in_group
from hilum.analytes.names import identify
from hilum.errors import UsageError
from hilum.readers import values

NO_SYMPTOMS = "none"
VITALS = ("spo2", "respiratory_rate", "temperature")


def vocabulary() -> list[str]:
    return [*map(spoken, in_group("symptom")), NO_SYMPTOMS]


def spoken(name: str) -> str:
    return name.replace("_", "-")


@dataclass(frozen=True)
class Bedside:
    """What was not observed is absent. Once any symptom is stated, the others count as denied."""

    numbers: Mapping[str, float] = field(default_factory=dict)
    """By analyte: the age, `male`, the vital signs, and 1 or 0 for each symptom."""
    on_oxygen: bool = False

    @classmethod
    def of(cls, numbers: Mapping[str, float | None], sex: str | None, symptoms: Iterable[str], on_oxygen: bool) -> Self:
        """Raises `UsageError` for what cannot be meant."""
        given = {name: float(value) for name, value in numbers.items() if value is not None}
        for name, value in given.items():
            known = analyte(name)
            if not known.plausible[0] <= value <= known.plausible[1]:
                remedy = f"Give it in {known.unit}, from {known.plausible[0]} to {known.plausible[1]}."
                raise UsageError("implausible_value", f"{known.title} is not plausible.", remedy)
        if sex is not None and values.sex(sex) not in ("other", "o", "x", "u", "unknown"):
            if values.sex(sex) not in ("M", "F"):
                raise UsageError("unknown_sex", "The sex is not understood.", "Give F, M, other or unknown.")
            given["male"] = float(values.sex(sex) == "M")
        if stated := {_symptom(part) for text in symptoms for part in text.split(",")}:
            given |= {name: float(name in stated) for name in in_group("symptom")}
        return cls(given, on_oxygen)

    def described(self) -> list[str]:
        known = [(analyte(name), value) for name, value in self.numbers.items()]
        measured = [f"{each.title} {value:g} {each.unit}" for each, value in known if each.unit]
        sex = [("Female", "Male")[int(self.numbers["male"])]] if "male" in self.numbers else []
        present = [each.title for each, value in known if each.group == "symptom" and value]
        return [*sex, *measured, *["On oxygen"] * self.on_oxygen, *present]


def _symptom(text: str) -> str:
    found = [each.name for each in identify(text).candidates if each.group == "symptom"]
    if not found and values.words(text) != NO_SYMPTOMS:
        raise UsageError(
            "unknown_symptom", f"'{text}' is not a listed symptom.", f"Choose from: {', '.join(vocabulary())}."
        )
    return found[0] if found else NO_SYMPTOMS
