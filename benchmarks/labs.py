"""Rows scored a second beside scikit-learn, and the explanations' truth, size and time. Needs an idle machine.

python benchmarks/labs.py
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from machine import DATA, HILUM, ROOT, processor, seconds
from runs import write_rows
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.pipeline import Pipeline, make_pipeline

import hilum
from hilum.analytes.names import identify

sys.path.append(str(ROOT / "starters"))
from labs_data import milan, wuhan

ROUNDS = 3
EXPLAINED = 400


def main() -> None:
    print(f"{processor()}. The median of {ROUNDS} rounds, from a CSV file to probabilities.\n")
    print("| Rows | `hilum.screen`, s | `hilum screen --json`, s | scikit-learn, s | Ratio in Python |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table = pd.read_csv(write_rows(milan(DATA), folder / "milan.csv")).drop(columns=["site", "date"])
        peer = make_pipeline(KNNImputer(), RandomForestClassifier(150, n_jobs=-1)).fit(numbers(table), table["label"])
        for count in (1, 1000, 100_000):
            path = resampled(table, count, folder / "rows.csv")
            python = seconds(partial(hilum.screen, path), ROUNDS)
            shell = seconds(partial(subprocess.run, [HILUM, "screen", path, "--json"], capture_output=True), ROUNDS)
            theirs = seconds(partial(run_peer, peer, path), ROUNDS)
            print(f"| {count:,} | {python:.3f} | {shell:.2f} | {theirs:.3f} | {theirs / python:.1f} |")
        print("\n| Panels | Reversed when scored again | Median changes | Median ms | Slowest ms |")
        print("| --- | ---: | ---: | ---: | ---: |")
        for title, rows in (("Milan", milan(DATA)), ("Wuhan, in its units", wuhan(DATA))):
            print(f"| {title} | {explained(rows[:: len(rows) // EXPLAINED], folder)} |")


def numbers(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=["patient", "label"], errors="ignore").assign(sex=table["sex"] == "M")


def resampled(table: pd.DataFrame, count: int, path: Path) -> Path:
    """Real rows, each value moved by about 3%, so that no two are the same."""
    random = np.random.default_rng(0)
    rows = table.drop(columns="label").sample(count, replace=True, random_state=0).assign(patient=range(count))
    tests = [name for name in rows if "(" in name]
    rows[tests] = (rows[tests] * random.uniform(0.95, 1, (count, len(tests)))).round(2)
    rows.to_csv(path, index=False)
    return path


def run_peer(peer: Pipeline, path: Path) -> None:
    peer.predict_proba(numbers(pd.read_csv(path)))


def explained(rows: list[dict[str, str]], folder: Path) -> str:
    """Each pertinent negative is written into its row, which is then screened as a new file."""
    times, sizes, changed, leanings = [], [], [], []
    results = hilum.iter_screen(write_rows(rows, folder / "before.csv"), explain=True)
    started = time.perf_counter()
    for row, result in zip(rows, results, strict=True):
        if result.contrasts:
            times.append(1000 * (time.perf_counter() - started))
            values = {each.name: each.changed_to for each in result.contrasts["covid"].pertinent_negatives}
            changed.append({name: values.get(title(name), text) for name, text in row.items()})
            sizes.append(len(values))
            leanings.append(result.findings["covid"].probability >= 0.5)
        started = time.perf_counter()
    after = hilum.screen(write_rows(changed, folder / "after.csv"))
    flips = sum(
        bool(each.findings) and (each.findings["covid"].probability >= 0.5) != was
        for each, was in zip(after, leanings, strict=True)
    )
    # The first includes reading the file.
    return f"{flips} of {len(after)} | {np.median(sizes):g} | {np.median(times):.0f} | {max(times[1:]):.0f}"


def title(heading: str) -> str:
    return next((each.title for each in identify(heading).candidates if (each.unit == "%") == ("%" in heading)), "")


if __name__ == "__main__":
    main()
