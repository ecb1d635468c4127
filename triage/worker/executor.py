"""Does the jobs. A thread for each queue claims them from the database one at a time, and records how each ended."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import structlog
from sqlalchemy import Connection

from triage.domain.backoff import backoff
from triage.errors import ConfinementError, TriageError
from triage.messages import Message
from triage.store.database import DatabaseUnavailable, storable_message
from triage.store.service import jobs, requests
from triage.store.service.jobs import Job, JobKind
from triage.store.service.requests import RerunResult
from triage.store.service.workers import clear_error, record_error
from triage.worker.job_workspace import Interrupted, JobWorkspace, RunningJob
from triage.worker.logs import log, log_failure
from triage.worker.queues import Capabilities, Priority, is_rerun_queue
from triage.worker.tasks import Done, Task
from triage.workflows.service.batches import postpone
from triage.workflows.service.faults import cause_of, first_few, in_one_message
from triage.workflows.workspace import Workspace

# A job that has been begun this often and never ended may be what kills its workers.
_MAX_STARTS = 5
_DATABASE_RETRY_SECONDS = 1


class Executor:
    def __init__(self, workspace: Workspace, worker: str, on_end: Callable[[], None]) -> None:
        self.can = Capabilities()
        # What no job on this machine can get past.
        self.fatal: TriageError | None = None
        self._database, self._locations, self._settings = workspace.database, workspace.locations, workspace.settings
        self._worker, self._on_end = worker, on_end
        # Each by its queue.
        self._threads: dict[str, threading.Thread] = {}
        self._workspaces: dict[str, JobWorkspace] = {}
        self._running: dict[str, RunningJob] = {}
        self._stopping = threading.Event()

    @property
    def running(self) -> list[RunningJob]:
        return list(self._running.values())

    def serve_queues(self) -> None:
        """Gives each queue of `can` a thread, and cancels reruns on toolkits that the worker no longer has."""
        for queue in self.can.queues:
            if queue not in self._threads or not self._threads[queue].is_alive():
                thread = threading.Thread(target=self._serve, args=[queue], name=queue, daemon=True)
                thread.start()
                self._threads[queue] = thread
        for running in self.running:
            if running.job.queue not in self.can.queues and is_rerun_queue(running.job.queue):
                running.is_cancelled.set()

    def stop(self, grace: float) -> None:
        """Jobs get `grace` seconds to stop by themselves, and as long again once their runners are shut down."""
        self._stopping.set()
        for running in self.running:
            running.is_cancelled.set()
        self._wait_for_jobs(grace)
        for running in self.running:
            running.may_write = False
        for workspace in list(self._workspaces.values()):
            workspace.close()
        self._wait_for_jobs(grace)

    def _serve(self, queue: str) -> None:
        workspace = self._workspaces[queue] = JobWorkspace(self._database, self._locations, self._settings.retry_after)
        while queue in self.can.queues:
            if self._stopping.is_set() or self.fatal:
                return
            try:
                if job := self._claim(queue):
                    self._run(job, workspace)
                    continue
                workspace.rest(self._settings.keep_warm if queue == self.can.posts_queue else 0)
            except Exception as error:
                # A job whose end could not be recorded is still this worker's, and is claimed again.
                log_failure("queue failed", error, queue=queue)
            self._stopping.wait(self._settings.worker_poll)
        workspace.close()

    def _claim(self, queue: str) -> Job | None:
        with suppress(DatabaseUnavailable):
            # An idle worker takes no write lock.
            with self._database.read() as connection:
                if jobs.next_job_key(connection, queue, self._worker) is None:
                    return None
            with self._database.write() as connection:
                return jobs.claim_job(connection, queue, self._worker)
        return None

    def _run(self, job: Job, workspace: JobWorkspace) -> None:
        is_bulk = job.kind in (JobKind.RUN_ONCE, JobKind.RERUN, JobKind.HUNT) and job.priority >= Priority.ASKED_IN_BULK
        running = self._running[job.queue] = RunningJob(job, lambda: is_bulk and self._is_reading_a_post())
        try:
            with structlog.contextvars.bound_contextvars(job=job.key, kind=job.kind):
                self._do_and_record(running, workspace)
        finally:
            del self._running[job.queue]
            self._on_end()

    def _do_and_record(self, running: RunningJob, workspace: JobWorkspace) -> None:
        job, started = running.job, time.monotonic()
        try:
            done = self._do(running, workspace)
        except (Interrupted, ConfinementError) as cause:
            self.fatal = cause if isinstance(cause, ConfinementError) else self.fatal
            log.info("job handed back")
            self._write(lambda connection: jobs.hand_back(connection, job))
        except Exception as error:
            why = cause_of(error)
            log.error("job failed", error=str(why), exc_info=not isinstance(error, TriageError))
            self._write(lambda connection: _record_failure(connection, job, why, self._settings.retry_after))
        else:
            log.info("job done", seconds=round(time.monotonic() - started, 2), **done.facts)
            for fault in dict.fromkeys(done.faults):
                log.warning("fault", error=str(fault))
            self._write(lambda connection: _record_end(connection, job, done))

    def _do(self, running: RunningJob, workspace: JobWorkspace) -> Done:
        job, can = running.job, self.can
        if self._stopping.is_set() or self.fatal or job.queue not in can.queues:
            raise Interrupted
        if job.starts > _MAX_STARTS:
            raise TriageError("job.kills-workers", times=_MAX_STARTS)
        log.info("job started", queue=job.queue)
        while True:
            try:
                with workspace.used_by(running):
                    done = Task(workspace, running, can).do()
                    if done.faults:
                        workspace.note_fault()
                    return done
            except DatabaseUnavailable as error:
                log_failure("job failed", error)
                running.pause(_DATABASE_RETRY_SECONDS)
            except Exception:
                # What a job makes of its runners being shut down is no failure of its own.
                if not running.may_write:
                    raise Interrupted from None
                raise

    def _write(self, work: Callable[[Connection], None]) -> None:
        """Waits for a database that is away, unless the worker is stopping."""
        while True:
            try:
                with self._database.write() as connection:
                    return work(connection)
            except DatabaseUnavailable:
                if self._stopping.wait(_DATABASE_RETRY_SECONDS):
                    return None

    def _is_reading_a_post(self) -> bool:
        return any(running.job.kind in jobs.READING for running in self.running)

    def _wait_for_jobs(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._running and time.monotonic() < deadline:
            time.sleep(0.02)


def _record_end(connection: Connection, job: Job, done: Done) -> None:
    """Like `_record_failure`, it does nothing if another worker has taken the job over."""
    if not jobs.finish_job(connection, job):
        return
    faults = in_one_message(done.faults)
    if job.request_id and isinstance(done.result, RerunResult):
        _add_to_rerun(connection, job.request_id, replace(done.result, faults=tuple(done.faults)))
    elif job.request_id:
        requests.finish_request(connection, job.request_id, done.result, faults)
    elif faults:
        record_error(connection, _subject(job), faults)
    elif done.facts.get("runs") != 0:
        # A batch that needed no run does not show that the runners work again.
        clear_error(connection, _subject(job))


def _record_failure(connection: Connection, job: Job, why: Message, retry_after: float) -> None:
    if job.request_id or is_rerun_queue(job.queue):
        # The job ends. Its request, or its bugs' checkpoints, say whether and when there is another try.
        if not jobs.finish_job(connection, job):
            return
        if job.request_id and job.kind == JobKind.ADD:
            requests.finish_request(connection, job.request_id, None, why)
            return
        if job.request_id:
            _add_to_rerun(connection, job.request_id, RerunResult(faults=(why,)))
        if job.arguments.fingerprint:
            postpone(connection, job.queue, job.arguments.fingerprint, job.arguments.bugs, retry_after)
    elif not jobs.retry_later(connection, job, backoff(retry_after, job.failures)):
        return
    record_error(connection, _subject(job), why)


def _add_to_rerun(connection: Connection, request_id: int, part: RerunResult) -> None:
    if isinstance(so_far := requests.load_request(connection, request_id).result, RerunResult):
        faults = first_few(map(storable_message, so_far.faults + part.faults))
        total = replace(so_far, runs=so_far.runs + part.runs, changed=so_far.changed + part.changed, faults=faults)
        requests.note_progress(connection, request_id, Message("request.runs-so-far", runs=total.runs), total)


def _subject(job: Job) -> Message:
    """What the job's error is listed under, until a job with the same subject succeeds."""
    if job.kind == JobKind.POST_REPLY:
        return Message("job.posting", draft=job.arguments.draft)
    if job.queue.startswith("board/"):
        board = job.queue.split("/")[1]
        return Message("job.checking-board" if job.kind == JobKind.CHECK_BOARD else "job.on-board", board=board)
    return Message("job.on-simulators") if is_rerun_queue(job.queue) else Message("job.other", key=job.key)
