"""The worker's main loop, which queues whatever work the database shows to be missing, and its start and stop."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from triage.errors import InputError, TriageError
from triage.messages import Message
from triage.store.database import DatabaseUnavailable, sqlite_file
from triage.store.service.boards import load_boards, no_such_board
from triage.store.service.checkpoints import look_again_at_timeouts
from triage.store.service.jobs import workload
from triage.store.service.requests import last_request_id
from triage.store.service.upkeep import forget_the_old, make_everything_due
from triage.store.service.workers import clear_error, record_error
from triage.worker.executor import Executor
from triage.worker.heartbeat import Heartbeat
from triage.worker.hunt_planner import HuntPlanner
from triage.worker.known_planner import KnownPlanner
from triage.worker.local_tasks import LocalTasks
from triage.worker.logs import log, log_failure, note_database_reached
from triage.worker.planner import Planner, Schedule
from triage.worker.queues import ALL_BOARDS, survey
from triage.worker.rerun_planner import RerunPlanner
from triage.workflows.service.faults import cause_of, in_one_message
from triage.workflows.workspace import Workspace

# The end of a job or a local task starts a pass at once.
_SECONDS_BETWEEN_PASSES = 1
_CLEANUP_SECONDS = 3600
# A job gets this long to stop by itself, and as long again when it is made to.
_GRACE_SECONDS = 2
# A worker that ends without having signed off is listed as dead, so a busy database gets some time.
_SIGN_OFF_SECONDS = 6
# Enough for a database server to restart. A wrong address or password looks the same, and must end in an error.
_PATIENCE_AT_START_SECONDS = 120


@dataclass(frozen=True)
class Options:
    # Do what is due, and end.
    once: bool = False
    # Wait for no schedule and no retry.
    now: bool = False
    boards: Sequence[str] = ()
    boards_only: bool = False


class Worker:
    def __init__(self, workspace: Workspace, worker_id: str, options: Options) -> None:
        self._workspace, self._options = workspace, options
        self._database, self._settings = workspace.database, workspace.settings
        self._boards = self._own_boards()
        if options.now:
            with self._database.write() as connection:
                make_everything_due(connection)
        self._wake, self._stopping = threading.Event(), threading.Event()
        schedule = Schedule(options.once)
        self._local_tasks = LocalTasks(workspace, schedule, self._wake.set)
        self._executor = Executor(workspace, worker_id, self._wake.set)
        self._heartbeat = Heartbeat(workspace, worker_id, self._executor)
        self._planner = Planner(workspace.database, workspace.settings, schedule)
        self._known = KnownPlanner(workspace, schedule)
        self._hunts = HuntPlanner(workspace, options.once)
        self._reruns = RerunPlanner(workspace.database, workspace.settings.batch_size)
        self._cleanup_at = 0.0
        self._last_request = 0
        self._failures: dict[Message, Message] = {}
        self._failure: TriageError | None = None
        self._loop = threading.Thread(target=self._plan_until_stopped, name="planning", daemon=True)

    def run(self, is_told_to_stop: Callable[[], bool]) -> None:
        """Raises if it has to end for any other reason than being told to, or being done."""
        log.info("worker started", name=self._settings.worker_name)
        # On a thread, so that a database that does not answer cannot delay a stop.
        self._loop.start()
        while self._loop.is_alive() and not is_told_to_stop():
            self._loop.join(0.1)
        self._stop()
        if failure := self._executor.fatal or self._failure:
            raise failure

    def _own_boards(self) -> Sequence[str]:
        named = self._options.boards or self._settings.worker_boards
        # With SQLite there is one machine, so every board is its own.
        boards = named or ([ALL_BOARDS] if sqlite_file(self._workspace.locations.database_url) else [])
        with self._database.read() as connection:
            known = {board.name for board in load_boards(connection)}
        if unknown := set(boards) - known - {ALL_BOARDS}:
            raise no_such_board(min(unknown))
        if self._options.boards_only and not boards:
            raise InputError("service.no-own-boards")
        return boards

    def _plan_until_stopped(self) -> None:
        reached_at = time.monotonic()
        while not (self._stopping.is_set() or self._executor.fatal):
            self._wake.clear()
            try:
                if self._pass() and self._options.once:
                    why = in_one_message(self._failures.values())
                    self._failure = TriageError(why) if why else None
                    return
                reached_at = time.monotonic()
                note_database_reached()
            except Exception as error:
                log_failure("pass failed", error)
                if self._options.once and time.monotonic() - reached_at > self._settings.worker_timeout:
                    self._failure = TriageError(cause_of(error))
                    return
                self._stopping.wait(1)
            self._rest()

    def _rest(self) -> None:
        """A new request ends it early, as someone is waiting."""
        deadline = time.monotonic() + _SECONDS_BETWEEN_PASSES
        while (left := deadline - time.monotonic()) > 0 and not self._wake.wait(min(left, self._settings.worker_poll)):
            # The next pass meets any trouble again, and reports it.
            with suppress(TriageError), self._database.read() as connection:
                seen, self._last_request = self._last_request, last_request_id(connection)
                if seen != self._last_request:
                    return

    def _pass(self) -> bool:
        """Says whether nothing is left to do."""
        if not self._cleanup_at:
            with self._database.write() as connection:
                look_again_at_timeouts(connection)
        was_quiet = not (self._local_tasks.is_busy or self._busy_queues())
        name, thoroughly = self._settings.worker_name, was_quiet and self._options.once
        self._step(Message("service.surveying", worker=name), self._survey)
        self._step(Message("service.planning", worker=name), lambda: self._planner.plan(self._executor.can))
        self._step(Message("service.planning-reruns", worker=name), lambda: self._plan_reruns(thoroughly))
        self._step(Message("service.local-tasks", worker=name), self._local_tasks.start_what_is_due)
        self._heartbeat.take_over_from_the_dead()
        self._executor.serve_queues()
        if time.monotonic() > self._cleanup_at:
            self._cleanup_at = time.monotonic() + _CLEANUP_SECONDS
            with self._database.write() as connection:
                forget_the_old(connection)
        return was_quiet and not (self._local_tasks.is_busy or self._wake.is_set() or self._busy_queues())

    def _step(self, subject: Message, work: Callable[[], None]) -> None:
        """A step that fails is reported once, and does not keep the others from their turn."""
        try:
            work()
        except DatabaseUnavailable:
            raise
        except Exception as error:
            if self._failures.get(subject) != (why := cause_of(error)):
                self._failures[subject] = why
                log.error("step failed", step=str(subject), error=str(why), exc_info=not isinstance(error, TriageError))
                with self._database.write() as connection:
                    record_error(connection, subject, why)
        else:
            if self._failures.pop(subject, None):
                with self._database.write() as connection:
                    clear_error(connection, subject)

    def _survey(self) -> None:
        installed = self._workspace.toolkits.installed()
        with self._database.read() as connection:
            can = survey(connection, installed, self._boards, self._options.boards_only, self._settings.offline)
        before, self._executor.can = self._executor.can, can
        if can.queues != before.queues or not self._cleanup_at:
            log.info("listening", queues=can.queues)
            self._heartbeat.beat()

    def _plan_reruns(self, thoroughly: bool) -> None:
        queues = self._executor.can.rerun_queues
        for title in self._reruns.plan(queues) if thoroughly else self._reruns.plan_if_due(queues, self._busy_queues()):
            log.info("digest written", title=title)
        self._known.plan(self._executor.can, self._busy_queues())
        self._hunts.plan(self._executor.can, self._busy_queues())

    def _busy_queues(self) -> set[str]:
        with self._database.read() as connection:
            return workload(connection).queues & set(self._executor.can.queues)

    def _stop(self) -> None:
        log.info("worker stopping")
        self._stopping.set()
        self._wake.set()
        self._local_tasks.stop(_GRACE_SECONDS)
        self._executor.stop(_GRACE_SECONDS)

        def sign_off() -> None:
            self._loop.join(_GRACE_SECONDS / 2)
            with suppress(DatabaseUnavailable):
                self._heartbeat.leave()

        # On a thread, since the database may never answer. The work goes on without it.
        signing_off = threading.Thread(target=sign_off, daemon=True)
        signing_off.start()
        signing_off.join(_SIGN_OFF_SECONDS)
        log.info("worker stopped")


def start_worker(
    workspace: Workspace, worker_id: str, options: Options, is_told_to_stop: Callable[[], bool]
) -> Worker | None:
    """Waits a while for a database that is away, unless cron will call again. None if told to stop meanwhile."""
    deadline = time.monotonic() + (0 if options.once else _PATIENCE_AT_START_SECONDS)
    while not is_told_to_stop():
        try:
            return Worker(workspace, worker_id, options)
        except DatabaseUnavailable as error:
            if time.monotonic() >= deadline:
                raise
            log_failure("start failed", error)
            time.sleep(1)
    return None
