"""The page of `hilum triage --report`."""

from collections.abc import Sequence
from pathlib import Path

from hilum.reports.pages import now, write_page
from hilum.reports.tally import Tally
from hilum.triaging.outcome import Triage


def write_triage(triage: Triage, given: Sequence[str], path: Path) -> None:
    tally = Tally()
    for result in triage.results:
        tally.add(result)
    write_page("triage.html", path, triage=triage, given=given, tally=tally, made=now())
