"""Files to results, beside TorchXRayVision's DenseNet-121. Needs the `benchmark` extra and an idle machine.

python benchmarks/screening.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import torchxrayvision as xrv
from machine import DATA, HILUM, processor
from PIL import Image
from pydicom import Dataset, uid
from skimage.io import imread

import hilum

ROUNDS = 3
PEER_BATCH = 8


def main() -> None:
    print(f"{processor()}. Medians of {ROUNDS} alternating rounds. Both sides compute in f32.\n")
    peer = xrv.models.DenseNet(weights=None, num_classes=18).eval()
    small = sorted((DATA / "xray/images").rglob("*.jpg"))
    full = sorted((DATA / "xray/fullsize/frontal").iterdir())
    print("| Files | Hilum in Python, per s | `hilum screen --json`, per s | Peer, per s | Ratio in Python |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        plain = uncompressed_dicom(DATA / "xray/fullsize/frontal/cohen_0007.jpg", Path(folder, "plain.dcm"))
        # The peer is slower, so it gets every `step`-th file of the same list.
        for title, files, step in (
            ("Small films", small[::3], 11),
            ("Full-size films", full * 21, 7),
            ("Uncompressed 12-bit DICOM, 2516 x 2520", [plain] * 96, 6),
        ):
            run_peer(peer, files[:PEER_BATCH])
            hilum.screen(files[:PEER_BATCH])
            python, command, theirs = medians(
                lambda files=files: hilum.screen(files),
                lambda files=files: run([HILUM, "screen", "--json", *files]),
                lambda files=files[::step]: run_peer(peer, files),
            )
            rates = len(files) / python, len(files) / command, len(files[::step]) / theirs
            print(f"| {title} ({len(files)}) | {' | '.join(f'{x:.1f}' for x in rates)} | {rates[0] / rates[2]:.1f} |")

    ours, theirs = medians(
        lambda: run([HILUM, "screen", DATA / "xray/fullsize/frontal/RG1_J2KI.dcm"]),
        lambda: run([sys.executable, "-c", "import torch, timm"]),
    )
    print(
        f"\nA new process, one DICOM: {ours:.2f} s. `import torch, timm`: {theirs:.2f} s. Share: {ours / theirs:.2f}."
    )


@torch.inference_mode()
def run_peer(model: torch.nn.Module, files: Sequence[Path]) -> None:
    """With the preprocessing of its README, and in batches, which are faster for it than single films."""
    crop, resize = xrv.datasets.XRayCenterCrop(), xrv.datasets.XRayResizer(224)
    for start in range(0, len(files), PEER_BATCH):
        inputs = []
        for path in files[start : start + PEER_BATCH]:
            if path.suffix == ".dcm":
                image = xrv.utils.read_xray_dcm(path)
            else:
                image = xrv.datasets.normalize(imread(path), 255)
            inputs.append(resize(crop((image.mean(2) if image.ndim == 3 else image)[None])))
        model(torch.from_numpy(np.stack(inputs)).float())


def uncompressed_dicom(picture: Path, path: Path) -> Path:
    dataset = Dataset()
    dataset.SOPClassUID = uid.ComputedRadiographyImageStorage
    dataset.set_pixel_data(np.asarray(Image.open(picture).convert("L")).astype(np.uint16) * 16, "MONOCHROME2", 12)
    dataset.save_as(path, enforce_file_format=True)
    return path


def run(command: Sequence[str | Path]) -> None:
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode in (0, 1) and b"Traceback" not in done.stderr, done.stderr


def medians(*jobs: Callable[[], object]) -> list[float]:
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, own in zip(jobs, seconds, strict=True):
            started = time.perf_counter()
            job()
            own.append(time.perf_counter() - started)
    return list(map(statistics.median, seconds))


if __name__ == "__main__":
    main()
