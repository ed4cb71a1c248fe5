"""From a heading such as `Lymphocytes (10^9/L)`, or a code, to the analytes that it may be."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache

from hilum.analytes import Analyte, analytes
from hilum.analytes.units import parse_unit

_MAX_HEADING = 120
_IDLE_WORDS = {"serum", "plasma", "total", "level", "auto", "automated", "result"}
_COUNT_WORDS = {"#", "abs", "absolute", "count", "counts", "number"}
_SHARE_WORDS = {"%", "percent", "percentage", "pct", "perc", "relative"}
_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()]*)[)\]]")
_LOINC = re.compile(r"\d{3,6}-\d")


@dataclass(frozen=True)
class Test:
    """A test as a report names it. `Lymphocytes` alone may be the count or the percentage."""

    candidates: tuple[Analyte, ...] = ()
    unit: str = ""


def is_loinc(code: str) -> bool:
    return bool(_LOINC.fullmatch(code))


@lru_cache(maxsize=4096)
def identify(heading: str) -> Test:
    """Without candidates where Hilum does not know it."""
    text = unicodedata.normalize("NFKC", heading).strip()
    if len(text) > _MAX_HEADING:
        return Test()
    for name, unit in _divisions(text):
        if candidates := _named(name, with_unit=bool(unit)):
            return Test(candidates, unit or "%" * (_SHARE_WORDS & set(_words(name)) != set()))
    bracketed = _BRACKETED.fullmatch(text)
    if not bracketed:
        return Test()
    # What stands in brackets may be another name for the test, or a unit that will be reported as unknown.
    outer, inner = identify(bracketed[1]), identify(bracketed[2])
    if inner.candidates and set(inner.candidates) & set(outer.candidates):
        return outer
    return Test(outer.candidates, "" if outer.candidates and outer.candidates[0].is_flag else bracketed[2].strip())


def _divisions(text: str) -> Iterator[tuple[str, str]]:
    """Each way to read a heading as a name and then a unit."""
    yield text, ""
    for gap in re.finditer(r"\s*[(\[,;:]\s*|\s+in\s+|[\s_]+", text):
        name, unit = text[: gap.start()], text[gap.end() :].removesuffix(")").removesuffix("]").strip()
        for spelt in (unit, unit.replace("_per_", "/").replace("_", "/")):
            if parse_unit(spelt):
                yield name, spelt
                # `White cells (WBC) (10^9/L)`
                if (twice := _BRACKETED.fullmatch(name)) and set(_named(twice[1])) & set(_named(twice[2])):
                    yield twice[1], spelt


def _named(name: str, *, with_unit: bool = False) -> tuple[Analyte, ...]:
    words = _words(name)
    found = _index(with_unit).get(
        "".join(each for each in words if each not in _IDLE_WORDS | _COUNT_WORDS | _SHARE_WORDS), ()
    )
    if _SHARE_WORDS.intersection(words):
        return tuple(each for each in found if each.unit == "%")
    return tuple(each for each in found if each.unit != "%") if _COUNT_WORDS.intersection(words) else found


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|[%#]", name.casefold())


@cache
def _index(with_unit: bool) -> Mapping[str, tuple[Analyte, ...]]:
    index: dict[str, dict[Analyte, None]] = defaultdict(dict)
    for each in analytes().values():
        for name in (each.name, each.title, *each.aliases, *each.loinc, *(each.aliases_with_unit if with_unit else ())):
            index["".join(word for word in _words(name) if word not in _IDLE_WORDS)][each] = None
    return {name: tuple(found) for name, found in index.items()}
