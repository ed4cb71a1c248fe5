"""`hilum triage`"""

import json
from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.cli import options
from hilum.cli.results import ResultTable
from hilum.cli.terminal import TerminalProgress, say
from hilum.results import NOTICE

_COLOURS = {"urgent": "red", "priority": "yellow", "routine": "green"}
_SYMPTOMS = (
    "Repeat it for each: cough, fever, shortness-of-breath, sore-throat, runny-nose, loss-of-smell, loss-of-taste, "
    "headache, fatigue, muscle-pain, diarrhoea, none. Danger signs: respiratory-distress, confusion, chest-pain, "
    "cyanosis, convulsions, unable-to-drink, lethargy."
)


def triage(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="This patient's files, folders or zips.", readable=False)
    ] = None,
    age: Annotated[float | None, typer.Option(metavar="YEARS", help="Such as 67, or 0.5 for six months.")] = None,
    sex: Annotated[str | None, typer.Option(metavar="S", help="F, M, other or unknown.")] = None,
    spo2: Annotated[float | None, typer.Option(metavar="N", help="In percent.")] = None,
    on_oxygen: Annotated[bool, typer.Option("--on-oxygen", help="The patient is being given oxygen.")] = False,
    respiratory_rate: Annotated[float | None, typer.Option(metavar="N", help="Breaths a minute.")] = None,
    temperature: Annotated[float | None, typer.Option(metavar="C", help="In degrees Celsius.")] = None,
    symptoms: Annotated[list[str] | None, typer.Option("--symptom", metavar="S", help=_SYMPTOMS)] = None,
    as_json: options.AsJson = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML page.")] = None,
    models: options.Models = None,
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this table of rules.")] = None,
) -> None:
    """Give one patient's level, the reasons, the next actions and what is missing."""
    outcome = hilum.triage(
        paths or (),
        age=age,
        sex=sex,
        spo2=spo2,
        on_oxygen=on_oxygen,
        respiratory_rate=respiratory_rate,
        temperature=temperature,
        symptoms=symptoms or (),
        models=models or (),
        rules=rules,
        report=report,
    )
    if as_json:
        print(json.dumps(outcome.to_json()))
        TerminalProgress().say(NOTICE)
        return
    typer.echo(
        f"{typer.style(outcome.level.heading.upper(), _COLOURS.get(outcome.level), bold=True)}  {outcome.level.meaning}"
    )
    for heading, lines in outcome.sections():
        say()
        say(heading, bold=True)
        for line in lines:
            say(f"- {line}")
    for result in outcome.results:
        say()
        ResultTable().add(result)
    for line in ("", *([f"Report: {report}"] if report else ()), NOTICE):
        say(line)
