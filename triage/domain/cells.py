"""A cell: what all runs of one reproducer in one environment add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from triage.domain.runs import Environment, Outcome, Run
from triage.domain.signature import Signature


class Quota(NamedTuple):
    runs: int
    parents: int

    def met_by(self, runs: Sequence[Run]) -> bool:
        return len(runs) >= self.runs and len({run.parent for run in runs}) >= self.parents


# Each side of a change. Two parents, because intermittent faults cluster by parent process.
CONFIRMATION = Quota(5, 2)
# A pass of a flaky reproducer. An 8% fault survives 100 independent runs once in 4,000 times.
CLEAN_STREAK = Quota(100, 10)
# Before a reported crash is called not reproduced.
CRASH_HUNT_RUNS = 40

_SILENT_OUTCOMES = (Outcome.INCONCLUSIVE, Outcome.UNSUPPORTED, Outcome.INFRA)


@dataclass(frozen=True)
class Cell:
    environment: Environment
    runs: tuple[Run, ...]

    @cached_property
    def telling(self) -> tuple[Run, ...]:
        return tuple(run for run in self.runs if run.outcome.says_something)

    @cached_property
    def failures(self) -> tuple[Run, ...]:
        return tuple(run for run in self.runs if run.outcome.fails)

    @cached_property
    def outcome(self) -> Outcome:
        told = {run.outcome for run in self.telling}
        if told:
            return told.pop() if len(told) == 1 else Outcome.FLAKY
        return min((run.outcome for run in self.runs), key=_SILENT_OUTCOMES.index)

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        """The most frequent first."""
        counts = Counter(run.signature for run in self.failures if run.signature)
        return tuple(sorted(counts, key=lambda signature: (-counts[signature], repr(signature))))

    def is_confirmed(self, reproducer_is_flaky: bool) -> bool:
        """Whether it may stand on one side of a change."""
        if self.outcome is Outcome.PASS:
            return (CLEAN_STREAK if reproducer_is_flaky else CONFIRMATION).met_by(self.telling)
        return CONFIRMATION.met_by(self.failures)

    def fails_like(self, signatures: Iterable[Signature]) -> bool:
        return any(mine.agrees_with(other) for other in signatures for mine in self.signatures)


def cells_of(runs: Iterable[Run]) -> list[Cell]:
    """One cell per environment, superseded ones included."""
    grouped: dict[Environment, list[Run]] = defaultdict(list)
    for run in runs:
        grouped[run.environment].append(run)
    return [Cell(environment, tuple(group)) for environment, group in grouped.items()]


def current(cells: Iterable[Cell]) -> list[Cell]:
    """The latest build of each release, by track and then by version. A broken build supersedes nothing."""

    def precedence(cell: Cell) -> tuple[bool, float, str]:
        return cell.outcome is not Outcome.INFRA, cell.environment.built_at, cell.environment.build

    latest = {(cell.environment.track, cell.environment.position): cell for cell in sorted(cells, key=precedence)}
    return [latest[slot] for slot in sorted(latest)]
