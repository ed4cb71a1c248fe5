"""`hilum train`"""

import json
from pathlib import Path
from typing import Annotated

import typer

import hilum
from hilum.cli import options
from hilum.cli.evidence import print_evaluation
from hilum.cli.terminal import TerminalProgress, say
from hilum.results import NOTICE


def train(
    kind: Annotated[str, typer.Argument(help="The kind of input: xray, ct, cough, breath, labs or fusion.")],
    manifest: options.Manifest,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The new bundle's folder.")],
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME", help="A name from `hilum models recipes`, or a TOML file.")
    ] = None,
    base: Annotated[str | None, typer.Option("--from", metavar="BUNDLE", help="Adapt this bundle.")] = None,
    cross_validate: Annotated[
        bool, typer.Option("--cross-validate", help="Also test every fold, and leave out each site.")
    ] = False,
    models: options.Models = None,
    controls: options.Controls = None,
    prevalence: options.Prevalence = None,
    patient_pattern: options.PatientPattern = None,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", exists=True, help="Pretrained weights, in place of a download."),
    ] = None,
    epochs: Annotated[int | None, typer.Option(metavar="N", help="In place of the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="In place of the recipe's.")] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Export the network with 8-bit weights.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Train, calibrate and audit a bundle. After an interruption, the same command resumes."""
    progress = TerminalProgress()
    changes = {"schedule": None if epochs is None else {"epochs": epochs}, "seed": seed, "int8": int8 or None}
    training = hilum.train(
        kind,
        manifest,
        out,
        recipe=recipe,
        settings={name: value for name, value in changes.items() if value is not None},
        base=base,
        weights=weights,
        models=models or (),
        cross_validate=cross_validate,
        controls=controls or (),
        prevalence=prevalence,
        patient_pattern=patient_pattern,
        progress=progress,
    )
    if as_json:
        print(json.dumps(training.evaluation.to_json() | {"bundle": str(out), "report": str(training.report)}))
        progress.say(NOTICE)
        return
    print_evaluation(training.evaluation)
    for line in (f"Bundle: {out}", f"Report: {training.report / 'report.html'}", NOTICE):
        say(line)
