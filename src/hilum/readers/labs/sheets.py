"""Panels from a table, which has a row for each patient or a row for each result."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hilum.analytes.names import identify
from hilum.analytes.units import parse_unit
from hilum.readers.columns import Column, Table
from hilum.readers.labs.assembly import assemble
from hilum.readers.labs.observations import Observation, named_test, results_of
from hilum.readers.labs.panel import Panels
from hilum.readers.labs.results import Results
from hilum.readers.tables import column_name, column_names, malformed
from hilum.readers.values import FIELD_ALIASES, is_blank, words

# Beside a file's path, an `id` may be the picture's.
_ALIASES = FIELD_ALIASES | dict.fromkeys(("id", "pid"), "patient")
_LONG_PARTS = {
    "name": ("test", "test_name", "analyte", "parameter", "component", "observation", "investigation", "assay"),
    "code": ("loinc", "loinc_code", "code", "test_code"),
    "value": ("value", "result", "result_value", "test_result", "valuenum"),
    "unit": ("unit", "units", "uom", "result_unit"),
    "specimen": ("specimen", "specimen_type", "sample_type", "material"),
}


def header_merit(headings: Sequence[str], mapping: Mapping[str, str], wanted: Collection[str]) -> int:
    """How many of a row's cells name a value. `wanted` are the columns of a site's own models."""
    tests = sum(
        (column_name(heading) in wanted and not identify(heading).candidates)
        or words(heading) in mapping
        or any(each.group != "person" for each in identify(heading).candidates)
        for heading in headings
    )
    names = column_names(headings, _ALIASES)
    if _long_parts(names):
        return len(headings) + len(_LONG_PARTS)
    return tests and tests + len({"patient", "age", "sex"}.intersection(names))


def read_panels(table: Table, mapping: Mapping[str, str]) -> Panels:
    renamed = [replace(each, heading=_field_heading(each.heading, mapping)) for each in table.columns]
    table = replace(table, columns=renamed)
    names = column_names([each.heading for each in table.columns], _ALIASES)
    for name in ("patient", "label", "sex"):
        if names.count(name) > 1:
            raise malformed(f"has two columns for '{name}'", "Rename or remove one.")
    if parts := _long_parts(names):
        return _from_long(table, names, parts, mapping)
    table, units = _without_row_of_units(table)
    return _panels(table, names, units, [], mapping)


def _field_heading(heading: str, mapping: Mapping[str, str]) -> str:
    meaning = mapping.get(words(heading), "")
    return meaning if meaning in _ALIASES.values() or meaning in _LONG_PARTS or meaning == "test" else heading


def _panels(
    table: Table, names: Sequence[str], units: Sequence[str], results: list[Results], mapping: Mapping[str, str]
) -> Panels:
    fields, rows = {}, np.arange(len(table.lines))
    for column, name, unit in zip(table.columns, names, units, strict=True):
        found = named_test([column.heading], unit, mapping)
        if found and name and (name == "age" or not found[1].candidates):
            fields[name] = column
        if found and (found[1].candidates or name not in _ALIASES.values()):
            results.append(Results(found[1], replace(column, heading=found[0]), rows))
    return assemble(results, fields, table.lines, table.sheet)


def _without_row_of_units(table: Table) -> tuple[Table, list[str]]:
    """Units may stand under the headings, or in a column beside each test."""
    first = [each.texts[each.picks[0]].strip("()[]") if len(table.lines) else "" for each in table.columns]
    under_tests = [text for text, each in zip(first, table.columns, strict=True) if identify(each.heading).candidates]
    if sum(bool(parse_unit(text)) for text in under_tests) > len(under_tests) / 2:
        return table.rows(np.arange(1, len(table.lines))), [text if parse_unit(text) else "" for text in first]
    by_name = {column_name(each.heading): each for each in table.columns}

    def with_units(column: Column) -> Column:
        beside = next(
            filter(None, (by_name.get(f"{column_name(column.heading)}_{end}") for end in _LONG_PARTS["unit"])), None
        )
        if beside is None:
            return column
        pairs = zip(column.cells(), beside.cells(), strict=True)
        return Column.of(column.heading, [text if is_blank(text) else f"{text} {unit}" for text, unit in pairs])

    return replace(table, columns=list(map(with_units, table.columns))), [""] * len(first)


def _long_parts(names: Sequence[str]) -> dict[str, int]:
    """The places of a long table's own columns; none if it is not one."""
    places = {part: [names.index(each) for each in known if each in names] for part, known in _LONG_PARTS.items()}
    parts = {part: found[0] for part, found in places.items() if found}
    return parts if "value" in parts and parts.keys() & {"name", "code"} else {}


def _from_long(table: Table, names: Sequence[str], parts: Mapping[str, int], mapping: Mapping[str, str]) -> Panels:
    """A panel is one patient's results of one date. Its other columns are taken from its first row."""
    blank = [""] * len(table.lines)
    name, code, value, unit, specimen = (
        table.columns[parts[part]].cells() if part in parts else blank for part in _LONG_PARTS
    )
    patients, dates = (
        _filled_down(table.columns[names.index(each)].cells()) if each in names else blank
        for each in ("patient", "date")
    )
    places: dict[tuple[str, str], int] = {}
    first_rows, observations = list[int](), list[Observation]()
    for row, (patient, date) in enumerate(zip(patients, dates, strict=True)):
        if not name[row] + code[row]:
            continue
        day, _, time = date.replace("T", " ").rpartition(" ") if ":" in date else (date, "", "")
        panel = places.setdefault((patient.casefold(), day), len(places))
        if panel == len(first_rows):
            first_rows.append(row)
        if not is_blank(value[row]) and is_blood(specimen[row]):
            observations.append(Observation(panel, (code[row], name[row]), value[row], unit[row], (time.zfill(8),)))
    others = [place for place in range(len(names)) if place not in parts.values()]
    rest = replace(table, columns=[table.columns[place] for place in others]).rows(np.array(first_rows, np.intp))
    panels = _panels(
        rest, [names[place] for place in others], [""] * len(others), list(results_of(observations, mapping)), mapping
    )
    return replace(panels, unknown={key: text for key, text in panels.unknown.items() if key not in names})


def is_blood(specimen: str) -> bool:
    """Unless it names another fluid."""
    return not any(word in specimen.casefold() for word in ("urin", "csf", "spinal", "pleural", "ascit", "fluid"))


def _filled_down(cells: list[str]) -> list[str]:
    """Merged cells name a patient on the first row alone. Where others are repeated, a gap is only a gap."""
    if any(one and one == other for one, other in pairwise(cells)):
        return cells
    for row in range(1, len(cells)):
        cells[row] = cells[row] or cells[row - 1]
    return cells
