"""Read a table as people save it: CSV with any usual separator, or a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hilum.errors import UsageError

MAX_TABLE_BYTES = 256 * 2**20
MAX_TITLE_ROWS = 50
_SEPARATORS = ",;\t|"
_SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_Lines = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """The cells of one row by column name, trimmed. `line` is the row's number as an editor shows it."""

    line: int
    cells: dict[str, str]


def column_name(heading: str) -> str:
    """`Patient ID`, `patient-id` and `patient_id` are one name."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def read_table(path: Path, key: str, aliases: Mapping[str, str]) -> list[Row]:
    """The rows under the first row that has a column called `key`, by that name or by an alias."""
    for lines in _readings(path, _load(path)):
        try:
            for _, cells in islice(lines, MAX_TITLE_ROWS):
                headings = list(map(column_name, cells))
                # An alias stands in only for a column that is missing.
                names = [each if aliases.get(each, each) in headings else aliases[each] for each in headings]
                if key in names and len(list(filter(None, names))) > 1:
                    return list(_rows(path, headings, names, lines))
        except csv.Error as error:
            raise invalid_table(path, f"is not valid CSV ({error})", "Look for a stray quotation mark.") from error
    raise invalid_table(path, f"has no header row with a '{key}' column among others", "Add one above the rows.")


def invalid_table(path: Path, problem: str, remedy: str) -> UsageError:
    return UsageError("invalid_table", f"{path} {problem}.", remedy)


def _load(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise invalid_table(path, f"cannot be read: {error.strerror}", "Check the path.") from error
    if len(data) > MAX_TABLE_BYTES:
        raise invalid_table(path, f"is larger than {MAX_TABLE_BYTES // 2**20} MB", "Split it.")
    return data


def _readings(path: Path, data: bytes) -> Iterator[_Lines]:
    """Each way in which the file might hold the table: its sheets, or its text under each separator."""
    if data.startswith(_SPREADSHEET_MAGIC):
        yield from _sheets(path, data)
        return
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise invalid_table(path, "is not UTF-8 text", "Save it as 'CSV UTF-8' or as xlsx.") from error
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        yield ((reader.line_num, cells) for cells in reader)


def _sheets(path: Path, data: bytes) -> Iterator[_Lines]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield enumerate(([_cell_text(cell) for cell in row] for row in rows), 1)
    except CalamineError as error:
        raise invalid_table(path, "is not a readable spreadsheet", "Save it again as xlsx or CSV.") from error


def _cell_text(cell: object) -> str:
    # A spreadsheet holds patient 12 as 12.0.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _rows(path: Path, headings: list[str], names: list[str], lines: Iterable[tuple[int, list[str]]]) -> Iterator[Row]:
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise invalid_table(path, f"has two columns for '{repeated}'", "Rename or remove one.")
    for line, raw in lines:
        cells = [cell.strip() for cell in raw]
        if any(cells[len(names) :]):
            raise invalid_table(
                path,
                f"has more cells in line {line} than in its header",
                "Quote values that hold the separator.",
            )
        # Tables that were pasted together repeat their header.
        repeats_header = (
            bool(cells) and column_name(cells[0]) == headings[0] and list(map(column_name, cells)) == headings
        )
        if any(cells) and not repeats_header:
            padded = cells + [""] * (len(names) - len(cells))
            yield Row(line, {name: cell for name, cell in zip(names, padded, strict=False) if name})
