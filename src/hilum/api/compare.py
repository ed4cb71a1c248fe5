"""Follow a patient from one CT to the next."""

from dataclasses import replace
from pathlib import Path

from hilum.api import StrPath
from hilum.api.models import open_model
from hilum.ct import CT
from hilum.ct.follow_up import FollowUp, Visit, follow_up
from hilum.errors import Refusal, UsageError
from hilum.readers import CTVolume, Input
from hilum.reports.destinations import check_page
from hilum.results import Picture
from hilum.screening.screener import Screener


def compare(before: StrPath, after: StrPath, *, model: StrPath = CT.starter, report: StrPath | None = None) -> FollowUp:
    """Measure two CT scans of one patient. Raises `Refusal` if either cannot be measured.

    >>> hilum.compare("march/", "april/").changes["lesion_percent"].difference
    """
    opened = open_model(model)
    if opened.modality.kind != CT.kind:
        raise UsageError("wrong_model", f"{model} is not a CT model.", "Name one, or leave it out.")
    if report is not None:
        check_page(Path(report))
    screener = Screener([opened], forced=True)
    visits, pictures = zip(*(_visit(screener, Path(path), report is not None) for path in (before, after)), strict=True)
    compared = follow_up(*visits)
    if report is not None:
        from hilum.reports.pages import write_page

        write_page("follow_up.html", Path(report), compared=compared, pictures=pictures)
    return compared


def _visit(screener: Screener, path: Path, pictured: bool) -> tuple[Visit, list[Picture]]:
    (screened,) = screener.screen([Input.at(path)])
    result = screened.result
    if result.reason:
        raise Refusal(result.reason.code, f"{path} was refused.", result.reason.message)
    if not isinstance(screened.content, CTVolume) or not result.measurements or not result.explanation:
        raise Refusal("single_slice", f"{path} is a single slice, and has no volumes.", "Give the whole scan.")
    pictures = result.explanation.pictures() if pictured else []
    return Visit.of(replace(result, explanation=None), screened.content), pictures
