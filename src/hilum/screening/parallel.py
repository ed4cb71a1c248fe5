"""Work through a stream on all cores, in order, holding only a few items at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, islice
from typing import TypeVar

from hilum.bundles.runtime import worker_count

T = TypeVar("T")
R = TypeVar("R")

# Larger batches no longer fit a core's cache, and are no faster.
BATCH_SIZE = 4


def map_batches(work: Callable[[list[T]], list[R]], items: Iterable[T]) -> Iterator[R]:
    """Yield the results of `work` on batches of `items`. Decoders and OpenVINO release the interpreter lock."""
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
