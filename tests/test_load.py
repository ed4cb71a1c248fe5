"""Memory on long runs."""

import sys

import pytest
from making import run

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
