import shutil
import zipfile
from itertools import count

import numpy as np
import pytest
from PIL import Image

import hilum
from hilum.parallel import map_batches


def test_a_film_scores_the_same_alone_in_a_batch_and_in_a_zip(films, tmp_path):
    paths = [row["path"] for row in films[::100]]
    with zipfile.ZipFile(tmp_path / "films.zip", "w") as archive:
        archive.write(paths[-1], "no-extension")
    results = hilum.screen(paths)
    assert [result.input for result in results] == paths
    assert [each.warnings for each in results] == [hilum.screen(path)[0].warnings for path in paths]
    for (alone,) in (hilum.screen(paths[-1]), hilum.screen(tmp_path / "films.zip")):
        for name, finding in alone.findings.items():
            assert finding.probability == pytest.approx(results[-1].findings[name].probability, abs=1e-4)


def test_every_format_file_is_scored_or_refused_with_a_cause(data):
    results = hilum.screen(data / "formats")
    scored = [result.input.rsplit("/")[-1] for result in results if result.status == "ok"]
    assert [name for name in scored if not name.endswith((".hl7", ".json"))] == [
        "RG1_J2KI.dcm",
        "chest_16bit_derived.png",
    ]
    assert len(results) > 80
    assert all(result.reason.message and not result.findings for result in results if result.status == "refused")


def test_masks_have_the_films_size_and_never_replace_another_file(film, tmp_path):
    for folder in ("a", "b", "masks"):
        (tmp_path / folder).mkdir()
        shutil.copy(film, tmp_path / folder / "film.png")
    for _ in range(2):
        results = hilum.screen(tmp_path, masks=tmp_path / "masks")
        assert [result.mask.name for result in results] == ["film-2.png", "film-3.png", "film-4.png"]
    assert (tmp_path / "masks/film.png").read_bytes() == film.read_bytes()
    mask = Image.open(results[0].mask)
    assert mask.size == Image.open(film).size
    assert set(np.unique(mask)) == {0, 1}


def test_a_stream_is_read_only_a_little_ahead():
    numbers = count()
    results = map_batches(lambda batch: [2 * each for each in batch], numbers)
    assert [next(results) for _ in range(500)] == list(range(0, 1000, 2))
    assert next(numbers) < 600
