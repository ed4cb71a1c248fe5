"""`hilum screen`"""

import json
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.cli.terminal import TerminalProgress, printable, say
from hilum.errors import UsageError
from hilum.reports.measurements import shown
from hilum.reports.tally import Tally
from hilum.results import NOTICE, Call, Finding, Result

SOME_REFUSED = 1
_COLOURS = {Call.POSITIVE: "red", Call.UNCERTAIN: "yellow", Call.NEGATIVE: "green", None: None}
# The JSON and the report have all the measurements.
_SHOWN, _SCORE = 5, "severity_score"
_FINDING_WIDTH = len("0.00 uncertain")


def screen(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders, zips or CD exports.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each input.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML page with the overlays.")] = None,
    masks: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each input's mask here.")] = None,
    model: Annotated[list[str] | None, typer.Option(metavar="BUNDLE", help="Use this in place of the starter.")] = None,
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND", help="Take every input as this kind: xray or ct.")
    ] = None,
    lobes: Annotated[
        Path | None, typer.Option(metavar="MASK", help="One CT's lobes, from lungmask or TotalSegmentator.")
    ] = None,
) -> None:
    """Score each input. Exits 0 if all were scored, 1 if any was refused, 2 on wrong usage."""
    results = hilum.iter_screen(paths, models=model or (), kind=kind, masks=masks, report=report, lobes=lobes)
    progress, tally, table, counter = TerminalProgress(), Tally(), _Table(), _Counter(paths)
    for done, result in enumerate(results, 1):
        if sys.stdout.isatty():
            progress.clear()
        if as_json:
            print(json.dumps(result.to_json()), flush=True)
        else:
            table.add(result)
        tally.add(result)
        progress.step("Screening", done, counter.total(done))
    progress.clear()
    if not tally.scored + tally.refused:
        raise UsageError("no_inputs", "There are no files in the given folders.", "Check the paths.")
    if as_json:
        progress.say(NOTICE)
    else:
        for line in (
            "",
            tally.headline(),
            *tally.notes(),
            *([f"Report: {report}"] if report else ()),
            NOTICE,
        ):
            say(line, bold=line == tally.headline())
    raise typer.Exit(SOME_REFUSED if tally.refused else 0)


class _Counter:
    """Counts the inputs in the background, and only once a run has turned out to be long."""

    _LONG_RUN = 100

    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self._total = 0

    def total(self, done: int) -> int:
        """Zero while it is unknown."""
        if done == self._LONG_RUN:
            threading.Thread(target=self._count, daemon=True).start()
        return self._total

    def _count(self) -> None:
        from hilum.readers import find_inputs

        self._total = sum(1 for _ in find_inputs(self._paths))


class _Table:
    """Printed a row at a time. The input's name comes last, so it is never cut."""

    def __init__(self) -> None:
        self._widths: dict[str, int] = {}

    def add(self, result: Result) -> None:
        if result.reason:
            width = sum(self._widths.values()) + 2 * (len(self._widths) - 1)
            typer.echo(f"{typer.style('refused'.ljust(width), bold=True)}  {printable(result.title)}")
            say(f"  {result.reason.message}")
            return
        cells = {name: (_text(each), _COLOURS[each.call]) for name, each in result.findings.items()}
        headline = [name for place, name in enumerate(result.measurements) if place < _SHOWN or name == _SCORE]
        cells |= {_heading(name): (shown(result.measurements[name], name).rstrip("% ml"), None) for name in headline}
        if list(cells) != list(self._widths):
            self._widths = {name: max(len(name), _FINDING_WIDTH * (name in result.findings)) for name in cells}
            say("  ".join([*(name.ljust(width) for name, width in self._widths.items()), "input"]), bold=True)
        styled = [typer.style(text.ljust(self._widths[name]), colour) for name, (text, colour) in cells.items()]
        typer.echo("  ".join([*styled, printable(result.title)]))
        for warning in result.warnings:
            say(f"  {warning.message}")


def _text(finding: Finding) -> str:
    if finding.prevalence is None:  # a rule's call follows from the measurements beside it
        return finding.call or "(no call)"
    # A model is never certain, so it is not rounded to 0 or 1.
    return f"{min(max(finding.probability, 0.01), 0.99):.2f} {finding.call or '(no call)'}"


def _heading(measurement: str) -> str:
    """`left_opacity_percent` follows `opacity_percent`, so `left %` says enough."""
    first, *_, unit = measurement.split("_")
    return f"{first} {'%' if unit == 'percent' else unit}"
