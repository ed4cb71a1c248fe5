"""Read a table as people save it: CSV with any usual separator, or a spreadsheet."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hilum.errors import Refusal, UsageError
from hilum.readers.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS, MAX_TITLE_ROWS

_SEPARATORS = ",;\t|"
_SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ROWS_AT_ONCE = 256

Indices = NDArray[np.intp]
_Lines = Iterator[tuple[int, Sequence[object]]]


@dataclass(frozen=True, eq=False)
class Column:
    """Cells repeat, so each distinct text is kept and parsed once. `picks` has each row's place in `texts`."""

    heading: str
    texts: Sequence[str]
    picks: Indices

    @classmethod
    def of(cls, heading: str, cells: Sequence[str]) -> "Column":
        places: dict[str, int] = defaultdict(count().__next__)
        picks = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
        return cls(heading, list(places), picks)

    def cells(self) -> list[str]:
        return list(map(self.texts.__getitem__, self.picks.tolist()))

    def where(self, test: Callable[[str], bool]) -> NDArray[np.bool_]:
        return np.fromiter(map(test, self.texts), bool, len(self.texts))[self.picks]

    def rows(self, chosen: Indices) -> "Column":
        kept, picks = np.unique(self.picks[chosen], return_inverse=True)
        return Column(self.heading, [self.texts[index] for index in kept.tolist()], picks)


@dataclass(frozen=True, eq=False)
class Table:
    """Trimmed cells, without empty rows and repeated headers."""

    columns: Sequence[Column]
    lines: Indices
    """Each row's number as an editor shows it."""
    sheet: str | None = None

    def rows(self, chosen: Indices) -> "Table":
        return Table([column.rows(chosen) for column in self.columns], self.lines[chosen], self.sheet)


def column_name(heading: str) -> str:
    """`Patient ID`, `patient-id` and `patient_id` are one name."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def column_names(headings: Sequence[str], aliases: Mapping[str, str]) -> list[str]:
    """An alias stands in only for a column that is missing, and the first in `aliases` wins."""
    names = list(map(column_name, headings))
    for alias, name in aliases.items():
        if alias in names and name not in names:
            names[names.index(alias)] = name
    return names


def starts_like_spreadsheet(head: bytes) -> bool:
    return head.startswith(_SPREADSHEET_MAGIC)


def read_tables(data: bytes, merit: Callable[[Sequence[str]], int]) -> Iterator[Table]:
    """The table of a text file, or of each sheet. Its header is the early row of most `merit`, if any has some."""
    try:
        if starts_like_spreadsheet(data):
            sheets = [(name, [lines]) for name, lines in _sheets(data)]
        else:
            text = data.decode("utf-8-sig")
            sheets = [("", [_csv_lines(text, separator) for separator in _SEPARATORS])]
        headed = [(name, found) for name, readings in sheets if (found := _under_header(readings, merit))]
        for name, (headings, lines) in headed:
            yield _table(headings, lines, name if len(headed) > 1 else None)
    except UnicodeDecodeError as error:
        raise malformed("is not UTF-8 text", "Save it as 'CSV UTF-8' or as xlsx.") from error
    except csv.Error as error:
        raise malformed(f"is not valid CSV ({error})", "Look for a stray quotation mark.") from error


def malformed(problem: str, remedy: str) -> Refusal:
    return Refusal("invalid_table", f"The table {problem}.", remedy)


def invalid_table(path: Path, problem: str, remedy: str) -> UsageError:
    return UsageError("invalid_table", f"{path} {problem}.", remedy)


def _under_header(readings: Sequence[_Lines], merit: Callable[[Sequence[str]], int]) -> tuple[list[str], _Lines] | None:
    best, found = 0, None
    for lines in readings:
        early = list(islice(lines, MAX_TITLE_ROWS))
        for place, (_, cells) in enumerate(early):
            headings = list(map(_cell_text, cells))
            if len(list(filter(None, headings))) > 1 and (worth := merit(headings)) > best:
                best, found = worth, (headings, chain(early[place + 1 :], lines))
    return found


def _csv_lines(text: str, separator: str) -> _Lines:
    lines = map(re.Match.group, re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)


def _sheets(data: bytes) -> Iterator[tuple[str, _Lines]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            _check_size((sheet.total_height + 1) * (sheet.total_width + 1))
            yield name, enumerate(sheet.to_python(skip_empty_area=False), 1)
    except CalamineError as error:
        raise malformed("is not a readable spreadsheet", "Save it again as xlsx or CSV.") from error


def _cell_text(cell: object) -> str:
    # A spreadsheet holds patient 12 as 12.0.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def _table(headings: list[str], lines: _Lines, sheet: str | None) -> Table:
    width = len(headings)
    places: dict[object, int] = defaultdict(count().__next__)
    numbers: list[int] = []
    blocks = [np.zeros(0, np.intp)]
    while block := list(islice(lines, _ROWS_AT_ONCE)):
        numbers += [line for line, _ in block]
        _check_size(len(numbers) * width)
        rows = (cells if len(cells) == width else _fitted(cells, width, line) for line, cells in block)
        blocks.append(np.fromiter(map(places.__getitem__, chain.from_iterable(rows)), np.intp, len(block) * width))
    texts, picks = list(map(_cell_text, places)), np.concatenate(blocks).reshape(-1, width)
    kept = np.fromiter(map(bool, texts), bool, len(texts))[picks].any(axis=1)
    # Tables that were pasted together repeat their header.
    spellings = {heading.casefold() for heading in headings} | {""}
    kept &= ~np.fromiter((text.casefold() in spellings for text in texts), bool, len(texts))[picks].all(axis=1)
    columns = [_column(heading, texts, picks[kept, place]) for place, heading in enumerate(headings)]
    return Table(columns, np.array(numbers, np.intp)[kept], sheet)


def _column(heading: str, texts: Sequence[str], picks: Indices) -> Column:
    used = np.zeros(len(texts), bool)
    used[picks] = True
    return Column(heading, [texts[index] for index in np.flatnonzero(used).tolist()], (used.cumsum() - 1)[picks])


def _fitted(cells: Sequence[object], width: int, line: int) -> list[object]:
    if any(map(_cell_text, cells[width:])):
        raise malformed(f"has more cells in line {line} than in its header", "Quote values that hold the separator.")
    return [*cells[:width], *[""] * (width - len(cells))]


def _check_size(cells: int) -> None:
    if cells > MAX_TABLE_CELLS:
        limits = f"{MAX_TABLE_BYTES // 2**20} MB and {MAX_TABLE_CELLS // 10**6} million cells"
        raise Refusal("too_large", f"The table is past the limit of {limits}.", "Split it.")
