"""Memory on long runs."""

import sys

import numpy as np
import pytest
from making import lines, run
from panels import cohort, saved
from phantoms import RIGHT_LUNG, chest, grid, save_enhanced, save_nifti, save_series

PEAK = """import atexit, sys
def peak():
    with open("/proc/self/status") as status:
        print(next(line.split()[1] for line in status if line.startswith("VmHWM")), file=sys.stderr)
atexit.register(peak)"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("counts", [(200, 1000), pytest.param((1000, 10_000), marks=pytest.mark.slow)], ids=str)
def test_memory_is_flat_and_under_a_gigabyte(counts, films, tmp_path):
    peaks_mb = []
    for count in counts:
        (tmp_path / str(count)).mkdir()
        for number in range(count):
            (tmp_path / str(count) / str(number)).symlink_to(films[number * 7 % len(films)]["path"])
        done = run("screen", tmp_path / str(count), "--json", before=PEAK)
        assert len(done.stdout.splitlines()) == count
        peaks_mb.append(int(done.stderr.split()[-1]) / 1024)
    assert peaks_mb[1] < min(1000, peaks_mb[0] + 30)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize(
    ("depth", "form"),
    [(200, "nifti"), *(pytest.param(1000, form, marks=pytest.mark.slow) for form in ("nifti", "series", "enhanced"))],
)
def test_a_scan_of_a_thousand_slices_stays_under_two_gigabytes(depth, form, tmp_path):
    shape, affine = grid((360 / 256, 290 / 256, 2.6))
    values = chest(shape, affine)[:256, :256, :100].repeat(2, 0).repeat(2, 1).repeat(depth // 100, 2)
    affine = affine @ np.diag([0.5, 0.5, 100 / depth, 1])
    save = {"nifti": save_nifti, "series": save_series, "enhanced": save_enhanced}[form]
    path = save(tmp_path / "scan.nii", values.astype(np.float32) if form == "nifti" else values, affine)
    outputs = ("--masks", tmp_path / "masks", "--report", tmp_path / "report.html")
    done = run("screen", path, "--json", *outputs, before=PEAK)
    assert values.shape == (512, 512, depth)
    assert lines(done)[0]["measurements"]["right_lung_ml"] == pytest.approx(RIGHT_LUNG.ml, rel=0.02)
    peak_mb = int(done.stderr.split()[-1]) / 1024
    print(f"{form}: {peak_mb:.0f} MB")
    assert peak_mb < 500 + 1.4 * depth


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("count", [20_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_long_table_takes_under_a_kilobyte_a_row(count, tmp_path):
    rows = cohort(1000)
    path = saved(tmp_path / "a.csv", [rows[number % 1000] | {"patient": number} for number in range(count)])
    done = run("screen", path, "--json", before=PEAK)
    assert (done.returncode, done.stdout.count("\n")) == (0, count)
    assert int(done.stderr.split()[-1]) / 1024 < 250 + count / 1000
