"""Threads that wait on runs, which are processes of their own."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from triage.domain.runs import RunnerKind
from triage.errors import TriageError
from triage.runners.protocol import Runner

_T = TypeVar("_T")
_R = TypeVar("_R")


@contextmanager
def thread_pool(jobs: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool
    finally:
        # Not waited for: on Ctrl-C, closing the workspace ends whatever still runs.
        pool.shutdown(wait=False, cancel_futures=True)


def in_parallel(work: Callable[[_T], _R], items: Iterable[_T], jobs: int) -> list[_R]:
    with thread_pool(jobs) as pool:
        return list(pool.map(work, items))


def start_ahead(runners: Iterable[Runner], most: int = 1) -> None:
    """The newest simulators among them. A toolkit takes seconds to import, in which the caller goes on."""

    def start(simulator: Runner) -> None:
        # Its first use raises the same error, where it can be shown. It may also be closed unused.
        with suppress(TriageError, OSError):
            simulator.start()

    for each in [each for each in runners if each.name == RunnerKind.SIMULATOR][-most:]:
        threading.Thread(target=start, args=[each], daemon=True).start()
