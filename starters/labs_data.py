"""The public tables as manifests, with units in their headings and without the columns that give the label away."""

import csv
import gzip
import hashlib
import html
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

from rows import Row

from hilum.analytes import analyte

CELLS = {"NE": "neutrophils", "LY": "lymphocytes", "MO": "monocytes", "EO": "eosinophils", "BA": "basophils"}
SHARED_CODES = {
    **{code: code.lower() for code in ("WBC", "RBC", "MCV", "MCH", "MCHC", "CK", "ALP", "GGT", "AST", "ALT", "LDH")},
    **{
        "HGB": "haemoglobin",
        "HCT": "haematocrit",
        "PLT": "platelets",
        "CA": "calcium",
        "CREA": "creatinine",
        "GLU": "glucose",
    },
}
# All of them are in the analytes' own units.
MILAN_CODES = {
    **SHARED_CODES,
    **{"PCR": "crp", "KAL": "potassium", "NAT": "sodium", "UREA": "urea"},
    **{code: f"{name}_percent" for code, name in CELLS.items()},
    **{f"{code}T": name for code, name in CELLS.items()},
}
WUHAN_CODES = {
    **SHARED_CODES,
    **{"CRP": "crp", "K": "potassium", "Na": "sodium", "BUN": "urea", "ALB": "albumin", "TBIL": "bilirubin"},
    **{"CL": "chloride", "FIB": "fibrinogen", "PCT": "procalcitonin", "ESR": "esr", "MPV": "mpv", "RDWCV": "rdw"},
    **CELLS,
    **{f"{code}P": f"{name}_percent" for code, name in CELLS.items()},
}
PERSON = ("patient", "label", "site", "date", "age", "sex")
BLOOD_COUNT = (
    *("wbc", "rbc", "haemoglobin", "haematocrit", "mcv", "mch", "mchc", "platelets"),
    *(name + end for name in CELLS.values() for end in ("", "_percent")),
)
FIVE_VALUES = ("wbc", "lymphocytes", "lymphocytes_percent", "crp", "ldh")
LABELS = {True: "covid", False: "negative"}


def heading(name: str, unit: str = "") -> str:
    return f"{name} ({unit or analyte(name).unit})"


def only(rows: list[Row], names: tuple[str, ...]) -> list[Row]:
    return [{key: text for key, text in row.items() if key.split()[0] in (*PERSON, "split", *names)} for row in rows]


def milan(data: Path) -> list[Row]:
    """San Raffaele 2021. The 54 patients from before the pandemic have no date and no age."""
    with (data / "labs/san_raffaele_2021/all_training.csv").open(newline="") as file:
        return [
            {
                "patient": row[""].partition("_")[0],
                "label": LABELS[row["target"] == "1"],
                "site": "San Raffaele",
                "date": row[""][-10:] * ("_" in row[""]),
                "age": row["Age"],
                "sex": {"1": "M", "0": "F"}.get(row["Sex"], ""),
                **{heading(name): row[code] for code, name in MILAN_CODES.items()},
            }
            for row in csv.DictReader(file)
        ]


def wuhan(data: Path) -> list[Row]:
    """iCTCF's Union Hospital, in its own units. `severity` is its grade of the illness."""

    def results(details: str) -> Iterator[tuple[str, str]]:
        for item in details.partition("&cf&")[2].removesuffix("&cf&").split("$"):
            if item.count("@") == 3 and (parts := item.split("@"))[1] in WUHAN_CODES:
                yield heading(WUHAN_CODES[parts[1]], parts[3].split()[-1]), html.unescape(parts[2])

    with gzip.open(data / "labs/ictcf_union/patient.txt.gz", "rt", encoding="utf-8") as file:
        lines = [line.rstrip("\n").split("\t") for line in file]
    return [
        {"patient": patient, "label": LABELS[swab == "Positive"], "site": "Union", "age": age, "sex": sex}
        | {"severity": severity, **dict(results(details))}
        for patient, age, sex, swab, _, _, _, severity, _, details in lines
    ]


def severity(data: Path) -> list[Row]:
    """Wuhan's confirmed patients. The severe and the critically ill are one class."""
    grades = {"Mild": "not severe", "Regular": "not severe", "Severe": "severe", "Critically ill": "severe"}
    confirmed = [row for row in wuhan(data) if row["label"] == "covid"]
    return [row | {"label": grades[row["severity"]], "severity": ""} for row in confirmed if row["severity"] in grades]


def symptoms(data: Path) -> list[Row]:
    """Every positive of Carbon Health, one in ten of Israel's, and a share of the negatives, chosen by hash."""
    carbon = ("cough", "fever", "sob", "sore_throat", "runny_nose", "loss_of_smell", "loss_of_taste", "headache")
    carbon += ("fatigue", "muscle_sore", "diarrhea")
    israel = {
        "cough": "cough",
        "fever": "fever",
        "shortness_of_breath": "sob",
        "sore_throat": "sore_throat",
        "head_ache": "headache",
    }
    rows = [
        {"site": "Carbon Health", "label": row["covid19_test_results"].lower(), "date": row["batch_date"]}
        | {name: row[name] for name in carbon}
        for row in _zipped(data / "labs/carbon_health/weekly_batches.zip")
    ] + [
        {"site": "Israel", "label": row["corona_result"], "date": row["test_date"]}
        | {name: row[column] for column, name in israel.items()}
        for row in _zipped(data / "labs/israel_moh/corona_tested_individuals_ver_006.english.csv.zip")
    ]
    one_in = {
        ("Carbon Health", "positive"): 1,
        ("Carbon Health", "negative"): 20,
        ("Israel", "positive"): 10,
        ("Israel", "negative"): 50,
    }
    return [
        row | {"patient": f"row {number}", "label": LABELS[row["label"] == "positive"]}
        for number, row in enumerate(rows)
        if (rate := one_in.get((row["site"], row["label"])))
        and int(hashlib.sha256(f"sample {number}".encode()).hexdigest(), 16) % rate == 0
    ]


def _zipped(path: Path) -> Iterator[Row]:
    with zipfile.ZipFile(path) as archive:
        for name in sorted(each for each in archive.namelist() if each.endswith(".csv") and "MACOSX" not in each):
            yield from csv.DictReader(io.StringIO(archive.read(name).decode("utf-8-sig")))
