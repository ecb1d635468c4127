"""The one owner of the best case so far, the cache and the clock. Passes only offer it candidates."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

from triage.domain import tensors
from triage.domain.reproducer import Reproducer, digest
from triage.domain.tensors import Array
from triage.reduce.case import Case


@dataclass(frozen=True)
class Failing:
    """A case that is valid and fails as the original does."""

    reproducer: Reproducer
    # Every node's outputs, by onnxruntime.
    values: Mapping[str, Array]


Check = Callable[[Case], Failing | None]


class OutOfTime(Exception):
    pass


class Problem:
    def __init__(self, case: Case, failing: Failing, check: Check, jobs: int, seconds: float) -> None:
        self.case, self.failing = case, failing
        self.checks = 0
        self._check, self._jobs = check, jobs
        self._deadline = time.monotonic() + seconds
        self._rejected: set[str] = set()

    @property
    def values(self) -> Mapping[str, Array]:
        return self.failing.values

    def attempt(self, candidates: Iterable[Case | None]) -> int | None:
        """Takes the first candidate that is smaller and still fails, and returns its place among them."""
        worthwhile = (
            (place, case, key)
            for place, case in enumerate(candidates)
            if case and case.size < self.case.size and (key := _key(case)) not in self._rejected
        )
        with ThreadPoolExecutor(self._jobs) as pool:
            while window := list(islice(worthwhile, self._jobs)):
                if time.monotonic() > self._deadline:
                    raise OutOfTime
                self.checks += len(window)
                results = list(zip(window, pool.map(self._check, [case for _, case, _ in window]), strict=True))
                self._rejected.update(key for (_, _, key), failing in results if failing is None)
                for (place, case, _), failing in results:
                    if failing:
                        self.case, self.failing = case, failing
                        return place
        return None


def _key(case: Case) -> str:
    inputs = b"".join(map(tensors.encode, case.inputs.values()))
    return digest(case.model + inputs + repr(case.options).encode())
