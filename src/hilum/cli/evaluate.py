"""`hilum evaluate`"""

import json
from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.cli import options
from hilum.cli.evidence import print_evaluation
from hilum.cli.terminal import TerminalProgress, say
from hilum.results import NOTICE


def evaluate(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, or a starter's name.")],
    manifest: options.Manifest,
    as_json: options.AsJson = False,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as one HTML page.")] = None,
    predictions: Annotated[Path | None, typer.Option(metavar="FILE", help="Write each case's scores as CSV.")] = None,
    record: Annotated[
        bool,
        typer.Option("--record", help="From now on, use the grades and thresholds found here at this site."),
    ] = False,
    models: options.Models = None,
    controls: options.Controls = None,
    prevalence: options.Prevalence = None,
    patient_pattern: options.PatientPattern = None,
) -> None:
    """Measure and audit a bundle on labelled cases."""
    progress = TerminalProgress()
    evaluation = hilum.evaluate(
        bundle,
        manifest,
        report=report,
        predictions=predictions,
        models=models or (),
        controls=controls or (),
        prevalence=prevalence,
        patient_pattern=patient_pattern,
        record=record,
        progress=progress,
    )
    if as_json:
        print(json.dumps(evaluation.to_json()))
        progress.say(NOTICE)
        return
    print_evaluation(evaluation)
    if evaluation.recorded:
        say("Recorded: this site now uses these grades, with thresholds from these cases.")
    elif not record:
        say("Screening is unchanged. Add --record to make this the site's own validation.")
    say(NOTICE)
