"""The shipped weights on real films. Accuracy is taken on patients whom they did not train on."""

import numpy as np
import pytest
from making import dicom, picture
from PIL import Image, ImageDraw, ImageOps
from sklearn.metrics import roc_auc_score

import hilum
from hilum.bundles.bundle import open_bundle
from hilum.datasets.splits import fold_of


def screened(tmp_path, content, **options):
    (tmp_path / "input").write_bytes(content)
    return hilum.screen(tmp_path / "input", **options)[0]


@pytest.fixture(scope="module")
def held_out(films):
    rows = [row for row in films if fold_of(row["patient"]) == 0]
    return list(zip(rows, hilum.iter_screen([row["path"] for row in rows]), strict=True))


def test_frontal_films_are_scored_and_others_refused(data):
    assert [each.status for each in hilum.screen(data / "xray/fullsize/frontal")] == ["ok"] * 10
    refused = hilum.screen(data / "xray/fullsize/not_frontal", kind="xray")
    assert [(each.kind, each.reason and each.reason.code) for each in refused] == [("xray", "not_frontal_chest")] * 12


def test_the_gate_passes_a_source_that_it_never_saw(films):
    results = hilum.screen([row["path"] for row in films if row["source"] == "hannover"])
    assert np.mean([each.status == "refused" for each in results]) <= 0.02


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.rotate(90),
        lambda image: image.rotate(180),
        ImageOps.invert,
        lambda image: image.crop((0, 0, 300, 300)),
        lambda image: Image.new("L", image.size, 128),
        lambda image: Image.effect_noise(image.size, 60),
        lambda image: image.resize((64, 64)),
    ],
    ids=["sideways", "upside down", "negative", "corner", "blank", "noise", "thumbnail"],
)
def test_the_gate_refuses_a_spoilt_film(change, film, tmp_path):
    assert screened(tmp_path, picture(change(Image.open(film)))).status == "refused"


@pytest.mark.parametrize(
    ("tags", "code"),
    [
        ({"ViewPosition": "LL"}, "not_frontal_chest"),
        ({"Modality": "MR"}, "wrong_modality"),
        ({"PatientAge": "002M"}, "outside_population"),
    ],
)
def test_the_header_is_believed(tags, code, film, tmp_path):
    assert screened(tmp_path, dicom(np.asarray(Image.open(film)), bits=8, **tags)).reason.code == code


@pytest.mark.parametrize("name", ["nih_0355.png", "nih_0529.jpg", "hannover_0021.png", "kermany_0016.jpeg"])
def test_one_film_scores_the_same_in_every_format(name, data, tmp_path):
    image = Image.open(data / "xray/fullsize/frontal" / name)
    deep, exif = np.asarray(image).astype(np.uint16), Image.Exif()
    exif[0x0112] = 6
    forms = [
        picture(image),
        dicom(deep * 16),
        dicom(4095 - deep * 16, "MONOCHROME1"),
        picture(deep * 257),
        picture(image.transpose(Image.Transpose.ROTATE_90), "JPEG", quality=90, exif=exif),
    ]
    scores = [[each.probability for each in screened(tmp_path, form).findings.values()] for form in forms]
    assert np.ptp(scores, axis=0).max() < 0.05


@pytest.mark.parametrize(("source", "floor"), [("rsna", 0.85), ("nih", 0.67), ("kermany", 0.96)])
def test_pneumonia_auc_is_the_cards_and_beats_frozen_resnet_features(source, floor, held_out):
    pairs = [(row, result) for row, result in held_out if row["source"] == source and result.findings]
    scores = [result.findings["pneumonia"].probability for _, result in pairs]
    measured = roc_auc_score([row["label"] != "normal" for row, _ in pairs], scores)
    assert measured > floor
    figures = open_bundle("xray-starter").card.figures
    stated = next(each for each in figures if each.name.endswith(f"on {source}") and "held-out" in each.method)
    assert measured == pytest.approx(stated.estimate.value, abs=0.003)


def test_lung_dice(held_out, data):
    scores = []
    for row, result in held_out:
        if row["mask"] and result.explanation:
            theirs, ours = np.asarray(Image.open(data / "xray" / row["mask"])) > 0, result.explanation.lung_mask()
            scores.append(2 * (theirs & ours).sum() / (theirs.sum() + ours.sum()))
    assert len(scores) > 50
    assert np.mean(scores) > 0.95


def test_an_opacity_on_the_pictures_left_is_in_the_right_lung(data, tmp_path):
    image = Image.open(data / "xray/fullsize/frontal/nih_0355.png")
    cloud = Image.new("L", (16, 16))
    ImageDraw.Draw(cloud).ellipse((3, 6, 6, 10), 170)
    clouded = Image.composite(Image.new("L", image.size, 200), image, cloud.resize(image.size))
    (tmp_path / "clouded.png").write_bytes(picture(clouded))
    (result,) = hilum.iter_screen(tmp_path / "clouded.png")
    assert result.measurements["right_opacity_percent"] > result.measurements["left_opacity_percent"] + 10
    heat = result.explanation.heat_map("pneumonia")
    assert np.asarray(cloud.resize(image.size)).flat[heat.argmax()] > 0


def test_covid_is_a_research_score(film):
    (result,) = hilum.screen(film)
    assert (result.findings["covid"].call, result.findings["covid"].grade) == (None, "confounded")
    assert result.findings["pneumonia"].call is not None
