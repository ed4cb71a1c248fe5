"""Find, verify and write bundle folders."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from hilum.bundles.card import FORMAT_VERSION, Card
from hilum.errors import UsageError
from hilum.storage import replacing, writing

CARD_FILE = "card.json"
SEEN_FILE = "seen.txt"
STARTERS = Path(__file__).parent / "starters"


@dataclass(frozen=True)
class Bundle:
    """A bundle whose files match its card. `digest` is the card's SHA-256, and so covers them all."""

    folder: Path
    card: Card = field(compare=False)
    digest: str

    def file(self, name: str) -> Path:
        if name not in self.card.files:
            raise _damaged(self.folder, f"its card lists no {name}")
        if self.folder.parent == STARTERS:
            _verify(self.folder, name, self.card.files[name])
        return self.folder / name

    def seen(self) -> frozenset[str]:
        """The content hashes of the inputs that shaped the weights, calibration or thresholds."""
        return frozenset(self.file(SEEN_FILE).read_text().split() if SEEN_FILE in self.card.files else ())


def starter_names() -> list[str]:
    return sorted(card.parent.name for card in STARTERS.glob(f"*/{CARD_FILE}"))


def open_bundle(name: str | Path) -> Bundle:
    """Open a starter by its name, or a bundle by its folder, and check every file against the card."""
    folder = STARTERS / name if isinstance(name, str) and name in starter_names() else Path(name)
    try:
        text = (folder / CARD_FILE).read_bytes()
    except OSError as error:
        raise UsageError(
            "unknown_bundle",
            f"'{name}' is neither a folder with a readable {CARD_FILE} nor a starter.",
            f"Name a bundle's folder, or one of: {', '.join(starter_names())}.",
        ) from error
    card = _parse_card(text, folder)
    # Screening opens every starter and needs few, so their files are checked as they are used.
    for file, checksum in card.files.items() if folder.parent != STARTERS else ():
        _verify(folder, file, checksum)
    return Bundle(folder, card, hashlib.sha256(text).hexdigest())


def seal(folder: Path, card: Card, seen: Iterable[str] | None = None) -> Bundle:
    """Write the card for the graphs that lie in `folder`."""
    if seen is not None:
        (folder / SEEN_FILE).write_text("".join(f"{digest}\n" for digest in sorted(set(seen))), newline="\n")
    files = {file.name: file_checksum(file) for file in sorted(folder.iterdir()) if file.name != CARD_FILE}
    with replacing(folder / CARD_FILE) as partial:
        partial.write_bytes(card.model_copy(update={"files": files}).model_dump_json(indent=1).encode() + b"\n")
    return open_bundle(folder)


def check_destination(folder: Path) -> None:
    """A model that took hours to train, or that a site has validated, is never overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError("destination_exists", f"{folder} already exists.", "Name a new folder, or delete it.")


def publish(bundle: Bundle, folder: Path) -> Bundle:
    """Copy a finished bundle to `folder`, which appears whole or not at all."""
    check_destination(folder)
    folder = folder.resolve()
    partial = folder.with_name(f".{uuid.uuid4().hex}.partial")
    with writing(folder):
        try:
            shutil.copytree(bundle.folder, partial)
            if folder.exists():
                folder.rmdir()
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return open_bundle(folder)


def first_problem(error: ValidationError) -> str:
    """Where a JSON or TOML document first goes wrong, and how."""
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")


def _verify(folder: Path, file: str, checksum: str) -> None:
    if not (folder / file).is_file() or file_checksum(folder / file) != checksum:
        raise _damaged(folder, f"{file} is missing or does not match its checksum")


@lru_cache(maxsize=16)
def _parse_card(text: bytes, folder: Path) -> Card:
    try:
        return Card.model_validate_json(text)
    except ValidationError as error:
        if any(problem["loc"] == ("format",) for problem in error.errors()):
            raise UsageError(
                "newer_bundle",
                f"The bundle in {folder} has format {json.loads(text)['format']}; "
                f"this Hilum reads format {FORMAT_VERSION}.",
                "Upgrade Hilum.",
            ) from error
        raise _damaged(folder, f"{CARD_FILE} is invalid ({first_problem(error)})") from error


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _damaged(folder: Path, problem: str) -> UsageError:
    return UsageError("damaged_bundle", f"The bundle in {folder} is damaged: {problem}.", "Copy it again.")
