"""The public recordings and feature tables as manifests."""

import csv
from pathlib import Path

from rows import Row, read_rows

SITES = {"web": "Coswara", "call-center": "call centre", "telegram": "Telegram"}
# The symptoms that Coswara asked about.
ASKED = ("cough", "cold", "sore_throat", "fever", "loss_of_smell", "muscle_pain", "fatigue", "breathing_difficulty")


def cough_rows(data: Path, site: str | None = None) -> list[Row]:
    rows = [
        {"path": row["path"], "site": SITES[row["channel"]], **_person(row)}
        for row in read_rows(data / "sound/manifest.csv")
        if row["kind"] == "cough"
    ]
    return [row for row in rows if site in (None, row["site"])]


def symptom_rows(data: Path) -> list[Row]:
    """Of Coswara's subjects with a cough recording."""
    rows = read_rows(data / "sound/manifest.csv")
    return [_person(row) | _answers(row) for row in rows if (row["kind"], row["source"]) == ("cough", "coswara")]


def breath_rows(data: Path, *, symptoms: bool = False) -> list[Row]:
    """The 20 MFCCs of Coswara's deep breathing, or else the same subjects' symptoms."""
    with (data / "sound/features/coswara_breath_deep.csv").open(newline="") as file:
        return [
            _person(row) | (_answers(row) if symptoms else {name: row[name] for name in row if name.startswith("mfcc")})
            for row in csv.DictReader(file)
        ]


def _person(row: Row) -> Row:
    return {name: row[name] for name in ("patient", "label", "age", "sex")} | {"date": row["record_date"]}


def _answers(row: Row) -> Row:
    return {name: str(name in row["symptoms"].split(";")) for name in ASKED}
