"""The folder in which a run keeps its checkpoints and drafts, so that the same command resumes it."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

from hilum.bundles.bundle import file_checksum
from hilum.storage import writing
from hilum.training.trainer import Job
from hilum.validation.inspection import Dataset


class Workspace:
    """Keyed by everything that shapes the result, so a changed manifest or recipe never resumes stale work."""

    def __init__(self, out: Path, job: Job, dataset: Dataset) -> None:
        key = hashlib.sha256(job.recipe.model_dump_json(exclude={"card"}).encode())
        key.update(repr((job.base and job.base.digest, job.weights and _file_hash(job.weights), job.controls)).encode())
        for case, digest in zip(dataset.cases, dataset.hashes, strict=True):
            masks = {name: _file_hash(path) for name, path in case.masks.items()}
            key.update(
                repr((digest, case.label, case.patient, case.site, case.source, case.view, case.split, masks)).encode()
            )
        self._root = out.resolve().with_name(f"{out.resolve().name}.work") / key.hexdigest()[:16]

    def folder(self, *names: str) -> Path:
        path = self._root.joinpath(*names)
        with writing(path):
            path.mkdir(parents=True, exist_ok=True)
        return path

    def discard(self, *names: str) -> None:
        shutil.rmtree(self._root.joinpath(*names), ignore_errors=True)
        with suppress(OSError):  # it may hold other work
            self._root.parent.rmdir()


def _file_hash(path: Path) -> str:
    try:
        return file_checksum(path)
    except OSError:  # whoever reads it says why
        return ""
