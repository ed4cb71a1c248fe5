"""Inputs that tests build, and the command that they run."""

import csv
import io
import json
import subprocess
import sys

import numpy as np
from PIL import Image
from pydicom import Dataset, uid


def picture(image, format_name="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, format_name, **options)
    return buffer.getvalue()


def dicom(values, photometric="MONOCHROME2", bits=12, **tags):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.ComputedRadiographyImageStorage, "CR"
    dataset.set_pixel_data(values, photometric, bits)
    for name, value in tags.items():
        setattr(dataset, name, value)
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def manifest(path, rows, columns=("path", "label", "patient", "source", "view", "age", "sex")):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def one_per_patient(rows, source, label, count):
    return list({row["patient"]: row for row in rows if (row["source"], row["label"]) == (source, label)}.values())[
        :count
    ]


def run(*arguments, before="", **options):
    """The command line, in a process of its own. `before` is Python that runs first."""
    code = f"{before}\nfrom hilum.cli import main; main()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def lines(completed):
    return [json.loads(line) for line in completed.stdout.splitlines()]


WITHOUT_TORCH = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "timm", "onnx", "nncf"):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent())
"""
