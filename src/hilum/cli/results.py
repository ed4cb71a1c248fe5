"""Results on a terminal."""

import typer

from hilum.cli.terminal import printable, say
from hilum.reports.measurements import bare
from hilum.results import Call, Finding, Reason, Result

_COLOURS = {Call.POSITIVE: "red", Call.UNCERTAIN: "yellow", Call.NEGATIVE: "green", None: None}
# The JSON and the report have all the measurements.
_SHOWN, _SCORE = 5, "severity_score"
_FINDING_WIDTH = len("0.00 uncertain")


class ResultTable:
    """Printed a row at a time. The input's name comes last, so it is never cut."""

    def __init__(self) -> None:
        self._widths: dict[str, int] = {}
        self._said: list[Reason] = []

    def add(self, result: Result) -> None:
        if result.reason:
            width = sum(self._widths.values()) + 2 * (len(self._widths) - 1)
            typer.echo(f"{typer.style('refused'.ljust(width), bold=True)}  {printable(result.title)}")
            say(f"  {result.reason.message}")
            return
        cells = {name: (_text(each), _COLOURS[each.call]) for name, each in result.findings.items()}
        headline = [name for place, name in enumerate(result.measurements) if place < _SHOWN or name == _SCORE]
        cells |= {_heading(name): (bare(result.measurements[name], name), None) for name in headline}
        if list(cells) != list(self._widths):
            self._widths = {name: max(len(name), _FINDING_WIDTH * (name in result.findings)) for name in cells}
            say("  ".join([*(name.ljust(width) for name, width in self._widths.items()), "input"]), bold=True)
        styled = [typer.style(text.ljust(self._widths[name]), colour) for name, (text, colour) in cells.items()]
        typer.echo("  ".join([*styled, printable(result.title)]))
        for warning in result.warnings:
            if warning not in self._said:
                say(f"  {warning.message}")
        self._said = [each for each in result.warnings if each.code == "unread_columns"]
        for contrast in (result.contrasts or {}).values():
            say(f"  {contrast.text}")


def _text(finding: Finding) -> str:
    if finding.prevalence is None:  # a rule's call follows from the measurements beside it
        return finding.call or "(no call)"
    # A model is never certain, so it is not rounded to 0 or 1.
    return f"{min(max(finding.probability, 0.01), 0.99):.2f} {finding.call or '(no call)'}"


def _heading(measurement: str) -> str:
    """`left_opacity_percent` follows `opacity_percent`, so `left %` says enough."""
    first, *_, unit = measurement.split("_")
    return f"{first}s" if unit == "count" else f"{first} {'%' if unit == 'percent' else unit}"
