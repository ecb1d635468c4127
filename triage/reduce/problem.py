"""The one owner of the best case so far, the cache and the clock. Passes only offer it candidates."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from triage.domain.reproducer import Reproducer
from triage.domain.tensors import Array
from triage.reduce.case import Case


@dataclass(frozen=True)
class Valid:
    """A case that onnxruntime runs."""

    case: Case
    reproducer: Reproducer
    # Every node's outputs.
    values: Mapping[str, Array]


# Gives nothing unless the case is valid and fails as the original does.
Check = Callable[[Case], Valid | None]


class OutOfTime(Exception):
    pass


class Problem:
    def __init__(self, start: Valid, check: Check, jobs: int, seconds: float, named: Collection[str] = ()) -> None:
        """`named` holds the words of the failure's log, among which may be names of nodes and operators."""
        # Every case that has been the best, the start first.
        self.trail = [start]
        self.named = named
        self.checks = 0
        self._check, self._jobs = check, jobs
        self._demands: list[Callable[[Reproducer], bool]] = []
        self._deadline = time.monotonic() + seconds
        self._rejected: set[str] = set()
        self._pool = ThreadPoolExecutor(jobs)
        self._outrun: list[Future[Valid | None]] = []

    @property
    def best(self) -> Valid:
        return self.trail[-1]

    @property
    def case(self) -> Case:
        return self.best.case

    @property
    def values(self) -> Mapping[str, Array]:
        return self.best.values

    def attempt(self, candidates: Iterable[Case | None]) -> bool:
        """Takes the first candidate that is smaller and still fails, however many are checked at once."""
        offered: set[str] = set()
        running: list[tuple[Case, Future[Valid | None]]] = []
        try:
            for case in candidates:
                if case is None or case.size >= self.case.size or case.key in self._rejected or case.key in offered:
                    continue
                if time.monotonic() > self._deadline:
                    raise OutOfTime
                offered.add(case.key)
                self.checks += 1
                running.append((case, self._pool.submit(self._judge, case)))
                if len(running) == self._jobs and self._take(*running.pop(0)):
                    return True
            while running:
                if self._take(*running.pop(0)):
                    return True
            return False
        finally:
            self._outrun += [check for _, check in running if not check.cancel()]

    def demand(self, holds: Callable[[Reproducer], bool]) -> bool:
        """Goes back to the last case of which this holds too, and asks it of all later ones. Says if it went back."""
        before = self.best
        while len(self.trail) > 1 and not holds(self.best.reproducer):
            self._rejected.add(self.trail.pop().case.key)
        self._demands.append(holds)
        return self.best is not before

    def forget_rejections(self) -> None:
        """For when the check has turned out to miss failures."""
        self._rejected.clear()

    def wait(self) -> None:
        """For the checks that lost a race, so that none outlives its runner."""
        wait(self._outrun)
        self._outrun.clear()

    def _judge(self, case: Case) -> Valid | None:
        failing = self._check(case)
        return failing if failing and all(holds(failing.reproducer) for holds in self._demands) else None

    def _take(self, case: Case, check: Future[Valid | None]) -> bool:
        failing = check.result()
        if failing is None:
            self._rejected.add(case.key)
            return False
        self.trail.append(failing)
        return True
