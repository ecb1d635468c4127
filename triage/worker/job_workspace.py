"""The workspace that one queue's jobs share, so that toolkits stay loaded between them, and the means to stop a job."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from triage.errors import TriageError
from triage.locations import Locations
from triage.messages import Message, verbatim
from triage.progress import Advance
from triage.store.database import Database, DatabaseUnavailable
from triage.store.service.jobs import Job
from triage.store.service.requests import note_progress
from triage.worker.logs import LogProgress
from triage.workflows.running.campaign import MAX_WARM_RUNNERS
from triage.workflows.workspace import Workspace

# Each warm parent holds about half a gigabyte.
_IDLE_SECONDS = 60
_PROGRESS_SECONDS = 1
_GIVING_WAY_SECONDS = 0.1


class Interrupted(BaseException):
    """Unwinds a job as Ctrl-C unwinds a command, past every handler that could take it for a result."""


@dataclass
class RunningJob:
    """A job that this worker has claimed."""

    job: Job
    # While this says so, the job starts no more runs.
    gives_way: Callable[[], bool]
    step: Message | None = None
    # It stops at its next result.
    is_cancelled: threading.Event = field(default_factory=threading.Event)
    # False once its runners are being shut down under it, since what they then return is not a result.
    may_write: bool = True

    @property
    def description(self) -> Message:
        return Message("common.about", subject=self.job.queue, what=self.step or verbatim(self.job.kind))

    def pause(self, seconds: float) -> None:
        """Raises if the job has been cancelled."""
        if self.is_cancelled.wait(seconds):
            raise Interrupted


class JobWorkspace:
    def __init__(self, database: Database, locations: Locations, retry_after: float) -> None:
        self.running: RunningJob | None = None
        self._database, self._locations, self._retry_after = database, locations, retry_after
        self._cleanup = ExitStack()
        self._workspace: Workspace | None = None
        self._version = ""
        self._used_at = 0.0
        self._good_until: float | None = None

    def open(self, version: str) -> Workspace:
        """The warm one, unless it was opened for other toolkits or drivers than `version` stands for."""
        if version != self._version or (self._good_until is not None and time.monotonic() > self._good_until):
            self.close()
        if self._workspace is None:
            self._version = version
            self._workspace = Workspace(self._locations, _JobProgress(self, self._database), self._cleanup)
            self._workspace.database = self._database.guarded_by(self._refuse_if_stopped)
        return self._workspace

    @contextmanager
    def used_by(self, running: RunningJob) -> Iterator[None]:
        self.running = running
        try:
            yield
        except BaseException:
            # Runs may still be under way in its parents.
            self.close()
            raise
        finally:
            self.running, self._used_at = None, time.monotonic()

    def note_fault(self) -> None:
        """A workspace remembers that a runner is broken. That spares the next jobs, but a retry needs a new one."""
        # Half, so that it is gone by the time of the first retry.
        self._good_until = self._good_until or time.monotonic() + self._retry_after / 2

    def rest(self, keep_warm: float = 0) -> None:
        """Between jobs. For `keep_warm` seconds it gets ready for a post, by one release at a call."""
        idle = time.monotonic() - self._used_at
        if idle > max(keep_warm, _IDLE_SECONDS):
            self.close()
        elif self._workspace and idle < keep_warm and self._good_until is None:
            # Confirming a change takes two parents of each release.
            cold = [each for each in self._workspace.simulators[-MAX_WARM_RUNNERS:] if not each.sandbox.has_a_spare]
            try:
                for simulator in cold[:1]:
                    simulator.start()
                    simulator.sandbox.start_a_spare()
            except TriageError:
                # The next post meets it again, and says so.
                self.close()

    def close(self) -> None:
        cleanup, self._cleanup, self._workspace, self._good_until = self._cleanup, ExitStack(), None, None
        cleanup.close()

    def _refuse_if_stopped(self) -> None:
        if self.running and not self.running.may_write:
            raise Interrupted


class _JobProgress(LogProgress):
    """Logs, keeps a request's progress up to date, and is where a job stops or gives way."""

    def __init__(self, owner: JobWorkspace, database: Database) -> None:
        self._owner, self._database = owner, database
        self._told_at = 0.0

    @contextmanager
    def task(self, description: Message) -> Iterator[Advance]:
        self._tell(description, at_once=True)
        yield lambda done, total: self._tell(Message("request.counted", step=description, done=done, total=total))

    def _tell(self, step: Message, at_once: bool = False) -> None:
        if (running := self._owner.running) is None:
            return
        running.pause(0)
        while running.gives_way():
            running.pause(_GIVING_WAY_SECONDS)
        running.step = step
        if running.job.request_id and (at_once or time.monotonic() - self._told_at > _PROGRESS_SECONDS):
            self._told_at = time.monotonic()
            with suppress(DatabaseUnavailable), self._database.write(alone=False) as connection:
                note_progress(connection, running.job.request_id, step)
