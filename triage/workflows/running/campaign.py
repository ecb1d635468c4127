"""Supplies the runs that verdicts lack, round by round, saving each result as it comes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from triage.domain.bug import Bug, Member, Role
from triage.domain.history import History
from triage.domain.places import Place
from triage.domain.reproducer import Reproducer
from triage.domain.results import Result
from triage.domain.runs import Environment, Outcome, Run, RunnerKind
from triage.domain.schedule import FIRST_LOOK, Shortfall, shortfalls
from triage.domain.timing import limit_in, with_timeouts_judged
from triage.errors import RunnerError
from triage.messages import Argument, Message
from triage.progress import Advance
from triage.runners.protocol import Runner
from triage.store.records.bugs import load_bugs
from triage.store.records.reproducers import load_reproducer
from triage.store.records.runs import append_run, cells_run_after, count_runs, load_runs, register_environment
from triage.workflows.parallel import thread_pool
from triage.workflows.workspace import Workspace

# Each warm parent holds about half a gigabyte.
MAX_WARM_RUNNERS = 6

_Cell = tuple[str, Environment]


@dataclass
class _Subject:
    """One reproducer, with the most that any bug holding it asks for."""

    runs: list[Run]
    # A bug that holds it, for saying what is being run.
    bug_id: int
    member: Member
    role: Role = Role.CONTROL
    reported_as_crash: bool = False
    chips: set[str] = field(default_factory=set)
    # Another process has added runs of it since these were loaded.
    is_overtaken: bool = False


class Campaign:
    """Lasts for one command. What has failed through no model's fault is not tried again within it."""

    def __init__(self, workspace: Workspace, runners: Sequence[Runner], tells_first_runs: bool = False) -> None:
        self.runs_made = 0
        self.faults: list[Message] = []
        self._workspace = workspace
        self._runners = list(runners)
        self._tells_first_runs = tells_first_runs
        self._given_up: set[_Cell] = set()
        self._environment_ids: dict[Environment, int] = {}
        self._reproducer: Callable[[str], Reproducer] = lru_cache(2 * workspace.settings.jobs)(self._load)

    @property
    def runners(self) -> list[Runner]:
        """Those that have not proved broken."""
        return self._runners

    def leave_out_cells_run_after(self, run_id: int) -> None:
        """So that a forced rerun that was cut short goes on where it stopped."""
        with self._workspace.database.read() as connection:
            self._given_up |= cells_run_after(connection, run_id)

    def run(self, bug_ids: Sequence[int], first_look_only: bool = False, force: bool = False) -> None:
        with self._workspace.database.read() as connection:
            subjects = _subjects_of(load_bugs(connection, bug_ids))
        started_at = self.runs_made
        due = self._due(subjects, force)
        if not due:
            return
        with self._workspace.progress.task(
            Message("work.running" if first_look_only else "work.confirming")
        ) as advance:
            while due:
                total = self.runs_made + sum(short.size for cells in due.values() for short in cells.values())

                def show(done: int, total: int = total, advance: Advance = advance) -> None:
                    advance(done - started_at, total - started_at)

                show(self.runs_made)
                busy = list(due)
                for start in range(0, len(busy), MAX_WARM_RUNNERS):
                    group = busy[start : start + MAX_WARM_RUNNERS]
                    self._make_room_for(group)
                    self._round({runner: due[runner] for runner in group}, subjects, show)
                due = {} if first_look_only else self._due(subjects, force=False)

    def _due(self, subjects: dict[str, _Subject], force: bool) -> dict[Runner, dict[_Cell, Shortfall]]:
        due: dict[Runner, dict[_Cell, Shortfall]] = defaultdict(dict)
        self._catch_up(subjects)
        # A board that is out has no environment, and starting it tells why.
        for runner in [each for each in self._runners if subjects and not each.environments(set())]:
            self._start(runner)
        for reproducer_id, subject in subjects.items():
            places = {
                environment: runner
                for runner in self._runners
                for environment in runner.environments(subject.chips)
                if (reproducer_id, environment) not in self._given_up
            }
            if force:
                lacking = dict.fromkeys(places, Shortfall(FIRST_LOOK, ()))
            else:
                lacking = shortfalls(History(subject.runs), list(places), subject.role, subject.reported_as_crash)
            for environment, shortfall in lacking.items():
                due[places[environment]][reproducer_id, environment] = shortfall
        return due

    def _catch_up(self, subjects: dict[str, _Subject]) -> None:
        if overtaken := [reproducer_id for reproducer_id, subject in subjects.items() if subject.is_overtaken]:
            with self._workspace.database.read() as connection:
                stored = load_runs(connection, overtaken)
            for reproducer_id in overtaken:
                subjects[reproducer_id].runs, subjects[reproducer_id].is_overtaken = stored[reproducer_id], False

    def _make_room_for(self, group: list[Runner]) -> None:
        idle = [runner for runner in self._runners if runner.parent_id and runner not in group]
        for runner in idle[MAX_WARM_RUNNERS - len(group) :]:
            runner.retire()

    def _round(
        self, due: dict[Runner, dict[_Cell, Shortfall]], subjects: dict[str, _Subject], show: Callable[[int], None]
    ) -> None:
        for runner, cells in due.items():
            if not any(shortfall.share_of(runner.parent_id) for shortfall in cells.values()):
                runner.retire()
        tasks = [
            (runner, cell)
            for runner, cells in due.items()
            for cell, shortfall in cells.items()
            for _ in range(shortfall.share_of(runner.parent_id))
        ]
        tasks.sort(key=_turns(due, subjects))
        wanted = (task for task in tasks if self._is_still_wanted(subjects[task[1][0]], task[1]))
        for (reproducer_id, planned), result in self._results(list(due), wanted, subjects):
            self._save(subjects[reproducer_id], (reproducer_id, result.environment or planned), result)
            show(self.runs_made)

    def _results(
        self, runners: list[Runner], tasks: Iterable[tuple[Runner, _Cell]], subjects: dict[str, _Subject]
    ) -> Iterator[tuple[_Cell, Result]]:
        jobs = self._workspace.settings.jobs
        with thread_pool(jobs) as pool:
            for runner in runners:
                pool.submit(self._start, runner)
            waiting = iter(tasks)
            running: dict[Future[Result | None], _Cell] = {}
            while True:
                for runner, cell in islice(waiting, 2 * jobs - len(running)):
                    running[pool.submit(self._run_one, runner, cell, subjects[cell[0]])] = cell
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    cell = running.pop(future)
                    if result := future.result():
                        yield cell, result

    def _start(self, runner: Runner) -> bool:
        try:
            runner.start()
        except RunnerError as error:
            with suppress(ValueError):
                self._runners.remove(runner)
                self.note_fault(error.message)
            return False
        return True

    def _run_one(self, runner: Runner, cell: _Cell, subject: _Subject) -> Result | None:
        if cell in self._given_up or not self._start(runner):
            return None
        reproducer_id, environment = cell
        # Asked as the job runs, since another release may finish the model meanwhile.
        limit = partial(limit_in, environment, subject.runs) if environment.runner is RunnerKind.SIMULATOR else None
        return runner.run(self._reproducer(reproducer_id), environment.chip, False, limit)

    def _load(self, reproducer_id: str) -> Reproducer:
        with self._workspace.database.read() as connection:
            return load_reproducer(connection, reproducer_id)

    def _is_still_wanted(self, subject: _Subject, cell: _Cell) -> bool:
        if cell[1] not in self._environment_ids:
            return True
        with self._workspace.database.read() as connection:
            return self._is_in_step(connection, subject, cell)

    def _is_in_step(self, connection: Connection, subject: _Subject, cell: _Cell) -> bool:
        reproducer_id, environment = cell
        known = sum(run.environment == environment for run in subject.runs)
        in_step = count_runs(connection, reproducer_id, self._environment_ids[environment]) == known
        subject.is_overtaken |= not in_step
        return in_step

    def _save(self, subject: _Subject, cell: _Cell, result: Result) -> None:
        """A cell's next run is saved once: by whichever process has it first, whatever its outcome."""
        reproducer_id, environment = cell
        if environment not in self._environment_ids:
            with self._workspace.database.write() as connection:
                self._environment_ids[environment] = register_environment(connection, environment)
        with self._workspace.database.write() as connection:
            if not self._is_in_step(connection, subject, cell):
                return
            append_run(connection, reproducer_id, self._environment_ids[environment], result)
        is_first = all(run.environment != environment for run in subject.runs)
        if is_first and self._tells_first_runs and subject.member.role is Role.ORIGINAL:
            self._workspace.progress.note(_first_result(subject, environment, result))
        subject.runs.append(result.as_run(environment))
        self.runs_made += 1
        run = with_timeouts_judged(subject.runs)[-1]
        if run.outcome is Outcome.INFRA:
            self._given_up.add((reproducer_id, environment))
            toolkit, version = environment.product, Place.of(environment).release
            self.note_fault(Message("work.run-says-nothing", toolkit=toolkit, version=version, why=run.reason or ""))

    def note_fault(self, message: Message) -> None:
        if message not in self.faults:
            self.faults.append(message)


def _turns(
    due: dict[Runner, dict[_Cell, Shortfall]], subjects: dict[str, _Subject]
) -> Callable[[tuple[Runner, _Cell]], tuple[Any, ...]]:
    """Warm runners go first, so that there is work to do while the others start.

    A new reproducer goes to all releases together, the oldest and the newest first. If it hangs on some, one of those
    two most likely shows how long it should take, and that ends the others' wait.
    """
    numbers = {reproducer_id: number for number, reproducer_id in enumerate(subjects)}
    on_tracks = [(environment.track, runner) for runner, cells in due.items() for _, environment in cells]
    oldest, newest = dict(reversed(on_tracks)), dict(on_tracks)

    def turn(task: tuple[Runner, _Cell]) -> tuple[Any, ...]:
        runner, (reproducer_id, environment) = task
        if subjects[reproducer_id].runs:
            return (0,) if runner.parent_id else (2,)
        is_between = runner not in (oldest[environment.track], newest[environment.track])
        return 1, numbers[reproducer_id], environment.track, is_between, runner.parent_id is None

    return turn


def _subjects_of(bugs: list[Bug]) -> dict[str, _Subject]:
    subjects: dict[str, _Subject] = {}
    for bug in bugs:
        for member in bug.members:
            subject = subjects.setdefault(member.reproducer_id, _Subject(member.history.runs, bug.id, member))
            subject.role = min(subject.role, bug.role_in_runs(member), key=list(Role).index)
            subject.reported_as_crash |= bug.reported_as_crash
            subject.chips |= {reported.chip for reported in bug.reported if reported.chip}
    return subjects


def _first_result(subject: _Subject, environment: Environment, result: Result) -> Message:
    member = subject.member
    model = Message("work.a-stand-in") if member.stand_in else member.label or Message("work.the-model")
    where: dict[str, Argument] = {"version": Place.of(environment).release, "track": str(environment.track)}
    return Message(
        "work.first-result", bug=subject.bug_id, model=model, route=member.route, outcome=result.outcome, **where
    )
