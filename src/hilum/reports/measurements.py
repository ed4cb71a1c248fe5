"""Measurements in words, from their names. A name starts with its side and ends with its unit."""

from collections.abc import Mapping

_SIDES = ("right", "left")
_UNITS = {"percent": "%", "ml": " ml", "s": " s"}


def described(name: str) -> str:
    words = name.split("_")
    unit = words.pop() if words[-1] in _UNITS else ""
    return " ".join(
        [*words, *{"ml": ["volume"], "percent": ["share"] * (words[-1] == "lesion")}.get(unit, [])]
    ).capitalize()


def bare(value: float, name: str, *, change: bool = False) -> str:
    """With a decimal only where the number is small enough to need one."""
    return f"{value:{'+' * change},.{int(name.rpartition('_')[2] in _UNITS and abs(value) < 9.95)}f}"


def shown(value: float, name: str, *, change: bool = False) -> str:
    unit = _UNITS.get(name.rpartition("_")[2], "")
    return bare(value, name, change=change) + (" points" if change and unit == "%" else unit)


def by_side(measurements: Mapping[str, float]) -> dict[str, list[str]]:
    """For each measurement, its value for both lungs, the right and the left; empty where there is none."""
    rows: dict[str, list[str]] = {}
    for name, value in measurements.items():
        side, _, rest = name.partition("_")
        column = 1 + _SIDES.index(side) if side in _SIDES else 0
        rows.setdefault(described(rest if column else name), [""] * 3)[column] = shown(value, name)
    return rows
