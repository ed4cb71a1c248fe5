import numpy as np
import onnx
import pytest
from making import run
from PIL import Image

import hilum
from hilum import UsageError
from hilum.api.models import import_model

# Its two logits are minus and plus the sum of its input's channel means.
GRAPH = """<ir_version: 8, opset_import: ["": 17]>
brightness (float[1,3,224,224] x) => (float[1,2] y) <float[3,2] w = {-1, 1, -1, 1, -1, 1}>
{ means = ReduceMean<axes = [2, 3], keepdims = 0>(x)  y = MatMul(means, w) }"""


@pytest.fixture
def given(tmp_path):
    onnx.save(onnx.parser.parse_model(GRAPH), tmp_path / "own.onnx")
    run("samples", tmp_path)
    return tmp_path / "own.onnx", tmp_path / "xray-import.toml"


def test_an_imported_classifier_gets_the_input_that_its_card_describes(given, film, tmp_path):
    assert run("models", "import", given[0], "--card", given[1], "--out", tmp_path / "out").returncode == 0
    result, _ = hilum.screen([film, film], models=tmp_path / "out", report=tmp_path / "report.html")
    inputs = (np.mean(Image.open(film)) / 255 - np.array([0.485, 0.456, 0.406])) / [0.229, 0.224, 0.225]
    finding = result.findings["pneumonia"]
    assert finding.probability == pytest.approx(1 / (1 + np.exp(-2 * inputs.sum())), abs=0.01)
    assert (finding.grade, finding.call) == ("unproven", None)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("input_px = 224", "input_px = 128", "wrong_preparation"),
        ('"normal",', '"normal", "covid",', "wrong_classes"),
        ('output = "logits"', 'output = "probabilities"', "wrong_output"),
        ("classes =", "labels =", "invalid_card"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(old, new, code, given, tmp_path):
    given[1].write_text(given[1].read_text().replace(old, new))
    with pytest.raises(UsageError) as error:
        import_model(*given, tmp_path / "out")
    assert (error.value.code, (tmp_path / "out").exists()) == (code, False)
