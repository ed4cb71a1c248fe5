"""Time and peak memory from the 3,158-film manifest to an audited bundle. Needs an idle machine.

python benchmarks/training.py [RECIPE...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import DATA, processor


def main(recipes: list[str]) -> None:
    print(f"{processor()}\n\n| Recipe | Minutes | Peak memory, GB |\n| --- | ---: | ---: |")
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as folder:
            command = ["train", "xray", DATA / "xray/manifest.csv", "--out", Path(folder, "out"), "--recipe", recipe]
            started = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-m", "hilum", *command], stdout=sys.stderr)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(f"| `{recipe}` | {(time.perf_counter() - started) / 60:.1f} | {usage.ru_maxrss / 2**20:.1f} |")


if __name__ == "__main__":
    main(sys.argv[1:] or ["default", "head-only", "recalibrate"])
