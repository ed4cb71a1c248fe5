"""Which of a table's columns a model learns from."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hilum.analytes import analyte, analytes
from hilum.analytes.names import identify
from hilum.analytes.units import parse_unit
from hilum.errors import UsageError
from hilum.labs import result_columns
from hilum.labs.preparation import Preparation
from hilum.readers import LabPanel
from hilum.readers.tables import column_name
from hilum.training.trainer import Job

# The mean and the spread of each value are stored.
MIN_MEASURED_PATIENTS = 20
MAX_VALUES = 500
_FEW_KNOWN = 3
_OF_TESTS = ("mass", "moles", "equivalents", "enzyme", "count", "volume")


def choose_values(panels: dict[int, LabPanel], preparation: Preparation, job: Job, *, joins: bool) -> tuple[str, ...]:
    """Known analytes and columns in a laboratory unit. Other numbers may be outcomes, so they must be named."""
    rows, patients, unknown = defaultdict(list), defaultdict(set), dict[str, str]()
    for index, panel in panels.items():
        rows[panel.panels].append((panel.index, job.cases[index].patient))
    for whole, own in rows.items():
        indices, names = map(np.array, zip(*own, strict=True))
        unknown |= whole.unknown
        for name, series in whole.series.items():
            patients[name].update(names[~np.isnan(series.values[indices]) | (series.fault_of[indices] >= 0)].tolist())
    present = [name for name in (*analytes(), *unknown) if len(patients[name]) >= MIN_MEASURED_PATIENTS]

    known = [name for name in present if name not in unknown and not (joins and analyte(name).group == "blood")]
    others = [name for name in present if name in unknown]
    if joins:
        others = result_columns(others)
    elif sum(analyte(name).group != "person" for name in known) >= _FEW_KNOWN:
        others = [
            name for name in others if (unit := parse_unit(identify(unknown[name]).unit)) and unit.measure in _OF_TESTS
        ]
    barred = {*preparation.omit, *(set(job.controls) & set(unknown))}
    chosen = _named(preparation.values, present) or [name for name in (*known, *others) if name not in barred]
    if not 0 < sum(analyte(name).group != "person" for name in chosen) <= MAX_VALUES:
        cause = f"A model needs 1 to {MAX_VALUES} values that at least {MIN_MEASURED_PATIENTS} patients have."
        raise UsageError("no_values", cause, "Check the table's headings.")
    job.progress.say(f"Values: {', '.join(chosen)}.")
    if left := [name for name in others + list(unknown) if name not in chosen]:
        job.progress.say(
            f"Left out, unless a recipe's `preparation.values` names them: {', '.join(dict.fromkeys(left))}."
        )
    return tuple(chosen)


def _named(wanted: Sequence[str], present: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(map(column_name, wanted)))
    if absent := [name for name in names if name not in present]:
        cause = f"Fewer than {MIN_MEASURED_PATIENTS} patients have the recipe's value '{absent[0]}'."
        raise UsageError("no_values", cause, f"Choose from: {', '.join(present)}.")
    return names
