"""From a manifest of files of several kinds to one row of results for each patient and date."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hilum.datasets.manifest import Case
from hilum.errors import UsageError
from hilum.progress import Progress
from hilum.readers import Input
from hilum.readers.columns import Column, Table
from hilum.readers.labs.mapping import load_mapping
from hilum.readers.labs.sheets import read_panels
from hilum.screening.screener import Screener, content_hash
from hilum.triaging.joining import probabilities


def paired(
    cases: Sequence[Case], screener: Screener, name: str, progress: Progress
) -> tuple[list[Case], dict[str, str]]:
    """The joined cases, and by kind the digest of the model that gave their results."""
    seen = {model: model.bundle.seen() for model in screener.models}
    screened = progress.track("Screening", screener.screen(case.file for case in cases), len(cases))
    scored, known, digests = [], set(), {}
    for case, each in zip(cases, screened, strict=True):
        if each.model and each.content and each.assessment:
            kind = each.model.modality.kind
            scored.append((case, kind, probabilities([each])))
            digests[kind] = each.model.bundle.digest
            if content_hash(each.content) in seen[each.model]:
                known.add((case.patient, kind))
    # A model is too sure of its own training patients, and a fusion would learn to trust it too much.
    fair = [(case, found) for case, kind, found in scored if (case.patient, kind) not in known]
    progress.say(
        f"Left out: {len(cases) - len(scored):,} refused inputs, and "
        f"{len(scored) - len(fair):,} of a model's own training patients."
    )

    visits: dict[tuple[str, object], list[Case]] = defaultdict(list)
    cells: dict[tuple[str, object], dict[str, str]] = defaultdict(dict)
    for case in cases:
        visits[case.patient, case.date].append(case)
        stated = {**case.extra, "patient": case.patient, "date": str(case.date or ""), "sex": case.sex}
        stated["age"] = "" if case.age_years is None else f"{case.age_years:g}"
        cells[case.patient, case.date] |= {column: text for column, text in stated.items() if text}
    for case, found in sorted(fair, key=lambda each: max(each[1].values(), default=0)):
        cells[case.patient, case.date] |= {column: f"{share:.6e}" for column, share in found.items()}
    if any(len({case.label for case in visit}) > 1 for visit in visits.values()):
        raise UsageError("wrong_classes", "A patient has two labels on one date.", "Give each visit one label.")

    headings = dict.fromkeys(column for row in cells.values() for column in row)
    columns = [Column.of(heading, [cells[visit].get(heading, "") for visit in visits]) for heading in headings]
    rows = Input.rows(name, read_panels(Table(columns, np.arange(1, len(visits) + 1)), load_mapping()))
    return [replace(visit[0], file=row, masks={}) for visit, row in zip(visits.values(), rows, strict=True)], digests
