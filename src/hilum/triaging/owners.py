"""Whether the inputs are one patient's, and what they add to the nurse's observations."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from hilum.analytes import analyte, in_group
from hilum.readers import Content, LabPanel
from hilum.screening.screener import Screened
from hilum.triaging.bedside import Bedside

_AGES_APART_YEARS = 2


def not_one_patient(screened: Sequence[Screened], bedside: Bedside) -> str | None:
    """An input that adds nothing to the answer only raises a doubt."""
    for one, other in pairwise(each.result for each in screened):
        if (other.row or 0) > 1 and not (one.patient and one.patient.casefold() == (other.patient or "").casefold()):
            return f"The rows of {other.input} name different patients, or do not say whose they are."
    used = [each for each in screened if each.assessment or filed(each.content, bedside).keys() - {"age"}]
    for first, second in combinations(used, 2):
        if first.content and second.content and first.content.patient.differs_from(second.content.patient):
            return f"{first.result.input} and {second.result.input} name different patients."
    return None


def filed(content: Content | None, bedside: Bedside) -> dict[str, float]:
    """The vital signs and symptoms that an input adds, and its age if the nurse gave none."""
    values = {name: content.value(name) for name in _signs()} if isinstance(content, LabPanel) else {}
    if content and "age" not in bedside.numbers:
        values["age"] = content.age_years
    return {name: value for name, value in values.items() if value is not None and value != bedside.numbers.get(name)}


def doubts(screened: Sequence[Screened], bedside: Bedside) -> Iterator[str]:
    contents = [(each.result.title, each.content) for each in screened if each.content]
    for title, content in contents:
        age, male = content.age_years, content.patient.male
        if any(content.patient.differs_from(other.patient) for _, other in contents):
            yield f"Check that {title} is this patient's: the inputs name more than one."
        elif age is not None and abs(age - bedside.numbers.get("age", age)) > _AGES_APART_YEARS:
            yield f"Check that {title} is this patient's, and recent: it gives another age."
        elif male is not None and male != bedside.numbers.get("male", male):
            yield f"Check that {title} is this patient's: it gives another sex."
        if isinstance(content, LabPanel):
            unread = (analyte(name) for name in _signs() if content.is_faulty(name))
            for what in dict.fromkeys("symptoms" if each.group == "symptom" else each.title for each in unread):
                yield f"Read the {what} in {title} yourself: it could not be read for sure, and may be a danger sign."


def _signs() -> list[str]:
    return in_group("vital") + in_group("symptom")
