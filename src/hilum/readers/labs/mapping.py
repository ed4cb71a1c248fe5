"""The site's own names for tests: a small TOML file that says how to read a heading or a local code."""

from collections.abc import Mapping
from pathlib import Path

from hilum.errors import UsageError
from hilum.readers.values import words
from hilum.storage import data_folder, read_toml


def mapping_path() -> Path:
    return data_folder() / "columns.toml"


def load_mapping() -> Mapping[str, str]:
    """By a heading's `words`, what to read in its place. An empty text leaves the column out."""
    entries = read_toml(mapping_path()) if mapping_path().exists() else {}
    if not all(isinstance(each, str) for each in entries.values()):
        raise UsageError(
            "invalid_toml", f"An entry of {mapping_path()} is not text.", "Put both sides in quotation marks."
        )
    return {words(heading): meaning for heading, meaning in entries.items()}
