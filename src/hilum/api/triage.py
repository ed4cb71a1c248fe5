"""One answer for one patient."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, islice, pairwise
from pathlib import Path

from hilum.analytes import in_group
from hilum.api import StrPath, as_list
from hilum.api.models import open_screener
from hilum.errors import UsageError
from hilum.readers import Content, Input, LabPanel, find_inputs
from hilum.reports.destinations import check_page
from hilum.screening.screener import Screened, Screener
from hilum.triaging.bedside import Bedside
from hilum.triaging.decision import decide
from hilum.triaging.joining import joined
from hilum.triaging.outcome import Level, Triage
from hilum.triaging.rules import load_rules

MAX_INPUTS = 200
_AGES_APART_YEARS = 2


def triage(
    paths: StrPath | Iterable[StrPath] = (),
    *,
    age: float | None = None,
    sex: str | None = None,
    spo2: float | None = None,
    on_oxygen: bool = False,
    respiratory_rate: float | None = None,
    temperature: float | None = None,
    symptoms: str | Iterable[str] = (),
    models: StrPath | Sequence[StrPath] = (),
    rules: StrPath | None = None,
    report: StrPath | None = None,
) -> Triage:
    """Triage one patient, whose inputs are all those under `paths`. `age` is in years, and `temperature` in °C.

    >>> hilum.triage(["film.dcm", "labs.csv"], age=67, spo2=93, respiratory_rate=24, symptoms=["cough"]).level

    Raises `UsageError` if the inputs name different patients.
    """
    numbers = {"age": age, "spo2": spo2, "respiratory_rate": respiratory_rate, "temperature": temperature}
    bedside = Bedside.of(numbers, sex, [symptoms] if isinstance(symptoms, str) else symptoms, on_oxygen)
    table = load_rules(None if rules is None else Path(rules))
    if report is not None:
        check_page(Path(report))
    every = open_screener(models).models
    screener = Screener([model for model in every if not model.modality.joins])
    page = None if report is None else Path(report).resolve()
    found = find_inputs(map(Path, as_list(paths)), skip=lambda path: path == page, columns=screener.columns)
    inputs = list(islice(found, MAX_INPUTS + 1))
    screened = [] if len(inputs) > MAX_INPUTS else list(_screened(screener, inputs, bedside))
    if problem := _not_one_patient(inputs, screened, bedside):
        alone = " The vital signs and symptoms alone are urgent." * (decide(table, bedside, ()).level == Level.URGENT)
        raise UsageError("different_patients", problem, f"Give the inputs of one patient.{alone}")

    ages = [
        years for each in screened if each.assessment and each.content and (years := each.content.age_years) is not None
    ]
    if ages:  # the highest is the latest
        bedside = replace(bedside, numbers={"age": max(ages)} | dict(bedside.numbers))
    results = [model.contrasted(result) if model and result.explanation else result for result, model, _, _ in screened]
    results += filter(None, (joined(model, screened, bedside.numbers) for model in every if model.modality.joins))
    outcome = decide(table, bedside, results, [_filed(each.content, bedside) for each in screened])
    outcome = replace(outcome, next_actions=(*outcome.next_actions, *_doubts(screened, bedside)))
    if report is not None:
        from hilum.reports.triage import write_triage

        write_triage(outcome, bedside.described(), Path(report))
    return replace(outcome, results=tuple(replace(each, explanation=None) for each in outcome.results))


def _screened(screener: Screener, inputs: Sequence[Input], bedside: Bedside) -> Iterator[Screened]:
    """An input that states no age gets the patient's, so that a model's population holds for it too."""

    def read(given: Input) -> Content:
        return given.read().completed(bedside.numbers)

    return screener.screen(replace(each, read=partial(read, each)) for each in inputs)


def _not_one_patient(inputs: Sequence[Input], screened: Sequence[Screened], bedside: Bedside) -> str | None:
    """A refused input adds nothing to the answer, so it only raises a doubt."""
    if len(inputs) > MAX_INPUTS:
        return f"There are more than {MAX_INPUTS} inputs."
    for one, other in pairwise(inputs):
        if (
            other.row
            and other.row > 1
            and not (one.patient and one.patient.casefold() == (other.patient or "").casefold())
        ):
            return f"The rows of {other.name} name different patients, or do not say whose they are."
    used = [each for each in screened if each.assessment or _filed(each.content, bedside)]
    for one, other in combinations(used, 2):
        if one.content and other.content and one.content.patient.differs_from(other.content.patient):
            return f"{one.result.input} and {other.result.input} name different patients."
    return None


def _filed(content: Content | None, bedside: Bedside) -> Mapping[str, float]:
    """The vital signs and symptoms that a panel adds."""
    names = in_group("vital") + in_group("symptom")
    values = {name: content.value(name) for name in names} if isinstance(content, LabPanel) else {}
    return {name: value for name, value in values.items() if value is not None and value != bedside.numbers.get(name)}


def _doubts(screened: Sequence[Screened], bedside: Bedside) -> Iterator[str]:
    patients = [(each.result.title, each.content.patient) for each in screened if each.content]
    for title, patient in patients:
        own = patient.age_years
        if any(patient.differs_from(other) for _, other in patients):
            yield f"Check that {title} is this patient's: the inputs name more than one."
        elif own is not None and abs(own - bedside.numbers.get("age", own)) > _AGES_APART_YEARS:
            yield f"Check that {title} is this patient's, and recent: it gives another age."
