"""Units as reports, UCUM and analysers spell them, and their conversion into an analyte's own."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from hilum.analytes import Analyte


@dataclass(frozen=True)
class Unit:
    """`factor` times a value is in grams, moles, cells or enzyme units; per litre, if the unit is a concentration."""

    measure: str
    factor: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Conversion:
    """From a report's unit to an analyte's own: times `factor`, plus `offset`."""

    unit: str
    factor: float = 1.0
    offset: float = 0.0
    title: str = ""
    """What the report measured, if not the analyte itself: urea nitrogen for urea."""


_PREFIXES = {"": 1.0, "d": 1e-1, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_AMOUNTS = {
    "g": Unit("mass"),
    "gm": Unit("mass"),
    "mol": Unit("moles"),
    "eq": Unit("equivalents"),
    "u": Unit("enzyme"),
    "iu": Unit("enzyme"),
    "ui": Unit("enzyme"),
    "kat": Unit("enzyme", 6e7),
}
_LITRES = {f"{prefix}l": size for prefix, size in _PREFIXES.items()} | {"mm3": 1e-6, "cumm": 1e-6, "cmm": 1e-6}
_MULTIPLES = {
    "": 1.0,
    **dict.fromkeys(("k", "thou", "thous", "thousand", "tsd", "1000"), 1e3),
    "lakh": 1e5,
    **dict.fromkeys(("m", "mil", "mill", "mio", "million"), 1e6),
    **dict.fromkeys(("giga", "gpt"), 1e9),
    **dict.fromkeys(("t", "tera", "tpt"), 1e12),
}
_WHOLE = {
    **dict.fromkeys(("%", "percent", "pct", "/100wbc", "%wbc"), Unit("share")),
    **dict.fromkeys(("l/l", "fraction"), Unit("share", 100)),
    **dict.fromkeys(("fl", "um3", "um^3"), Unit("volume")),
    **dict.fromkeys(("pg", "pg/"), Unit("mass of a cell", 1e-12)),
    "fmol": Unit("moles of a cell", 1e-15),
    **dict.fromkeys(("mm/h", "mm/hr"), Unit("speed")),
    **dict.fromkeys(("/min", "1/min", "bpm", "breaths/min", "beats/min", "permin"), Unit("rate")),
    **dict.fromkeys(("c", "cel", "celsius"), Unit("temperature")),
    **dict.fromkeys(("f", "fahrenheit"), Unit("temperature", 5 / 9, -160 / 9)),
    **dict.fromkeys(("years", "year", "yrs", "yr", "y", "a"), Unit("age")),
    **dict.fromkeys(("months", "mo"), Unit("age", 1 / 12)),
    **dict.fromkeys(("days", "d"), Unit("age", 1 / 365.25)),
    "mg%": Unit("mass", 1e-2),
    "g%": Unit("mass", 10),
}
_SPELLINGS = (
    (r"\{[^}]*\}|cells?|deg|[\s°\[\]#]|^[x\u00d7*]", ""),
    (r"μ|mc(?=[glm])|micro", "u"),
    (r"[./]([a-z]+)-1$", r"/\1"),
    (r"mm\^3", "mm3"),
)


@lru_cache(maxsize=1024)
def parse_unit(text: str) -> Unit | None:
    written = unicodedata.normalize("NFKC", text).strip()
    # The one place where letter case matters: G/L is 10^9 cells a litre, and g/L is grams.
    if re.fullmatch(r"G\s*/\s*[Ll]", written):
        return Unit("count", 1e9)
    spelt = written.casefold()
    for pattern, replacement in _SPELLINGS:
        spelt = re.sub(pattern, replacement, spelt)
    amount, _, volume = spelt.rpartition("/")
    if spelt in _WHOLE or volume not in _LITRES or "/" not in spelt:
        return _WHOLE.get(spelt)
    if amount in _MULTIPLES:
        return Unit("count", _MULTIPLES[amount] / _LITRES[volume])
    if power := re.fullmatch(r"(?:10(?:\^|\*\*?|e)?|1e|e)\+?(3|4|6|9|12)", amount):
        return Unit("count", 10 ** int(power[1]) / _LITRES[volume])
    for name, unit in _AMOUNTS.items():
        if amount.endswith(name) and (prefix := amount.removesuffix(name)) in _PREFIXES:
            return Unit(unit.measure, unit.factor * _PREFIXES[prefix] / _LITRES[volume])
    return None


def conversion(analyte: Analyte, text: str) -> Conversion | None:
    """None if `analyte` cannot be measured in this unit."""
    given, own = _in_moles(parse_unit(text), analyte), _in_moles(parse_unit(analyte.kept_as.unit), analyte.kept_as)
    if given is None or own is None or given.measure != own.measure:
        return None
    return Conversion(text, given.factor / own.factor, given.offset, analyte.title if analyte.stands_for else "")


def _in_moles(unit: Unit | None, analyte: Analyte) -> Unit | None:
    if unit and unit.measure.startswith("mass") and analyte.molar_mass:
        return Unit(unit.measure.replace("mass", "moles"), unit.factor / analyte.molar_mass)
    if unit and unit.measure == "equivalents" and analyte.charge:
        return Unit("moles", unit.factor / analyte.charge)
    return unit
