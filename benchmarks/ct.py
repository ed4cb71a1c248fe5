"""A CT from its files to masks and measurements, beside lungmask. Needs the `benchmark` extra and an idle machine.

python benchmarks/ct.py
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import SimpleITK as sitk
import torch
from lungmask import LMInferer
from lungmask.resunet import UNet
from lungmask.utils import load_input_image
from machine import DATA, HILUM, processor, seconds

import hilum

ROUNDS = 3


def main() -> None:
    print(f"{processor()}. Hilum: the median of {ROUNDS} rounds. lungmask: one round. Both compute in f32.\n")
    print("| Scan | `hilum.screen`, s | `hilum screen`, s | lungmask, s | Ratio in Python | Ratio of the command |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    series = DATA / "ct/volumes/covid_P002_dicom"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sitk.WriteImage(load_input_image(str(series), disable_tqdm=True), folder / "scan.nii.gz")
        weights = folder / "random.pth"
        torch.save(UNet(n_classes=3, padding=True, depth=5, up_mode="upsample", batch_norm=True).state_dict(), weights)
        # Its clean-up would take far longer on the noise that random weights draw, so it is spared that.
        peer = LMInferer(modelpath=str(weights), force_cpu=True, volume_postprocessing=False, tqdm_disable=True)
        hilum.screen(DATA / "ct/volumes/normal_normal001.nii.gz")
        for title, path in (
            ("NIfTI, 512 x 512 x 133", folder / "scan.nii.gz"),
            ("The same as JPEG 2000 DICOM", series),
            ("NIfTI, 128 x 128 x 77", DATA / "ct/volumes/normal_normal001.nii.gz"),
        ):
            python = seconds(partial(hilum.screen, path, masks=folder / "masks"), ROUNDS)
            command = [HILUM, "screen", path, "--json", "--masks", folder / "masks"]
            shell = seconds(partial(subprocess.run, command, capture_output=True, check=True), ROUNDS)
            theirs = seconds(partial(run_peer, peer, path, folder / "peer.nii.gz"), 1)
            ratios = f"{theirs / python:.0f} | {theirs / shell:.0f}"
            print(f"| {title} | {python:.1f} | {shell:.1f} | {theirs:.0f} | {ratios} |")


def run_peer(peer: LMInferer, path: Path, out: Path) -> None:
    """What its command does once the model is loaded."""
    image = load_input_image(str(path), disable_tqdm=True)
    mask = sitk.GetImageFromArray(peer.apply(image))
    mask.CopyInformation(image)
    sitk.WriteImage(mask, out)


if __name__ == "__main__":
    main()
