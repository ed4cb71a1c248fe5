"""What the papers' tables share: manifests, a run of training, and a network's cost."""

import csv
import hashlib
import json
import statistics
import timeit
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

import hilum
from hilum.bundles.runtime import Graph
from hilum.cli.terminal import TerminalProgress
from hilum.training.learning.export import Exporter


def read_rows(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(rows: Sequence[dict[str, Any]], table: Path) -> Path:
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for each in rows for name in each))
        writer.writeheader()
        writer.writerows(rows)
    return table


def whoever_the_patient(name: str) -> dict[str, str]:
    """The papers' protocol: pictures split 70% train, 20% test and 10% validation."""
    tenth = int(hashlib.sha256(name.encode()).hexdigest(), 16) % 10
    return {"patient": name, "split": "train" if tenth < 7 else "test" if tenth < 9 else "validation"}


def trained(kind: str, manifest: Path, recipe: str | Path, settings: dict[str, Any], **options: Any) -> dict[str, Any]:
    """The run's report."""
    out = manifest.with_name(f"{Path(recipe).stem}-{manifest.stem}")
    if not out.exists():
        hilum.train(kind, manifest, out, recipe=recipe, settings=settings, progress=TerminalProgress(), **options)
    return json.loads(out.with_name(f"{out.name}-report").joinpath("report.json").read_text())


def cost(build: Callable[[], nn.Module], outputs: Sequence[str], size_px: tuple[int, int], path: Path) -> list[str]:
    """The exported graph's size in MB, and its time on one core for one picture. Weights change neither."""
    picture = np.zeros((1, 1, *size_px[::-1]), np.float32)
    if not path.exists():
        Exporter(outputs).write(build(), picture, path)
    graph = Graph(path)
    seconds = statistics.median(timeit.repeat(lambda: graph.run(picture), number=1, repeat=9))
    return [f"{path.stat().st_size / 1e6:.1f}", f"{1000 * seconds:.0f}"]


def interval(finding: dict[str, Any]) -> str:
    return "{:.3f} ({:.3f}-{:.3f})".format(finding["auc"], *finding["auc_interval"])


def row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
