"""Derive the X-ray starter's two manifests from the public development data."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from PIL import Image, ImageDraw
from rows import Row, read_rows
from scipy import ndimage
from sklearn.datasets import load_sample_images

from hilum.readers.dicom_pixels import stored_values

# `rsna` is a second reading of films from the NIH archive.
SITE_OF_SOURCE = {"rsna": "nih"}
# Kept from the anatomy network, so that the gate can be measured on a source that it never saw.
GATE_TEST_SOURCE = "hannover"
COLUMNS = [
    *(
        "path",
        "label",
        "patient",
        "site",
        "source",
        "view",
        "age",
        "sex",
        "split",
        "lung_mask",
        "lesion_mask",
    ),
    *("severity_extent", "brixia_senior", "brixia_junior"),
]


def film_rows(data: Path, work: Path, table: str = "manifest.csv") -> list[Row]:
    """The films with their sites, and the radiologists' boxes drawn as lesion masks."""
    boxes = defaultdict(list)
    for box in read_rows(data / "xray/boxes.csv"):
        left, top, width, height = (float(box[name]) for name in ("x", "y", "width", "height"))
        boxes[box["path"]].append((round(left), round(top), round(left + width) - 1, round(top + height) - 1))
    rows = read_rows(data / "xray" / table)
    for row in rows:
        row["site"] = SITE_OF_SOURCE.get(row["source"], row["source"])
        row["lung_mask"] = row["mask"] and str(data / "xray" / row["mask"])
        if row["path"] in boxes:
            with Image.open(row["path"]) as film:
                mask = Image.new("L", film.size)
            for box in boxes[row["path"]]:
                ImageDraw.Draw(mask).rectangle(box, 255)
            row["lesion_mask"] = _save(mask, work / "boxes" / f"{Path(row['path']).stem}.png")
    return rows


def anatomy_rows(data: Path, work: Path) -> list[Row]:
    """The frontal films, and pictures for the gate to refuse. None comes from `fullsize/not_frontal`."""
    rows = [
        row | {"split": "test" if row["source"] == GATE_TEST_SOURCE else ""}
        for row in film_rows(data, work) + film_rows(data, work, "other_findings.csv")
    ]
    slices = read_rows(data / "ct/segmentation/manifest.csv") + read_rows(data / "ct/classification/manifest.csv")
    rows += [_refusable(row["path"], "CT", row["patient"], "ct slices", split="") for row in slices[::4]]

    random = np.random.default_rng(0)
    pictures = [
        (name, *picture)
        for name, volume, true_units in _volumes(data / "ct")
        for picture in _views_of(volume, random, count=40 if true_units else 12)
    ]
    pictures += [("photographs", "OTHER", crop) for crop in _photograph_crops(random)]
    for number, (name, view, image) in enumerate(pictures):
        rows.append(_refusable(_save(image, work / "refusable" / f"{number}.png"), view, name, "derived", "train"))
    return rows


def _refusable(path: str, view: str, patient: str, source: str, split: str) -> Row:
    return {
        "path": path,
        "label": "not frontal",
        "patient": patient,
        "source": source,
        "view": view,
        "split": split,
    }


def _volumes(folder: Path) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Each scan in Hounsfield units on a grid of about 1.5 mm, with axes head to feet, front to back, across."""
    files = sorted(map(pydicom.dcmread, (folder / "volumes/covid_P002_dicom").iterdir()), key=_height, reverse=True)
    series = np.stack([stored_values(file) + float(file.RescaleIntercept) for file in files])
    spacing_mm = (_height(files[0]) - _height(files[1]), *map(float, files[0].PixelSpacing))
    yield "covid_P002", ndimage.zoom(series, np.array(spacing_mm) / 1.5, order=1), True
    for path in sorted((folder / "volumes").glob("*.nii.gz")):
        scan = nibabel.load(path)
        values = np.asarray(scan.dataobj, np.float32).transpose(2, 1, 0)[::-1]
        yield path.name, ndimage.zoom(values, np.array(scan.header.get_zooms()[::-1]) / 1.5, order=1), True

    stacks = defaultdict(list)
    for row in read_rows(folder / "segmentation/manifest.csv"):
        if row["source"] == "radiopaedia":
            stacks[row["volume"]].append(np.asarray(Image.open(row["path"]), np.float32) / 255 * 1500 - 1250)
    for name, stack in stacks.items():
        values = np.stack(stack if name == "radiopaedia_7_85703_0" else stack[::-1])
        yield name, ndimage.zoom(values, (200 / len(values), 0.8, 0.8), order=1), False


def _height(file: pydicom.Dataset) -> float:
    return float(file.ImagePositionPatient[2])


def _views_of(volume: np.ndarray, random: np.random.Generator, count: int) -> Iterator[tuple[str, Image.Image]]:
    """Coronal and sagittal slices, and lateral radiographs simulated by summing along the rays."""
    body = np.argwhere(ndimage.binary_opening(volume[len(volume) // 2] > -500, iterations=5))
    (front, right), (back, left) = np.maximum(body.min(axis=0) - 6, 0), body.max(axis=0) + 6
    volume = volume[:, front:back, right:left]
    for number in range(count):
        axis = 2 if number % 5 == 0 else 1
        start = round(volume.shape[axis] * random.uniform(0.25, 0.8))
        slab = volume.take(range(start, start + random.choice((1, 1, 3, 6))), axis).mean(axis)
        window_hu = (-160, 240) if number % 7 == 0 else (random.uniform(-1400, -1000), random.uniform(50, 500))
        yield "CT", _windowed(slab, *window_hu)
    for _ in range(count // 2):
        # Bone is stressed, as low-energy rays stress it.
        density = np.maximum(volume + 1000, 0) + random.uniform(0.5, 4) * np.maximum(volume - 120, 0)
        shadow = ndimage.rotate(density, random.normal(0, 4), (1, 2), reshape=False, order=0).sum(axis=2)
        shadow = shadow - random.uniform(0.2, 0.7) * ndimage.gaussian_filter(shadow, 20)
        yield "LATERAL", _windowed(shadow, *np.percentile(shadow, (random.uniform(1, 14), 99.5)))


def _windowed(values: np.ndarray, low: float, high: float) -> Image.Image:
    return Image.fromarray((np.clip((values - low) / (high - low), 0, 1) * 255).astype(np.uint8))


def _photograph_crops(random: np.random.Generator) -> Iterator[Image.Image]:
    for photograph in load_sample_images().images:
        for side_px in random.integers(140, 420, 25):
            top, left = (random.integers(size - side_px) for size in photograph.shape[:2])
            yield Image.fromarray(photograph[top : top + side_px, left : left + side_px]).convert("L")


def _save(image: Image.Image, path: Path) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return str(path)
