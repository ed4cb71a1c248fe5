import shutil
from html.parser import HTMLParser

import pytest
from making import manifest, one_per_patient
from PIL import Image, ImageOps

import hilum
from hilum import UsageError

MARKUP = "<img src=x onerror=alert(1)><!-- entries -->"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_screening_page_is_self_contained_and_keeps_names_as_text(film, tmp_path):
    shutil.copy(film, tmp_path / MARKUP)
    (tmp_path / "notes.txt").write_text("not a film")
    for _ in range(2):  # the page is not an input the second time
        assert len(hilum.screen(tmp_path, report=tmp_path / "report.html")) == 2
    page = Page(tmp_path / "report.html")
    assert [address[:23] for address in page.addresses] == ["data:image/jpeg;base64,"] * 2
    assert all(each in page.text for each in (MARKUP, "not assessed", "research score", "1 scored, 1 refused"))
    assert page.text.count("not a certified medical device") == 1


def test_the_evaluation_page_has_its_plots_and_worst_errors(films, tmp_path):
    rows = one_per_patient(films, "kermany", "normal", 12) + one_per_patient(films, "kermany", "pneumonia", 12)
    for number, row in enumerate(rows):
        ImageOps.mirror(Image.open(row["path"])).save(tmp_path / f"{number}.png")
        rows[number] = row | {"path": f"{number}.png", "source": MARKUP}
    rows[-1]["label"] = "normal"
    evaluation = hilum.evaluate("xray-starter", manifest(tmp_path / "m.csv", rows), report=tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert page.tags.count("svg") == 4 + 3  # covid has one side only, and so no ROC
    assert len(page.addresses) == sum(len(each.worst) for each in evaluation.findings.values()) > 0
    assert MARKUP in page.text


def test_a_report_never_replaces_a_users_file(film, tmp_path):
    kept = shutil.copy(film, tmp_path / "film.jpg")
    with pytest.raises(UsageError, match="exists"):
        hilum.screen(film, report=kept)
    with pytest.raises(UsageError, match="exists"):
        hilum.evaluate("xray-starter", kept, predictions=kept)
    assert kept.read_bytes() == film.read_bytes()
