"""Put a file's results together into panels."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hilum.analytes import analyte
from hilum.analytes.names import Test
from hilum.errors import Refusal
from hilum.readers.columns import Column, Indices
from hilum.readers.labs.panel import Panels, Series
from hilum.readers.labs.person import in_years, personal
from hilum.readers.labs.results import Reading, Results
from hilum.readers.tables import column_name
from hilum.results import Reason

# One result may be given twice, in two units and rounded.
_AGREEMENT = 0.03
_MIN_NUMERIC_SHARE = 0.8
_NO_VALUES = ("patient", "label", "site", "source", "date", "view", "split", "sex", "symptoms", "")


def assemble(
    every: Iterable[Results], fields: Mapping[str, Column], lines: Indices, wanted: Collection[str] | None
) -> Panels:
    """Results of no known test are kept under their own names, if they are numbers and a model has `wanted` them."""
    count, known, unknown = len(lines), list(personal(fields)), {}
    for each in every:
        name = column_name(each.column.heading)
        if each.test.candidates:
            known += (
                [in_years(each)] if each.test.candidates[0].name == "age" and not each.test.unit else each.by_unit()
            )
        elif name not in _NO_VALUES and analyte(name).group == "other" and _is_numeric(each):
            unknown[name] = each.column.heading
            if wanted is None or name in wanted:
                known.append(replace(each, test=Test((analyte(name),), each.test.unit)))
    marks = {mark for each in known for mark in each.cells.marks}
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
    return Panels(dict(series), lines, fields, unknown)


def _enter(series: Mapping[str, Series], results: Results, readings: Sequence[Reading], mark: str) -> None:
    distinct = (
        results.converted(readings[0], mark) if len(readings) == 1 else np.full(len(results.column.texts), np.nan)
    )
    picks, rows = results.column.picks, results.rows
    faulty: dict[str, tuple[Refusal | Reason, list[int]]] = {}
    for place in np.flatnonzero(np.isnan(distinct) & ~results.cells.blank).tolist():
        fault = results.fault(results.cells[place], readings)
        faulty.setdefault(str(fault), (fault, []))[1].append(place)
    names = [readings[0][0].name] if len(readings) == 1 else [each.kept_as.name for each in results.test.candidates]
    for name in names:
        for fault, places in faulty.values():
            _mark(series[name], rows[np.isin(picks, places)], fault)
    if len(readings) == 1:
        own, given = series[names[0]], distinct[picks]
        rows, given = rows[np.isfinite(given)], given[np.isfinite(given)]
        # A yes outweighs a no, and is still a conflict.
        before = own.values[rows]
        fresh = np.isnan(before) | (readings[0][0].is_flag & (given > before))
        own.values[rows[fresh]], own.converted_by[rows[fresh]] = given[fresh], len(own.conversions)
        own.conversions.append(readings[0][1])
        cause = f"There are two different results for {readings[0][0].title}."
        conflict = Refusal("conflicting_values", cause, "Keep one, or give each its own date.")
        kept = np.where(np.isnan(before), own.values[rows], before)
        _mark(own, rows[~np.isclose(kept, given, rtol=_AGREEMENT)], conflict)


def _mark(series: Series, rows: Indices, fault: Refusal | Reason) -> None:
    if len(rows):
        series.fault_of[rows] = len(series.faults)
        series.faults.append(fault)


def _is_numeric(results: Results) -> bool:
    texts = results.column.texts
    if not any(text[:1] in "0123456789<>+-.yYnNtTfF" for text in texts[:100]):  # names and codes are many
        return False
    cells, picks = results.cells, results.column.picks
    return bool(np.isfinite(cells.numbers[picks]).sum() > _MIN_NUMERIC_SHARE * (~cells.blank[picks]).sum())
