"""Score files, folders and zips."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from hilum.api import StrPath
from hilum.api.models import open_model
from hilum.errors import UsageError
from hilum.modalities import MODALITIES, modality_of
from hilum.readers import Content, CTVolume, Input, find_inputs
from hilum.results import Result
from hilum.screening.masks import MaskFolder
from hilum.screening.screener import Screener


def screen(
    paths: StrPath | Iterable[StrPath],
    *,
    models: StrPath | Sequence[StrPath] = (),
    kind: str | None = None,
    masks: StrPath | None = None,
    report: StrPath | None = None,
    lobes: StrPath | None = None,
) -> list[Result]:
    """Score each input under `paths`, in order. An input that cannot be scored gives a refused result.

    >>> (result,) = hilum.screen("film.dcm")
    >>> result.findings["pneumonia"].call

    The results carry no `explanation`, which would hold every picture in memory; `iter_screen` gives it.
    `lobes` is a mask of the lobes of the one CT scan under `paths`.
    """
    results = iter_screen(paths, models=models, kind=kind, masks=masks, report=report, lobes=lobes)
    return [replace(result, explanation=None) for result in results]


def iter_screen(
    paths: StrPath | Iterable[StrPath],
    *,
    models: StrPath | Sequence[StrPath] = (),
    kind: str | None = None,
    masks: StrPath | None = None,
    report: StrPath | None = None,
    lobes: StrPath | None = None,
) -> Iterator[Result]:
    """As `screen`, one result at a time. The report appears after the last one."""
    screener = _screener([models] if isinstance(models, str | PathLike) else models, kind)
    inputs = list(map(Path, [paths] if isinstance(paths, str | PathLike) else paths))
    page_path = None if report is None else Path(report).resolve()
    if masks is not None and any(Path(masks).resolve() == each.resolve() for each in inputs):
        raise UsageError(
            "masks_among_inputs", "The masks' folder is also an input.", "Give the masks their own folder."
        )
    folder = None if masks is None else MaskFolder(Path(masks), MODALITIES.values())
    page = None
    if report is not None:
        from hilum.reports.screening import ScreeningReport

        page = ScreeningReport(Path(report))

    def is_output(path: Path) -> bool:
        return path == page_path or (folder is not None and folder.holds(path))

    found: Iterable[Input] = find_inputs(inputs, skip=is_output)
    if lobes is not None:
        found = _with_lobes(inputs, Path(lobes), is_output)

    def results() -> Iterator[Result]:
        with page or nullcontext():
            for screened in screener.screen(found):
                result = folder.add(screened.result) if folder else screened.result
                if page:
                    page.add(result)
                yield result

    return results()


def _with_lobes(paths: Sequence[Path], lobes: Path, is_output: Callable[[Path], bool]) -> list[Input]:
    from hilum.ct.lobes import read_lobes

    found = list(find_inputs(paths, skip=lambda path: path == lobes.resolve() or is_output(path)))
    if (count := sum(each.large for each in found)) != 1:
        raise UsageError(
            "lobes_need_one_scan", f"A lobe mask is for one CT scan, not {count}.", "Name that scan alone."
        )
    mask = read_lobes(lobes)

    def read(given: Input) -> Content:
        content = given.read()
        return replace(content, lobes=mask) if isinstance(content, CTVolume) else content

    return [replace(each, read=partial(read, each)) if each.large else each for each in found]


def _screener(names: Sequence[StrPath], kind: str | None) -> Screener:
    given = [open_model(name) for name in names]
    models = {model.modality.kind: model for model in given}
    if len(models) < len(given):
        raise UsageError("two_models", "Two of the models are for the same kind of input.", "Name one for each kind.")
    wanted = list(MODALITIES.values()) if kind is None else [modality_of(kind)]
    return Screener([models.get(each.kind) or open_model(each.starter) for each in wanted], forced=kind is not None)
