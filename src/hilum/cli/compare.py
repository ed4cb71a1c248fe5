"""`hilum compare`"""

import json
from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.cli import options
from hilum.cli.terminal import TerminalProgress, say, table
from hilum.reports.measurements import described, shown
from hilum.results import NOTICE


def compare(
    before: Annotated[Path, typer.Argument(help="The earlier CT: a file, a series' folder or a zip.", readable=False)],
    after: Annotated[Path, typer.Argument(help="The later CT of the same patient.", readable=False)],
    as_json: options.AsJson = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML page with both scans.")] = None,
    model: Annotated[str, typer.Option(metavar="BUNDLE", help="The CT model.")] = "ct-starter",
) -> None:
    """Give the change in each measurement between two CT scans. Exits 1 if either is refused."""
    compared = hilum.compare(before, after, model=model, report=report)
    if as_json:
        print(json.dumps(compared.to_json()))
        TerminalProgress().say(NOTICE)
        return
    table(
        ("measurement", "before", "after", "change"),
        [
            (
                described(name),
                shown(each.before, name),
                shown(each.after, name),
                shown(each.difference, name, change=True),
            )
            for name, each in compared.changes.items()
        ],
    )
    say()
    if compared.days is not None:
        say(f"Days between the scans: {compared.days:,}.")
    for line in (*(each.message for each in compared.warnings), *([f"Report: {report}"] if report else ()), NOTICE):
        say(line)
