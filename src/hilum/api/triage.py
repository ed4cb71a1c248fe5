"""One answer for one patient."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path

from hilum.analytes import analyte
from hilum.api import StrPath, as_list
from hilum.api.models import open_model, screener_of
from hilum.errors import UsageError
from hilum.readers import Content, Input, find_inputs
from hilum.reports.destinations import check_page
from hilum.screening.model import Model
from hilum.screening.screener import Screened, Screener
from hilum.triaging.bedside import Bedside
from hilum.triaging.decision import decide
from hilum.triaging.joining import joined
from hilum.triaging.outcome import Level, Triage
from hilum.triaging.owners import doubts, filed, not_one_patient
from hilum.triaging.rules import load_rules

MAX_INPUTS = 200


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
    screener, bedside_models = _models(models)
    page = None if report is None else Path(report).resolve()
    found = find_inputs(map(Path, as_list(paths)), skip=lambda path: path == page, columns=screener.columns)
    inputs = list(islice(found, MAX_INPUTS + 1))
    too_many = len(inputs) > MAX_INPUTS
    screened = [] if too_many else list(_screened(screener, inputs, bedside))
    if problem := f"There are over {MAX_INPUTS} inputs." if too_many else not_one_patient(screened, bedside):
        alone = " The vital signs and symptoms alone are urgent." * (decide(table, bedside, ()).level == Level.URGENT)
        raise UsageError("different_patients", problem, f"Give the inputs of one patient.{alone}")

    added = [filed(each.content, bedside) for each in screened]
    # The age of a refused input can only raise the level. Of the others', the highest is the latest.
    if ages := [own["age"] for own, each in zip(added, screened, strict=True) if "age" in own and each.assessment]:
        bedside = replace(bedside, numbers={**bedside.numbers, "age": max(ages)})
    results = [model.contrasted(result) if model and result.explanation else result for result, model, _, _ in screened]
    results += filter(None, (joined(model, screened, bedside.numbers) for model in bedside_models))
    outcome = decide(table, bedside, results, added)
    outcome = replace(outcome, next_actions=(*outcome.next_actions, *doubts(screened, bedside)))
    if report is not None:
        from hilum.reports.triage import write_triage

        write_triage(outcome, bedside.described(), Path(report))
    return replace(outcome, results=tuple(replace(each, explanation=None) for each in outcome.results))


def _models(names: StrPath | Sequence[StrPath]) -> tuple[Screener, list[Model]]:
    """A model of symptoms and vital signs, or one that joins results, takes no starter's place."""

    def reads_no_file(model: Model) -> bool:
        groups = {analyte(name).group for name in model.bundle.card.columns}
        return model.modality.joins or set() < groups <= {"symptom", "vital", "person"}

    opened = [open_model(name) for name in as_list(names)]
    return screener_of(list(filterfalse(reads_no_file, opened))), list(filter(reads_no_file, opened))


def _screened(screener: Screener, inputs: Sequence[Input], bedside: Bedside) -> Iterator[Screened]:
    """An input that states no age gets the patient's, so that a model's population holds for it too."""

    def read(given: Input) -> Content:
        return given.read().completed(bedside.numbers)

    return screener.screen(replace(each, read=partial(read, each)) for each in inputs)
