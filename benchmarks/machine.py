"""What the benchmarks share: the data's place, the name of the processor, and a timer."""

import os
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from hilum.parallel import worker_count

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("HILUM_TEST_DATA", ROOT.parent / "shared/data")).resolve()
HILUM = str(Path(sys.executable).with_name("hilum"))


def processor() -> str:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    extensions = [each for each in ("avx2", "avx512f", "amx_bf16") if re.search(rf"\b{each}\b", info)]
    return f"{name[1] if name else platform.processor()}, {worker_count()} cores ({', '.join(extensions)})"


def seconds(job: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
