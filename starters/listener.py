"""Rebuild `breath-check`, which holds the listener that every sound bundle borrows.

python starters/listener.py WORK_FOLDER
"""

import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from rows import DATA, Row, read_rows, ship

from hilum.bundles.bundle import seal
from hilum.bundles.card import Card, Figure
from hilum.bundles.runtime import Graph
from hilum.cli.terminal import TerminalProgress
from hilum.datasets.splits import FOLDS, fold_of
from hilum.errors import Refusal
from hilum.readers import Input, Recording
from hilum.sound.gate import admit
from hilum.sound.listening import LISTENER_FILE, RATE_HZ, Sound
from hilum.sound.training.listener import ENCODER, Encoder, Scenes, train_listener
from hilum.validation.statistics import estimate, mean

SOUNDS = {
    "cough": Sound.COUGH,
    "breath": Sound.BREATH,
    "speech": Sound.VOICE,
    "vowel": Sound.VOICE,
    "other": Sound.OTHER,
}
SCENES_PER_FOLD = 1800
METHOD = "In 5-fold cross-validation by patient; each kind of everyday sound lies in one fold."


def main(work: Path) -> None:
    folder, progress = work / "breath-check", TerminalProgress()
    folder.mkdir(parents=True, exist_ok=True)
    rows = read_rows(DATA / "sound/manifest.csv")
    recordings = [Input.at(Path(row["path"])).read() for row in progress.track("Reading", rows, len(rows))]
    folds = [fold_of(row["task"] if row["kind"] == "other" else row["patient"]) for row in rows]
    graphs = [work / f"without-{fold}.onnx" for fold in range(FOLDS)]
    if not all(each.exists() for each in (*graphs, folder / LISTENER_FILE)):
        encoder, clips = Encoder(Path(hf_hub_download(ENCODER, "model.safetensors"))), defaultdict(dict)
        for row, recording, fold in zip(rows, recordings, folds, strict=True):
            clips[fold].setdefault(SOUNDS[row["kind"]], []).append(recording.at(RATE_HZ))
        scenes = [Scenes.of(clips[fold], encoder, SCENES_PER_FOLD, fold, progress) for fold in range(FOLDS)]
        train_listener(encoder, scenes, folder / LISTENER_FILE, progress)
        for fold, graph in enumerate(graphs):
            train_listener(encoder, scenes[:fold] + scenes[fold + 1 :], graph, progress)
    listeners = list(map(Graph, graphs))
    heard = [taken_for(listeners[fold], recording) for recording, fold in zip(recordings, folds, strict=True)]
    seal(folder, Card(kind="breath", **tomllib.loads(Path(__file__).with_suffix(".toml").read_text())))
    ship(folder, figures(rows, np.array(heard)))


def taken_for(listener: Graph, recording: Recording) -> str:
    for sound in (Sound.COUGH, Sound.BREATH):
        try:
            admit(listener, recording, sound)
        except Refusal:
            continue
        return sound.name.lower()
    return "neither"


def figures(rows: list[Row], heard: np.ndarray) -> Iterator[Figure]:
    kinds, patients = (np.array([row[name] for row in rows]) for name in ("kind", "patient"))
    neither = ~np.isin(kinds, ("cough", "breath"))
    for name, among, right in (
        ("Coughs passed", kinds == "cough", heard == "cough"),
        ("Other sounds, with breathing, refused as coughs", kinds != "cough", heard != "cough"),
        ("Breathing passed as breathing", kinds == "breath", heard == "breath"),
        ("Voices and everyday sounds refused as both", neither, heard == "neither"),
    ):
        yield Figure(
            name=name, estimate=estimate(mean(right[among]), patients[among]), cases=among.sum(), method=METHOD
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
