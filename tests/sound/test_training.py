from pathlib import Path

import numpy as np
import onnx
import pytest
from making import manifest
from recordings import recorded, samples_of
from scipy import signal

import hilum
from hilum.bundles.bundle import open_bundle
from hilum.bundles.runtime import Graph
from hilum.sound.listening import LISTENER_FILE


@pytest.fixture(scope="module")
def breaths(clips, tmp_path_factory):
    """Real breathing, of which every other subject's is muffled and called ill."""
    folder = tmp_path_factory.mktemp("breaths")
    rows = list({row["patient"]: row for row in clips if row["kind"] == "breath"}.values())
    for number, row in enumerate(rows):
        samples = samples_of(Path(row["path"]))[: 8 * 48000 + number]
        samples = signal.lfilter(*signal.butter(3, 2500, fs=48000), samples) if number % 2 else samples
        path = recorded(folder / f"{number}.wav", samples / np.abs(samples).max() / 2)
        rows[number] = row | {"path": path, "label": "covid" if number % 2 else "negative"}
    return manifest(folder / "cases.csv", rows)


@pytest.mark.parametrize("recipe", ["default", "naive-bayes"])
def test_a_site_can_train_on_its_own_breathing(recipe, breaths, data, tmp_path):
    training = hilum.train("breath", breaths, tmp_path / "model", recipe=recipe, cross_validate=True)
    finding = training.evaluation.findings["covid"]
    assert (finding.auc > 0.8, finding.grade) == (True, "unproven")
    assert {"length", "bandwidth", "background"} <= finding.audits[0].control_aucs.keys()
    (result,) = hilum.screen(data / "sound/originals/breath_deep.wav", models=tmp_path / "model")
    assert (result.kind, list(result.findings)) == ("breath", ["covid"])


def test_the_five_layer_network_has_the_papers_size(clips, tmp_path):
    rows = [row for row in clips if row["channel"] == "call-center"][::8]
    settings = {"schedule": {"epochs": 2}}
    bundle = hilum.train(
        "cough", manifest(tmp_path / "a.csv", rows), tmp_path / "model", recipe="five-layer", settings=settings
    ).bundle
    weights = [each for each in onnx.load(bundle.file("classifier.onnx")).graph.initializer if "layers" in each.name]
    assert sum(np.prod(each.dims) for each in weights) == 186_976


def test_a_copy_in_another_format_counts_as_the_same_patient(clips, tmp_path):
    rows = [row for row in clips if row["channel"] == "web" and row["kind"] == "cough"][:20]
    copy = rows[0] | {"path": recorded(tmp_path / "a.mp3", samples_of(Path(rows[0]["path"])) / 2), "patient": "other"}
    rows = [row | {"patient": f"new {row['patient']}"} for row in rows]
    found = hilum.evaluate("breath-check", manifest(tmp_path / "a.csv", [*rows, copy])).data
    assert (len(found.near_duplicates), found.patients) == (1, 20)


def test_the_listener_hears_a_chunk_the_same_alone_and_in_a_batch():
    graph = Graph.of(open_bundle("breath-check"), LISTENER_FILE)
    chunks = np.random.default_rng(0).normal(0, 0.5, (3, 80, 400)).astype(np.float32)
    together, alone = graph.run(chunks), graph.run(chunks[2:])
    assert all(np.allclose(together[name][2], alone[name][0], atol=1e-4) for name in together)
