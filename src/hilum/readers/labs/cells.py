"""One result as a laboratory prints it: `4,2`, `<5`, `12.1 H`, `7.5 mg/L`, `yes`."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilum.analytes.units import parse_unit
from hilum.readers.values import is_blank

_RESULT = re.compile(r"([<>≤≥]?)=?\s*([+-]?[\d.,][\d.,' ]*(?:[eE][+-]?\d+)?)\s*(.*)", re.DOTALL)
_SURE_POINT = re.compile(r"^(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]*\.[0-9]+$", re.MULTILINE)
_FLAG = re.compile(r"(?:[*!↑↓▲▼]+|\(?(?<![\w/])(?:HH?|LL?|high|low)\)?)$")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SEVERAL_GROUPS = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?")
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "present"), 1.0),
    **dict.fromkeys(("no", "n", "false", "absent"), 0.0),
}


class Cell(NamedTuple):
    form: Literal["number", "answer", "blank", "remark", "garbled"]
    """A remark, such as `clotted`, has no digits."""
    value: float = math.nan
    mark: str = ""
    """The decimal mark that it has."""
    may_be_thousands: bool = False
    """As in `7,500`, where the mark may also group digits."""
    bound: str = ""
    unit: str = ""


class Cells:
    """The cells of a column. Plain numbers, which nearly all are, take no Python each."""

    def __init__(self, texts: Sequence[str]) -> None:
        joined = "\n".join(texts)
        odd = [] if _is_plain(joined, len(texts)) else [at for at, text in enumerate(texts) if not _is_plain(text, 1)]
        self.odd = {at: parse_cell(texts[at]) for at in odd}
        """By place, those that are more than digits and a point."""
        self._texts, plain = texts, [text or "nan" for text in texts]
        for at in odd:
            plain[at] = "nan"
        self.numbers = np.fromiter(map(float, plain), np.float64, len(plain))
        self.blank = np.isnan(self.numbers)
        for at, cell in self.odd.items():
            self.numbers[at], self.blank[at] = cell.value, cell.form == "blank"
        self.marks = {cell.mark for cell in self.odd.values() if cell.mark and not cell.may_be_thousands}
        """The decimal marks that can be nothing else."""
        self.marks |= {"."} if _SURE_POINT.search(joined) else set()

    def __getitem__(self, at: int) -> Cell:
        return parse_cell(self._texts[at])

    def where(self, test: Callable[[Cell], bool]) -> NDArray[np.bool_]:
        """For a test that no plain number passes."""
        flags = np.zeros(len(self.numbers), bool)
        flags[[at for at, cell in self.odd.items() if test(cell)]] = True
        return flags

    def may_be_thousands(self, mark: str) -> NDArray[np.bool_]:
        """Given the file's decimal mark, if it shows one."""
        flags = self.where(lambda cell: cell.may_be_thousands and cell.mark != mark)
        if mark != ".":
            flags |= np.array([bool("." in text and _GROUPED.fullmatch(text)) for text in self._texts], bool)
        return flags


def _is_plain(lines: str, count: int) -> bool:
    """Whether each of `count` lines is empty, or digits with at most one point before the last."""
    points = lines.encode(errors="replace").translate(None, b"0123456789")
    is_even = len(points) - points.count(b".") == points.count(b"\n") == count - 1
    return is_even and b".." not in points and ".\n" not in lines and not lines.endswith(".")


def parse_cell(text: str) -> Cell:
    spelt = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    if is_blank(spelt):
        return Cell("blank")
    if spelt.casefold() in _ANSWERS:
        return Cell("answer", _ANSWERS[spelt.casefold()])
    match = _RESULT.fullmatch(spelt)
    unit = _FLAG.sub("", match[3]).strip() if match else ""
    if not match or (unit and not parse_unit(unit)):
        return Cell("garbled" if any(map(str.isdigit, spelt)) else "remark")
    digits, bound = match[2].strip(), match[1].replace("≤", "<").replace("≥", ">")
    doubtful = _GROUPED.fullmatch(digits)
    if not doubtful and (groups := _SEVERAL_GROUPS.fullmatch(digits)):
        digits = digits.replace(groups[1], "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        return Cell("garbled")
    mark = "," if "," in digits else "." * ("." in digits)
    return Cell("number", value, mark, bool(doubtful), bound, unit)
