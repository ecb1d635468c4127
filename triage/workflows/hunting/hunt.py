"""Shares a hunt's time between searching, looking into what fails, and confirming what is filed."""

import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import NamedTuple

from triage.domain.hunting import Cause, Sighting, Symptom
from triage.domain.products import Toolkit
from triage.domain.runs import Outcome
from triage.domain.signature import TIMEOUT
from triage.domain.status import Status
from triage.domain.views import BugView
from triage.errors import RunnerError
from triage.messages import Message
from triage.runners.simulator import Simulator
from triage.store.derived.verdicts import views
from triage.store.records import hunts
from triage.store.records.filings import filed_under
from triage.store.records.hunts import Standing, StoredCause
from triage.store.records.reproducers import save_reproducer
from triage.workflows.advice.advising import advise_pending
from triage.workflows.bugs.verdicts import conclude
from triage.workflows.hunting.examining import Examination, Examined
from triage.workflows.hunting.filing import file_causes
from triage.workflows.hunting.ground import Ground
from triage.workflows.hunting.search import Search
from triage.workflows.parallel import in_parallel, thread_pool
from triage.workflows.running.updating import bring_up_to_date
from triage.workflows.workspace import Workspace

# Confirming takes new warm parents, so what is found is filed together, this often.
_LEG_SECONDS = 240
# Costs are counted in tries of a graph. This is of those parents.
_TRIES_FOR_PARENTS = 25


class _Cost(NamedTuple):
    examining: int
    confirming: int


# A regression needs repeats and gets workarounds, and a hang is waited for each time.
_OF_A_FAULT, _OF_A_REGRESSION, _OF_A_HANG = _Cost(14, 3), _Cost(28, 14), _Cost(80, 120)


@dataclass(frozen=True)
class Hunted:
    toolkit: Toolkit
    compared_with: Toolkit | None
    seed: int
    outcomes: Counter[Outcome]
    # On this release, by all hunts so far.
    rules: int
    rule_pairs: int
    # Failures that there was no time to look into. The next hunt starts with them.
    waiting: int
    # Regressions first.
    bugs: list[BugView]
    # Those of them that were on file before.
    duplicates: frozenset[int]
    faults: list[Message]


def hunt(workspace: Workspace, simulators: Sequence[Simulator], seconds: float, seed: int) -> Hunted:
    """Goes on from where the last hunt with this seed on this release stopped."""
    ground = Ground(workspace, simulators)
    return Hunt(ground, Search(ground, seed), seed, seconds).run()


class Hunt:
    def __init__(self, ground: Ground, search: Search, seed: int, seconds: float) -> None:
        self._ground, self._search, self._seed, self._workspace = ground, search, seed, ground.workspace
        self._counted_until = time.monotonic()
        self._deadline = self._counted_until + seconds
        self._searching_seconds = 0.0
        self._unfiled: list[Cause] = []
        self._examining: dict[Future[Examined | None], Sighting] = {}
        self._report_ids: list[int] = []
        self._faults: list[Message] = []

    def run(self) -> Hunted:
        ground, search = self._ground, self._search
        try:
            in_parallel(Simulator.start, filter(None, [ground.newest, ground.previous]), 2)
            self._take_over_causes()
            while True:
                self._leg()
                self._file()
                if self._seconds_left() <= 2 * self._seconds_for(_TRIES_FOR_PARENTS + _OF_A_REGRESSION.confirming):
                    break
        except RunnerError as error:
            self._faults.append(error.message)
        self._save_standing()
        with self._workspace.database.read() as connection:
            bugs = list(views(connection, self._bug_ids(self._report_ids)).values())
            filed = [each for report in self._report_ids for each in filed_under(connection, report)]
        return Hunted(
            ground.newest.toolkit,
            ground.previous.toolkit if ground.previous else None,
            self._seed,
            search.outcomes,
            search.steering.rules_reached,
            search.steering.pairs_reached,
            len(search.sightings),
            sorted(bugs, key=lambda bug: (bug.status is not Status.REGRESSED, bug.id)),
            frozenset({each.bug_id for each in filed} - {each.bug_id for each in filed if not each.duplicate}),
            list(dict.fromkeys(self._faults)),
        )

    def _take_over_causes(self) -> None:
        """Those found on other releases still explain failures here if their models still fail alike."""
        ground = self._ground

        def here(stored: StoredCause) -> StoredCause | None:
            if stored.release == ground.release:
                return stored
            cause, model = stored.cause, ground.load(stored.reproducer_id)
            seen = ground.look(model, cause.chip).symptom
            if seen is None or not cause.symptom.looks_like(seen):
                return None
            cause = replace(cause, symptom=ground.dated(seen, model, cause.chip))
            return replace(stored, release=ground.release, cause=cause)

        with self._workspace.database.read() as connection:
            before = hunts.load_causes(connection)
        now = list(filter(None, in_parallel(here, before, self._workspace.settings.jobs)))
        with self._workspace.database.write() as connection:
            for each in (each for each in now if each not in before):
                hunts.change_cause(connection, each)
        self._search.causes = [each.cause for each in now]
        self._unfiled = [each.cause for each in now if not each.is_filed]

    def _leg(self) -> None:
        jobs, started = self._workspace.settings.jobs, time.monotonic()
        # No short leg is left over at the end.
        length = self._seconds_left() / max(1, round(self._seconds_left() / _LEG_SECONDS))
        task = Message("hunt.searching", toolkit=str(self._ground.newest.toolkit))
        with thread_pool(jobs) as pool, self._workspace.progress.task(task) as advance:
            while True:
                spent = time.monotonic() - started
                advance(int(min(spent, length)), max(1, int(length)))
                has_time = not self._searching_seconds or self._seconds_left() > self._seconds_to_confirm()
                if has_time and (spent < length or not self._searching_seconds):
                    self._start_examinations(pool)
                elif not self._examining:
                    return
                if self._examining and (self._is_behind() or not has_time):
                    wait(self._examining, 1, FIRST_COMPLETED)
                else:
                    self._search_round()
                self._collect()

    def _is_behind(self) -> bool:
        """Regressions are waiting, or more failures than there is time left for."""
        waiting = self._search.sightings
        to_clear = self._seconds_for(sum(sum(_cost_of(each.symptom)) for each in waiting))
        is_short_of_time = to_clear + self._seconds_to_confirm() > self._seconds_left()
        return is_short_of_time or sum(map(_is_urgent, waiting)) > self._workspace.settings.jobs

    def _search_round(self) -> None:
        started = time.monotonic()
        self._search.run_round()
        self._searching_seconds += time.monotonic() - started
        self._save_standing()

    def _start_examinations(self, pool: ThreadPoolExecutor) -> None:
        """Beside the search. Regressions may take the whole machine, and other faults while the search rests."""
        jobs, is_behind = self._workspace.settings.jobs, self._is_behind()
        for sighting in self._search.waiting():
            busy = list(self._examining.values())
            if len(busy) >= (jobs if is_behind or _is_urgent(sighting) else max(1, jobs // 2)):
                return
            cost = self._seconds_for(sum(_cost_of(sighting.symptom)))
            has_time = self._seconds_left() > self._seconds_to_confirm() + cost
            # Of two that look alike, one may explain the other.
            if has_time and not any(each.symptom.looks_like(sighting.symptom) for each in busy):
                examination = Examination(self._ground, sighting, self._search.steering.rarest_first)
                self._examining[pool.submit(examination.run, list(self._search.causes))] = sighting

    def _collect(self) -> None:
        for future in [each for each in self._examining if each.done()]:
            if examined := future.result():
                self._note(examined)
            self._search.settle(self._examining.pop(future))

    def _note(self, examined: Examined) -> None:
        """A duplicate is noted too, as it explains failures that the first does not."""
        cause, release = examined.cause, self._ground.release
        with self._workspace.database.write() as connection:
            # Other machines hunt on the same release.
            known = [each.cause for each in hunts.load_causes(connection) if each.release == release]
            is_new = not (examined.is_on_file or cause.symptom.is_no_fault or any(map(cause.is_same_as, known)))
            save_reproducer(connection, examined.smallest)
            hunts.save_cause(connection, release, cause, examined.smallest.id, is_filed=not is_new)
        self._search.causes = [*known, cause]
        if is_new:
            self._unfiled.append(cause)
            code = "hunt.new-regression" if cause.symptom.is_regression else "hunt.new-fault"
            failure = cause.symptom.signature.described
            self._workspace.progress.note(Message(code, operators=sorted(set(cause.symptom.ops)), failure=failure))

    def _file(self) -> None:
        report_ids, runners = file_causes(self._ground), self._ground.runners
        self._report_ids += report_ids
        self._unfiled.clear()
        self._faults += bring_up_to_date(self._workspace, self._bug_ids(report_ids), runners, minimize=False).faults
        with self._workspace.database.read() as connection:
            filed = views(connection, self._bug_ids(report_ids))
        # Other faults' workarounds, and what there is no time for, are left to `rerun`, the worker and `add`.
        for bug_id, bug in filed.items():
            if bug.status is Status.REGRESSED and self._seconds_left() > 0:
                advise_pending(self._workspace, [bug_id], runners, self._faults.append)
                with self._workspace.database.write() as connection:
                    conclude(connection, [bug_id])

    def _bug_ids(self, report_ids: Sequence[int]) -> list[int]:
        with self._workspace.database.read() as connection:
            return list(dict.fromkeys(each.bug_id for report in report_ids for each in filed_under(connection, report)))

    def _save_standing(self) -> None:
        release, now = self._ground.release, time.monotonic()
        with self._workspace.database.write() as connection:
            spent = hunts.load_standing(connection, release, self._seed).seconds + now - self._counted_until
            hunts.save_standing(connection, release, self._seed, Standing(self._search.rounds, spent))
        self._counted_until = now

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _seconds_to_confirm(self) -> float:
        due: list[Cause | Sighting] = [*self._unfiled, *self._examining.values()]
        costs = [_cost_of(each.symptom).confirming for each in due]
        return self._seconds_for(sum(costs, _TRIES_FOR_PARENTS if costs else 0))

    def _seconds_for(self, tries: int) -> float:
        """At the pace that this machine has shown."""
        return tries * self._searching_seconds / max(1, self._search.outcomes.total())


def _cost_of(symptom: Symptom) -> _Cost:
    if symptom.signature.kind == TIMEOUT:
        return _OF_A_HANG
    return _OF_A_REGRESSION if symptom.is_regression else _OF_A_FAULT


def _is_urgent(sighting: Sighting) -> bool:
    return not any(sighting.symptom.urgency[:2])
