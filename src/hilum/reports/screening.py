"""The page of `hilum screen --report`: each input with its scores and overlays."""

import shutil
import tempfile
from pathlib import Path
from types import TracebackType
from typing import Self

from hilum.reports.destinations import check_page
from hilum.reports.pages import encoded, now, template
from hilum.reports.tally import Tally
from hilum.results import Result
from hilum.storage import replacing, writing

# Each takes about 70 kB, and browsers struggle with pages much larger than this makes.
MAX_PICTURED = 2000
_ENTRIES = "<!-- entries -->"


class ScreeningReport:
    """Entries go to a scratch file as they come, because the summary above them is known only at the end."""

    def __init__(self, path: Path) -> None:
        check_page(path)
        self._path = path
        self._tally = Tally()

    def __enter__(self) -> Self:
        with writing(self._path):
            self._entries = tempfile.TemporaryFile(dir=self._path.parent)
        return self

    def has_room(self) -> bool:
        """For one more input's pictures or explanation."""
        return self._tally.scored < MAX_PICTURED

    def add(self, result: Result) -> None:
        shown = self.has_room()
        self._tally.add(result)
        entry = template("result.html").render(result=result, explanation=result.explanation if shown else None)
        with writing(self._path):
            self._entries.write(encoded(entry))

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._entries:
            if kind is not None or not self._tally.scored + self._tally.refused:
                return
            page = template("screening.html").render(tally=self._tally, made=now(), max_pictured=MAX_PICTURED)
            before, after = page.split(_ENTRIES)
            self._entries.seek(0)
            with replacing(self._path) as partial, partial.open("wb") as file:
                file.write(encoded(before))
                shutil.copyfileobj(self._entries, file)
                file.write(encoded(after))
