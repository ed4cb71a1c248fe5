"""OpenVINO against PyTorch and against itself. It has been seen to mix up the rows of a batch."""

import numpy as np
import pytest
import torch

from hilum.bundles.bundle import open_bundle
from hilum.bundles.runtime import Graph
from hilum.modalities import modality_of
from hilum.training.learning.classifier import OUTPUTS, Classifier
from hilum.training.learning.export import Exporter, adopt_weights
from hilum.training.recipes import Network, load_recipe


def batch(side_px):
    return np.random.default_rng(0).standard_normal((4, 1, side_px, side_px), np.float32)


def assert_agree(graph, network, inputs):
    with torch.no_grad():
        expected = network.eval()(torch.from_numpy(inputs))
    outputs = graph.run(inputs)
    for name, values in zip(OUTPUTS, expected, strict=True):
        np.testing.assert_allclose(outputs[name], values, rtol=0.005, atol=0.005, err_msg=name)


@pytest.mark.parametrize("name", ["anatomy.onnx", "classifier.onnx"])
def test_a_batch_gives_what_its_rows_give_alone(name):
    graph = Graph.of(open_bundle("xray-starter"), name)
    inputs = batch(graph.input_px[0])
    for output, values in graph.run(inputs).items():
        alone = np.concatenate([graph.run(each[None])[output] for each in inputs])
        np.testing.assert_allclose(values, alone, rtol=0.001, atol=0.001, err_msg=output)


def test_the_starter_runs_as_pytorch_runs_its_weights():
    bundle = open_bundle("xray-starter")
    graph = Graph.of(bundle, "classifier.onnx")
    inputs = batch(graph.input_px[0])
    findings = {name: card.classes for name, card in bundle.card.findings.items()}
    network = Classifier(Network(**bundle.card.recipe["network"]), None, findings, inputs.shape[1:])
    adopt_weights(network, bundle, "classifier.onnx")
    assert_agree(graph, network, inputs)


def test_a_papers_head_survives_export(tmp_path):
    head = load_recipe("inceptionv3", modality_of("xray").recipes).network
    findings = {"pneumonia": ("pneumonia", "covid"), "covid": ("covid",)}
    network = Classifier(head.model_copy(update={"encoder": "test_resnet"}), None, findings, (1, 96, 96))
    Exporter(OUTPUTS).write(network, batch(96), tmp_path / "graph.onnx")
    assert_agree(Graph(tmp_path / "graph.onnx"), network, batch(96))
