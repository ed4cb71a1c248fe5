import datetime
from dataclasses import replace

import openpyxl
import pytest

from hilum import UsageError
from hilum.datasets.findings import findings_of, side_of
from hilum.datasets.manifest import read_manifest

CLEAN = "path,label,patient,date,age,sex\na/1.png,covid,12,2020-03-25,63.5,F\na/2.png,normal,P2,2020-04-01,,M\n"


def cases(tmp_path, text, **options):
    (tmp_path / "m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [replace(case, file=case.file.name) for case in read_manifest(tmp_path / "m.csv", **options)]


def test_values_are_typed(tmp_path):
    first, second = cases(tmp_path, CLEAN)
    assert (first.file, first.label, first.patient) == (str(tmp_path / "a/1.png"), "covid", "12")
    assert (first.date, first.age_years, first.sex, second.age_years) == (datetime.date(2020, 3, 25), 63.5, "F", None)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("63.5", "63,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Films of ward 3\n\n" + CLEAN.replace("\n", "\n,,,,,\n"),
        CLEAN.replace("path,label,patient", "File Name,Class,Patient ID"),
        CLEAN.replace("covid", "COVID-19").replace(",F", ",female").replace(",,", ",N/A,"),
        CLEAN.replace("2020-03-25", "25/03/2020").replace("2020-04-01", "01/04/2020"),
        CLEAN.replace("2020-03-25", "3/25/2020").replace("2020-04-01", "4/1/2020"),
        CLEAN.replace("2020-03-25", "25 Mar 2020").replace("2020-04-01", "20200401"),
        CLEAN.replace("normal", "\uff2eormal.").replace("63.5", "6.35E+01"),
        CLEAN.replace("covid", "COVID-19 pneumonia").replace("date", "Study Date"),
        CLEAN.replace("a/", "a\\"),
    ],
)
def test_other_spellings_give_the_clean_result(tmp_path, text):
    assert cases(tmp_path, text) == cases(tmp_path, CLEAN)


def test_a_spreadsheet_gives_the_clean_result(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(CLEAN.splitlines()[0].split(","))
    sheet.append(["a/1.png", "covid", 12, datetime.datetime(2020, 3, 25), 63.5, "F"])
    sheet.append(["a/2.png", "normal", "P2", datetime.date(2020, 4, 1), None, "M"])
    book.save(tmp_path / "m.xlsx")
    assert cases(tmp_path, (tmp_path / "m.xlsx").read_bytes()) == cases(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2020-03-25", "02/03/2020"), "line 2.*day or month"),
        (CLEAN.replace("P2", ""), "no patient in line 3"),
        (CLEAN.replace("63.5", "old"), "'age' in line 2"),
        (CLEAN.replace("label", "result"), "no 'label' column"),
        (CLEAN.replace("sex", "Label"), "two columns"),
        (CLEAN.replace("63.5", "63,5"), "more cells in line 2"),
        (CLEAN.splitlines()[0], "lists no inputs"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_errors_name_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        cases(tmp_path, text)


def test_an_alias_gives_way_to_the_column_itself(tmp_path):
    (case,) = cases(tmp_path, "filename,path,label,patient,hospital\n1.png,a/1.png,0.0,7,North\n")
    assert (case.file, case.label, case.site) == (str(tmp_path / "a/1.png"), "0", "north")


def test_a_patient_typed_in_another_case_is_the_same(tmp_path):
    assert len({case.patient for case in cases(tmp_path, CLEAN.replace(",12,", ",p2,"))}) == 1


def test_a_folder_for_each_class(tmp_path):
    for name in ("train/NORMAL/p1_a.png", "test/TB/p2_a.png", "README.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = read_manifest(tmp_path, patient_pattern=r"p\d+")
    assert [(case.label, case.patient, case.split) for case in found] == [
        ("tb", "p2", "test"),
        ("normal", "p1", "train"),
    ]
    with pytest.raises(UsageError, match="share a patient"):
        read_manifest(tmp_path)


def test_findings_come_from_the_class_names():
    assert findings_of({"normal", "covid", "pneumonia"}) == {"pneumonia": ("pneumonia", "covid"), "covid": ("covid",)}
    assert findings_of({"normal", "atelectasis", "pneumonia", "viral_pneumonia"}) == {
        "pneumonia": ("pneumonia", "viral_pneumonia"),
        "atelectasis": ("atelectasis",),
        "viral_pneumonia": ("viral_pneumonia",),
    }


@pytest.mark.parametrize("healthy", ["healthy", "no_finding", "no tb", "non-tb", "tb negative", "neg", "0"])
def test_a_name_for_healthy_is_no_finding(healthy):
    assert findings_of({healthy, "tb"}) == {"tb": ("tb",)}


@pytest.mark.parametrize(
    ("label", "side"),
    [
        ("covid", True),
        ("viral pneumonia", True),
        ("healthy", False),
        ("non-covid", None),
        ("no pneumonia", False),
        ("non-covid pneumonia", True),
        ("other", None),
    ],
)
def test_a_sites_labels_are_matched_to_a_bundles_finding(label, side):
    assert side_of(label, "pneumonia", ("pneumonia", "covid"), ("covid", "normal", "pneumonia")) is side
