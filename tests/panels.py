"""Made-up laboratory results, in the forms that tests need."""

import csv
import io

import numpy as np

import hilum

PANEL = {
    "patient": "p1",
    "age": "64",
    "sex": "M",
    "WBC (10^9/L)": "5.2",
    "Lymphocytes (10^9/L)": "0.7",
    "Lymphocytes (%)": "13.5",
    "CRP (mg/L)": "85",
    "LDH (U/L)": "420",
}
WIDER = PANEL | {"Hb (g/dL)": "13.4", "Platelets (10^9/L)": "180", "Creatinine (mg/dL)": "1.1", "Urea (mg/dL)": "30"}
HEALTHY = PANEL | {"WBC (10^9/L)": "11", "Lymphocytes (10^9/L)": "2.9", "Lymphocytes (%)": "26"}
HEALTHY |= {"CRP (mg/L)": "1", "LDH (U/L)": "160"}


def table(rows, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(name for row in rows for name in row), delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def saved(path, content):
    path.write_text(content if isinstance(content, str) else table(content), encoding="utf-8", newline="")
    return path


def screened(folder, content, **options):
    return hilum.screen(saved(folder / "panel", content), **options)


def renamed(row, changes):
    """`changes` has, by heading, the new heading and value."""
    return dict(changes.get(name, (name, value)) for name, value in row.items())


def cohort(count, *, effect=1.0, seed=0):
    """Half are ill, with more CRP and fewer lymphocytes by `effect` standard deviations."""
    random = np.random.default_rng(seed)

    def drawn(median, shift=0.0):
        return f"{median * np.exp(0.3 * (random.normal() + shift)):.2f}"

    return [
        {
            "patient": f"s{seed}p{number}",
            "label": "covid" if number % 2 else "negative",
            "age": str(random.integers(20, 90)),
            "WBC (10^9/L)": drawn(9),
            "Lymphocytes (10^9/L)": drawn(1.4, -effect * (number % 2)),
            "CRP (mg/L)": drawn(20, effect * (number % 2)),
            "LDH (U/L)": drawn(250),
            "Platelets (10^9/L)": drawn(230),
        }
        for number in range(count)
    ]
