"""The values of one patient, as every reader of laboratory results returns them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hilum.analytes import analyte
from hilum.analytes.units import Conversion
from hilum.errors import Refusal
from hilum.readers.columns import Column
from hilum.readers.content import Content, Patient
from hilum.results import Reason

# Fewer values than this could be found from their hash by trying, and other patients would share them.
_DISTINCTIVE_VALUES = 12


@dataclass(frozen=True, eq=False)
class Series:
    """One analyte in each panel of a file."""

    values: NDArray[np.float64]
    """In the analyte's own unit. NaN where there is none."""
    conversions: list[Conversion]
    converted_by: NDArray[np.int16]
    """Each value's place in `conversions`."""
    faults: list[Refusal | Reason]
    fault_of: NDArray[np.int16]
    """Where a result cannot be used, its place in `faults`; otherwise -1. A mere `Reason` lets the panel be scored."""

    @classmethod
    def empty(cls, count: int) -> "Series":
        return cls(np.full(count, np.nan), [], np.zeros(count, np.int16), [], np.full(count, -1, np.int16))


@dataclass(frozen=True, eq=False)
class Panels:
    """All the panels of one file or sheet."""

    series: Mapping[str, Series]
    lines: NDArray[np.intp]
    fields: Mapping[str, Column] = field(default_factory=dict)
    """By name, the columns that are no known analyte: `patient`, `label` and so on."""
    unknown: Mapping[str, str] = field(default_factory=dict)
    """The headings of the columns of numbers that are no known analyte, by their names in `series`."""
    sheet: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def ages_years(self) -> Sequence[float | None]:
        ages = self.series["age"].values if "age" in self.series else np.full(len(self), np.nan)
        return [None if age != age else age for age in ages.tolist()]

    @cached_property
    def patients(self) -> Sequence[str]:
        return self.fields["patient"].cells() if "patient" in self.fields else [""] * len(self)

    @cached_property
    def fingerprints(self) -> Sequence[bytes]:
        """A full panel is known by its values. A short one is known only by its place among those of its file."""
        names = sorted(self.series)
        values = np.column_stack([self.series[name].values for name in names])
        whole = hashlib.sha256(values.tobytes()).digest()
        known = [name for name in names if not analyte(name).is_flag and name not in self.unknown]
        rows = values[:, [names.index(name) for name in known]].tolist()
        panels = ([(name, value) for name, value in zip(known, row, strict=True) if value == value] for row in rows)
        return [
            repr(panel if len(panel) >= _DISTINCTIVE_VALUES else (whole, index)).encode()
            for index, panel in enumerate(panels)
        ]


@dataclass(eq=False, slots=True)
class LabPanel(Content):
    """One row of `panels`."""

    panels: Panels
    index: int

    @property
    def description(self) -> str:
        return "a table of values"

    @property
    def fingerprint(self) -> bytes:
        return self.panels.fingerprints[self.index]

    @property
    def age_years(self) -> float | None:
        return self.panels.ages_years[self.index]

    @property
    def patient(self) -> Patient:
        identifier = self.panels.patients[self.index]
        return Patient({"id": identifier} if identifier else {}, self.age_years)

    def value(self, name: str) -> float | None:
        series = self.panels.series.get(name)
        return None if series is None or np.isnan(value := series.values[self.index]) else float(value)

    def conversion(self, name: str) -> Conversion:
        """How the report's own unit became the analyte's."""
        series = self.panels.series[name]
        return series.conversions[int(series.converted_by[self.index])]

    def completed(self, values: Mapping[str, float]) -> "LabPanel":
        own, row = self.panels, np.array([self.index])
        series = {
            name: Series(each.values[row], each.conversions, each.converted_by[row], each.faults, each.fault_of[row])
            for name, each in own.series.items()
        }
        series |= panel_of({name: values[name] for name in values if self.value(name) is None}).panels.series
        fields = {name: column.rows(row) for name, column in own.fields.items()}
        return LabPanel(Panels(series, own.lines[row], fields, own.unknown, own.sheet), 0)


def panels_of(columns: Mapping[str, Sequence[float]], count: int) -> Panels:
    """Of values that are already in their analytes' own units."""
    series = {name: Series.empty(count) for name in columns}
    for name, each in series.items():
        each.values[:] = columns[name]
        each.conversions.append(Conversion(analyte(name).unit))
    return Panels(series, np.arange(1, count + 1))


def panel_of(values: Mapping[str, float]) -> LabPanel:
    return LabPanel(panels_of({name: [value] for name, value in values.items()}, 1), 0)
