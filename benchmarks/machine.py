"""What the benchmarks share: the data's place, and the name of the processor."""

import os
import platform
import re
from pathlib import Path

from hilum.parallel import worker_count

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("HILUM_TEST_DATA", ROOT.parent / "shared/data")).resolve()


def processor() -> str:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    extensions = [each for each in ("avx2", "avx512f", "amx_bf16") if re.search(rf"\b{each}\b", info)]
    return f"{name[1] if name else platform.processor()}, {worker_count()} cores ({', '.join(extensions)})"
