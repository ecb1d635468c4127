"""One reduction, with a real toolkit as the judge of every candidate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from triage.domain.cells import CONFIRMATION, Cell
from triage.domain.neutral import neutral
from triage.domain.reproducer import Reproducer
from triage.domain.runs import Outcome, Route
from triage.messages import Message
from triage.reduce.case import Case
from triage.reduce.problem import Problem, Valid
from triage.reduce.reducer import ALL_PASSES, GRAPH_PASSES, reduce
from triage.runners.protocol import Runner
from triage.workflows.minimizing.judge import Judge, opened, run_on, validated
from triage.workflows.minimizing.reducing_modules import ModuleReducer
from triage.workflows.parallel import in_parallel
from triage.workflows.workspace import Workspace

REDUCIBLE_ROUTES = (Route.ONNX, Route.PYTORCH)
_CAVEATS = {
    "interrupted": (Message("reducing.interrupted"),),
    "out of time": (Message("reducing.out-of-time"),),
    "finished": (),
}
_ERROR_LINE = re.compile(r"^(?:E |Op name: |\w*(?:Error|Exception)\b).*", re.MULTILINE)


@dataclass(frozen=True)
class OtherRelease:
    """What the original does on another release, which a smaller model must do too."""

    runner: Runner
    cell: Cell

    def agrees(self, reproducer: Reproducer) -> bool:
        result = run_on(self.runner, reproducer, self.cell.environment.chip)
        if result.outcome is not self.cell.outcome:
            return False
        return result.signature is None or self.cell.fails_like([result.signature])


class Reduction:
    """Holds its best result however `run` ends."""

    def __init__(
        self,
        workspace: Workspace,
        original: Reproducer,
        judge: Judge,
        other_releases: Sequence[OtherRelease] = (),
        halfway: Reproducer | None = None,
    ) -> None:
        """`halfway` is what an interrupted reduction of the same original had reached."""
        self.judge = judge
        self.state: Literal["interrupted", "out of time", "finished"] = "interrupted"
        self._workspace, self._original, self._other_releases = workspace, original, other_releases
        self._start = halfway or original
        self._search: Problem | ModuleReducer | None = None
        self._renamed: Reproducer | None = None

    @property
    def best(self) -> Reproducer:
        if isinstance(self._search, Problem):
            return self._renamed or self._search.best.reproducer
        return self._search.best if self._search else self._start

    @property
    def checks(self) -> int:
        return self._search.checks if self._search else 0

    @property
    def caveats(self) -> tuple[Message, ...]:
        return _CAVEATS[self.state]

    def run(self) -> None:
        count, toolkit = len(self._start.ops), str(self.judge.runner.toolkit)
        task = Message("reducing.module", toolkit=toolkit)
        if self._original.route is Route.ONNX:
            task = Message("reducing.one-node" if count == 1 else "reducing.nodes", count=count, toolkit=toolkit)
        with self._workspace.progress.task(task):
            finished = self._reduce_graph() if self._original.route is Route.ONNX else self._reduce_module()
            self._rename()
        self.state = "finished" if finished else "out of time"

    def _rename(self) -> None:
        """So that its runs and logs hold no customer's names either. A fault can hang on a name, so it is tried."""
        if self.best.route is Route.ONNX and self.best.id != self._original.id:
            renamed, _ = neutral(self.best) or (self.best, None)
            if renamed.id != self.best.id and self.judge.fails_alike(renamed):
                self._renamed = renamed

    def _reduce_module(self) -> bool:
        def fails(candidate: Reproducer) -> bool:
            return self.judge.fails_alike(candidate) and self._keeps_history(candidate)

        self._search = ModuleReducer(self._workspace, self._start, self.judge.runner.toolkit, fails)
        return self._search.reduce()

    def _reduce_graph(self) -> bool:
        settings, named = self._workspace.settings, words_of_the_error(self.judge.failure.log)
        start = opened(self._workspace.reference, self._original)
        problem = Problem(start, self._check, settings.jobs, settings.minimize_timeout, named)
        if self._start is not self._original:
            # It has yet to meet the demands below, so the way back to the original must stay open.
            problem.trail.append(opened(self._workspace.reference, self._start))
        self._search = problem
        if self.judge.tries > 1:
            # An intermittent fault tends to depend on sizes, and ruling one size out takes dozens of runs.
            return reduce(problem, GRAPH_PASSES)
        finished = reduce(problem, ALL_PASSES)
        # Crashes are the failures that come and go. Asking only now spares repeats of the large original.
        if self.judge.failure.outcome is Outcome.CRASH and not self._fails_every_time(self.best):
            if (rate := self._rate(self._original)) < 1:
                self.judge.expect_rate(rate)
                problem.forget_rejections()
                return reduce(problem, GRAPH_PASSES)
            problem.demand(self._fails_every_time)
            finished = reduce(problem, ALL_PASSES)
        # Most results keep the history anyway, so other releases are asked about each candidate only if not.
        if self._other_releases and problem.demand(self._keeps_history):
            finished = reduce(problem, ALL_PASSES)
        # With no loop to be seen, the short limit alone has judged the candidates.
        if self.judge.is_of_a_hang and not self.judge.signature.rule:
            problem.demand(self.judge.hangs_for_good)
        return finished

    def _check(self, case: Case) -> Valid | None:
        valid = validated(self._workspace.reference, case, with_inner=True)
        return valid if valid and self.judge.fails_alike(valid.reproducer) else None

    def _keeps_history(self, reproducer: Reproducer) -> bool:
        return all(
            in_parallel(lambda other: other.agrees(reproducer), self._other_releases, self._workspace.settings.jobs)
        )

    def _fails_every_time(self, reproducer: Reproducer) -> bool:
        return self._rate(reproducer) == 1

    def _rate(self, reproducer: Reproducer) -> float:
        """Of a model that has just failed once."""
        repeats = range(CONFIRMATION.runs - 1)
        results = in_parallel(lambda _: self.judge.run(reproducer), repeats, self._workspace.settings.jobs)
        return (1 + sum(map(self.judge.is_alike, results))) / CONFIRMATION.runs


def words_of_the_error(log: str) -> set[str]:
    names = {name for line in _ERROR_LINE.findall(log) for name in re.findall(r"[\w/.:-]+", line)}
    # The toolkit writes "Type:name", and adds endings to the names of nodes that it makes from another.
    parts = {part for name in names for part in name.strip(".:").split(":", 1)}
    return names | parts | {re.split(r"_(?:rs|tp|2[a-z]+)\b", part)[0] for part in parts}
