"""A table with a row for each result, regrouped by panel."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hilum.readers.columns import Table
from hilum.readers.labs.observations import FINALITY, NO_RESULT, Observation, is_blood
from hilum.readers.values import is_blank

PARTS = {
    "test": ("test", "test_name", "analyte", "parameter", "component", "observation", "investigation", "assay"),
    "code": ("loinc", "loinc_code", "code", "test_code"),
    "value": ("value", "result", "result_value", "test_result", "valuenum"),
    "unit": ("unit", "units", "uom", "result_unit"),
    "comparator": ("comparator", "operator", "qualifier"),
    "status": ("status", "result_status"),
    "specimen": ("specimen", "specimen_type", "sample_type", "material", "fluid"),
    "order": ("panel", "order", "order_name", "battery", "category", "section"),
}
_IDENTIFYING = re.compile(
    r"(?!test|item|result|row).*(?:^|_)(?:id|no|nr|number|name|patient|subject|accession|sample)(?:_.*)?"
)
_TIME = re.compile(r"(.*?)[T\s]*(\d{1,2}):(\d\d)(?::(\d\d))?[\d.]*\s*(?:([AP])\.?M)?.*", re.IGNORECASE)


def long_parts(names: Sequence[str]) -> dict[str, int]:
    """The places of a long table's own columns; none if it is not one."""
    places = {part: [names.index(each) for each in known if each in names] for part, known in PARTS.items()}
    parts = {part: found[0] for part, found in places.items() if found}
    return parts if "value" in parts and parts.keys() & {"test", "code"} else {}


def regrouped(table: Table, names: Sequence[str], parts: Mapping[str, int]) -> tuple[Table, list[Observation]]:
    """The first row of each panel, which is one patient's results of one day, and the results."""
    blank = [""] * len(table.lines)
    columns = [table.columns[parts[part]].cells() if part in parts else blank for part in PARTS]
    # Without a `patient`, whatever may tell patients apart does, and a test that comes twice is a conflict.
    owners = ["patient"] if "patient" in names else [name for name in names if _IDENTIFYING.fullmatch(name)]
    owners = [name for name in owners if names.index(name) not in parts.values()]
    dates, *keys = (
        _filled_down(table.columns[names.index(each)].cells()) if each in names else blank for each in ("date", *owners)
    )
    times = {text: _day_and_time(text) for text in set(dates)}
    places: dict[tuple[str, ...], int] = {}
    first_rows, observations = list[int](), list[Observation]()
    for row, (test, code, value, unit, comparator, status, specimen, order) in enumerate(zip(*columns, strict=True)):
        if not test + code:
            continue
        day, time = times[dates[row]]
        panel = places.setdefault((day, *(each[row].casefold() for each in keys)), len(places))
        if panel == len(first_rows):
            first_rows.append(row)
        if not is_blank(value) and status.casefold() not in NO_RESULT and is_blood(f"{specimen} {order}"):
            rank = (time * ("patient" in names), FINALITY.get(status.casefold(), 0))
            observations.append(Observation(panel, (code, test), comparator.strip("=") + value, unit, rank))
    others = [column for place, column in enumerate(table.columns) if place not in parts.values()]
    return replace(table, columns=others).rows(np.array(first_rows, np.intp)), observations


def _day_and_time(text: str) -> tuple[str, int]:
    """The time is in seconds from midnight."""
    if not (match := _TIME.fullmatch(text)):
        return text, 0
    hours = int(match[2]) % 12 + 12 * (match[5].upper() == "P") if match[5] else int(match[2])
    return match[1], 3600 * hours + 60 * int(match[3]) + int(match[4] or 0)


def _filled_down(cells: list[str]) -> list[str]:
    """Merged cells name a patient on the first row alone. Where others are repeated, a gap is only a gap."""
    if any(one and one == other for one, other in pairwise(cells)):
        return cells
    for row in range(1, len(cells)):
        cells[row] = cells[row] or cells[row - 1]
    return cells
