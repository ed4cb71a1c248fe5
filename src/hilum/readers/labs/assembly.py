"""Put a file's results together into panels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hilum.analytes import analyte, in_group
from hilum.analytes.names import Test, identify
from hilum.errors import Refusal
from hilum.readers import values
from hilum.readers.columns import Column, Indices
from hilum.readers.labs.panel import Panels, Series
from hilum.readers.labs.results import Reading, Results
from hilum.readers.tables import column_name
from hilum.results import Reason

# One result may be given twice, in two units and rounded.
_AGREEMENT = 0.03
_MIN_NUMERIC_SHARE = 0.8
_SEXES = {"M": "yes", "F": "no"}
_NO_VALUES = ("patient", "label", "site", "source", "date", "view", "split", "sex", "symptoms", "")


def assemble(
    every: Iterable[Results], fields: Mapping[str, Column], lines: Indices, sheet: str | None = None
) -> Panels:
    """Results of no known test are kept under their own names, if they are numbers, for a site's own model."""
    count, known, unknown = len(lines), list(_personal(fields)), {}
    for each in every:
        name = column_name(each.column.heading)
        if each.test.candidates:
            known += [_ages(each)] if each.test.candidates[0].name == "age" and not each.test.unit else each.by_unit()
        elif name not in _NO_VALUES and analyte(name).group == "other" and _is_numeric(each):
            unknown[name] = each.column.heading
            known.append(replace(each, test=Test((analyte(name),), each.test.unit)))
    marks = {cell.mark for each in known for cell in each.cells if cell.mark and not cell.may_be_thousands}
    mark = marks.pop() if len(marks) == 1 else ""

    readings = {each: each.readings(mark) for each in known}
    # Beside a column of counts, a second `Eosinophils` is the percentage.
    taken = {
        found[0][0].name
        for each, found in readings.items()
        if len(each.test.candidates) == 1 and len(each.rows) == count and found
    }
    series: dict[str, Series] = defaultdict(lambda: Series.empty(count))
    for each, found in readings.items():
        _enter(series, each, found if len(found) == 1 else each.readings(mark, taken), mark)
    return Panels(dict(series), lines, fields, unknown, sheet)


def _enter(series: Mapping[str, Series], results: Results, readings: Sequence[Reading], mark: str) -> None:
    distinct = results.converted(readings[0], mark) if len(readings) == 1 else np.full(len(results.cells), np.nan)
    picks, rows = results.column.picks, results.rows
    faulty: dict[str, tuple[Refusal | Reason, list[int]]] = {}
    for place in np.flatnonzero(np.isnan(distinct)).tolist():
        if (cell := results.cells[place]).form != "blank":
            fault = results.fault(cell, readings)
            faulty.setdefault(str(fault), (fault, []))[1].append(place)
    names = [readings[0][0].name] if len(readings) == 1 else [each.kept_as.name for each in results.test.candidates]
    for name in names:
        for fault, places in faulty.values():
            _mark(series[name], rows[np.isin(picks, places)], fault)
    if len(readings) == 1:
        own, given = series[names[0]], distinct[picks]
        rows, given = rows[np.isfinite(given)], given[np.isfinite(given)]
        fresh = np.isnan(own.values[rows])
        own.values[rows[fresh]], own.converted_by[rows[fresh]] = given[fresh], len(own.conversions)
        own.conversions.append(readings[0][1])
        cause = f"There are two different results for {readings[0][0].title}."
        conflict = Refusal("conflicting_values", cause, "Keep one, or give each its own date.")
        _mark(own, rows[~np.isclose(own.values[rows], given, rtol=_AGREEMENT)], conflict)


def _mark(series: Series, rows: Indices, fault: Refusal | Reason) -> None:
    if len(rows):
        series.fault_of[rows] = len(series.faults)
        series.faults.append(fault)


def _is_numeric(results: Results) -> bool:
    texts = results.column.texts
    if not any(text[:1] in "0123456789<>+-.yYnNtTfF" for text in texts[:100]):  # names and codes are many
        return False
    forms = np.array([cell.form for cell in results.cells])[results.column.picks]
    return bool(np.isin(forms, ("number", "answer")).sum() > _MIN_NUMERIC_SHARE * (forms != "blank").sum())


def _ages(results: Results) -> Results:
    """Ages are also written as `063Y`, `90+` or `18 months`."""

    def in_years(text: str) -> str:
        try:
            return f"{values.age_years(text):.4f}".rstrip("0").rstrip(".") + "e0" * ("." in text)
        except ValueError:
            return text

    texts = list(map(in_years, results.column.texts))
    return Results(Test(results.test.candidates, "years"), replace(results.column, texts=texts), results.rows)


def _personal(fields: Mapping[str, Column]) -> Iterable[Results]:
    """A column of sexes, or of listed symptoms, as answers."""
    if sexes := fields.get("sex"):
        # 0, 1 and 2 mean different things at different sites.
        answers = [text if values.is_blank(text) else _SEXES.get(values.sex(text), "unclear") for text in sexes.texts]
        yield Results(identify("male"), replace(sexes, texts=answers), np.arange(len(sexes.picks)))
    if listed := fields.get("symptoms"):
        named = [_symptoms(text) for text in listed.texts]
        for name in in_group("symptom"):
            answers = ["" if each is None else str(name in each) for each in named]
            yield Results(Test((analyte(name),)), replace(listed, texts=answers), np.arange(len(listed.picks)))


def _symptoms(text: str) -> set[str] | None:
    """None where the cell does not say: it is empty, or names nothing that is known."""
    parts = text.replace(",", ";").replace("|", ";").split(";")
    named = {each.name for part in parts for each in identify(part).candidates}
    return named if named or values.words(text) in ("none", "no", "asymptomatic") else None
