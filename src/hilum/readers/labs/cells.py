"""One result as a laboratory prints it: `4,2`, `<5`, `12.1 H`, `7.5 mg/L`, `yes`."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from hilum.analytes.units import parse_unit
from hilum.readers.values import is_blank

_RESULT = re.compile(r"([<>≤≥]?)=?\s*([+-]?[\d.,][\d.,' ]*(?:[eE][+-]?\d+)?)\s*(.*)", re.DOTALL)
_PLAIN = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,2})?")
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


@lru_cache(maxsize=2**15)
def parse_cell(text: str) -> Cell:
    if _PLAIN.fullmatch(text):  # as nearly all are
        return Cell("number", float(text), "." * ("." in text))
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
