"""Sharing work among the cores that this process may use."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")
U = TypeVar("U")


def usable_cores() -> int:
    """The cores granted to this process, which on a cluster are fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(work: Callable[[T], U], items: Iterable[T], *, threads: int | None = None) -> Generator[U]:
    """`map` on threads, reading only a few items ahead, so that memory stays flat."""
    threads = threads or usable_cores()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[U]] = deque()
    try:
        with threadpool_limits(1, "blas"):  # BLAS's own threads would spin against ours.
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def drawing_map(work: Callable[[T], U], items: Iterator[T], *, threads: int) -> Generator[U]:
    """`ordered_map` for items that are costly to make: the threads draw them too, one thread at a time."""
    turn, numbered = threading.Lock(), enumerate(items)

    def draw(_: None) -> dict[int, U]:
        with turn:
            drawn = list(itertools.islice(numbered, 1))
        return {place: work(item) for place, item in drawn}

    early: dict[int, U] = {}
    due, ended = 0, False
    turns = itertools.takewhile(lambda _: not ended, itertools.repeat(None))
    with closing(ordered_map(draw, turns, threads=threads)) as results:
        for result in results:
            ended |= not result
            early |= result
            while due in early:
                yield early.pop(due)
                due += 1
