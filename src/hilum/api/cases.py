"""The cases of a manifest, as a modality takes them."""

from collections.abc import Iterable
from pathlib import Path

from hilum.api import StrPath
from hilum.api.models import open_screener
from hilum.datasets.manifest import Case, read_manifest
from hilum.modality import Modality
from hilum.progress import Progress


def read_cases(
    modality: Modality, manifest: StrPath, patient_pattern: str | None, models: Iterable[StrPath], progress: Progress
) -> tuple[list[Case], dict[str, str]]:
    """Where the modality joins results, the files are screened first, and the models' digests come back by kind."""
    cases = read_manifest(Path(manifest), patient_pattern=patient_pattern, kind=modality.kind, tabular=modality.tabular)
    if not modality.joins or cases[0].file.row:
        return cases, {}
    from hilum.triaging.pairing import paired

    return paired(cases, open_screener(models), str(manifest), progress)
