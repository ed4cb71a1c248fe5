"""Work through a stream on all cores, in order, holding only a few items at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, groupby, islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Larger batches no longer fit a core's cache, and are no faster.
BATCH_SIZE = 4
# Past this, Python's share of the work is the limit and more threads only take memory.
_MAX_WORKERS = 8


def worker_count() -> int:
    """How many inputs are decoded and scored at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MAX_WORKERS)


def map_batches(
    work: Callable[[list[T]], list[R]], items: Iterable[T], *, alone: Callable[[T], bool] = lambda _: False
) -> Iterator[R]:
    """Yield the results of `work` on batches of `items`. Decoders and OpenVINO release the interpreter lock.

    An item that is to be `alone` is too large to share the memory, and its work uses the cores by itself.
    """
    for large, run in groupby(items, alone):
        if large:
            for item in run:
                yield from work([item])
        else:
            yield from _side_by_side(work, run)


def map_each(
    work: Callable[[T], R], items: Iterable[T], *, alone: Callable[[T], bool] = lambda _: False
) -> Iterator[R]:
    return map_batches(lambda batch: list(map(work, batch)), items, alone=alone)


def _side_by_side(work: Callable[[list[T]], list[R]], items: Iterable[T]) -> Iterator[R]:
    workers = worker_count()
    pending: deque[Future[list[R]]] = deque()
    with ThreadPoolExecutor(workers, "hilum") as pool:
        for batch in _growing_batches(iter(items), workers):
            pending.append(pool.submit(work, batch))
            if len(pending) > 2 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def _growing_batches(items: Iterator[T], workers: int) -> Iterator[list[T]]:
    """Start with single items, so that a short job still uses every core."""
    for number in count():
        batch = list(islice(items, min(BATCH_SIZE, 1 + number // (2 * workers))))
        if not batch:
            return
        yield batch
