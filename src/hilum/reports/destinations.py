"""Check a report's destination before the work starts, so that a slip never overwrites a user's own file."""

import tempfile
from pathlib import Path

from hilum.errors import UsageError
from hilum.storage import writing


def check_page(path: Path) -> None:
    check_replaceable(path, b"<!doctype html", "an HTML page")


def check_replaceable(path: Path, start: bytes, description: str) -> None:
    """`path` must be new, empty, or a file that begins with `start`."""
    with writing(path):
        if path.is_file():
            with path.open("rb") as file:
                replaceable = file.read(len(start)).lower() in (start, b"")
        else:
            replaceable = not path.exists()
        if not replaceable:
            raise UsageError("destination_exists", f"{path} exists, and is not {description}.", "Name a new file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
