"""Runs jobs in confined forks of one Python environment."""

import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from triage.errors import ConfinementError, MachineError, RunnerError, Stalled
from triage.sandbox.clock import TimeLimit
from triage.sandbox.disk import DiskWatch, speaks_of_no_room
from triage.sandbox.jobs import Finished, Job
from triage.sandbox.warm_parent import WarmParent
from triage.scratch import remove_folder

# Address space that a thread pool reserves without using it.
_RESERVE_PER_CORE = 16 << 20
# How guest/child.py exits when it has no room even to say so.
_NO_ROOM_STATUS = 122


@dataclass(frozen=True)
class Policy:
    scratch: Path
    memory_limit: int
    confine: bool = True
    # What no job may read.
    private: tuple[Path, ...] = ()

    @cached_property
    def disk(self) -> DiskWatch:
        return DiskWatch(self.scratch)


class Sandbox:
    """Starts its parent on first use, and again after `retire`. Safe to call from many threads."""

    def __init__(
        self,
        python: Path,
        tasks: tuple[str, ...],
        policy: Policy,
        self_test: Callable[[WarmParent], None] = lambda parent: None,
    ) -> None:
        self.policy = policy
        self.tasks = tasks
        self._python, self._self_test = python, self_test
        self._starting = threading.Lock()
        self._parent: WarmParent | None = None
        # Takes over when that one is retired.
        self._spare: WarmParent | None = None
        self._fault: RunnerError | ConfinementError | None = None

    @property
    def parent_id(self) -> str | None:
        return self._parent.id if self._parent and self._parent.alive else None

    def start(self) -> WarmParent:
        with self._starting:
            if self._fault:
                raise self._fault
            if not self.parent_id:
                self._parent, self._spare = self._spare, None
            return self._parent if self._parent and self._parent.alive else self._start_tested_parent()

    @property
    def has_a_spare(self) -> bool:
        return bool(self.parent_id and self._spare and self._spare.alive)

    def start_a_spare(self) -> None:
        """For when there is none, and no job is running."""
        first = self.start()
        with self._starting:
            self._spare, self._parent = first, None
            self._start_tested_parent()

    def _start_tested_parent(self) -> WarmParent:
        try:
            with self.policy.disk.watching():
                parent = self._start_parent()
                self._self_test(parent)
        except BaseException as error:
            # It has not passed its test, so it must not serve the next caller.
            self.retire()
            if isinstance(error, RunnerError | ConfinementError) and not isinstance(error, MachineError):
                self._fault = error
            raise
        return parent

    def _start_parent(self) -> WarmParent:
        with self.policy.disk.writing():
            self._parent = parent = WarmParent(self._python, self.tasks, self.policy.scratch, self.policy.confine)
        # Another thread may have closed the sandbox when there was no parent to end.
        if self._fault:
            raise self._fault
        self._refuse_exposure(parent.wait_until_ready())
        return parent

    def retire(self) -> None:
        if self._parent:
            self._parent.close()

    def close(self) -> None:
        self._fault = RunnerError("sandbox.stopped")
        for parent in filter(None, (self._parent, self._spare)):
            parent.close()

    @contextmanager
    def run(
        self, job: Job, timeout: TimeLimit, memory_factor: int = 1, parent: WarmParent | None = None
    ) -> Iterator[Finished]:
        """The job's files last until the block ends. One that the machine stalls is started once more."""
        with ExitStack() as files:
            try:
                finished = files.enter_context(self._run_once(job, timeout, memory_factor, parent or self.start()))
            except Stalled:
                if parent and not parent.alive:
                    raise
                finished = files.enter_context(self._run_once(job, timeout, memory_factor, parent or self.start()))
            yield finished

    @contextmanager
    def _run_once(self, job: Job, timeout: TimeLimit, memory_factor: int, parent: WarmParent) -> Iterator[Finished]:
        memory = self.policy.memory_limit * memory_factor + _RESERVE_PER_CORE * (os.cpu_count() or 1)
        with self._job_folder(job) as folder:
            with self.policy.disk.watching():
                finished = Finished(folder, parent.run(folder, timeout, memory, self.policy.disk.look), parent.id)
            if not finished.succeeded:
                self._refuse_own_faults(finished)
            yield finished

    @contextmanager
    def _job_folder(self, job: Job) -> Iterator[Path]:
        request = {"module": job.module, "function": job.function, "arguments": job.arguments}
        folder = None
        try:
            with self.policy.disk.writing():
                folder = Path(tempfile.mkdtemp(dir=self.policy.scratch))
                (folder / "scratch").mkdir()
                for name, data in {**job.files, "job.json": json.dumps(request).encode()}.items():
                    (folder / "scratch" / name).write_bytes(data)
            yield folder
        finally:
            if folder:
                remove_folder(folder)

    def _refuse_own_faults(self, finished: Finished) -> None:
        kind, message = finished.error or ("", "")
        if kind == "CannotConfine" and finished.stage is None:
            raise ConfinementError("sandbox.cannot-confine", why=finished.cause())
        # Not by the log, which may quote a post that speaks of a full disk.
        if finished.exit.exit_status == _NO_ROOM_STATUS or (kind == "OSError" and speaks_of_no_room(message)):
            raise self.policy.disk.found_full()

    def _refuse_exposure(self, readable: list[Path]) -> None:
        for private in self.policy.private if self.policy.confine else ():
            for library in filter(private.is_relative_to, readable):
                raise ConfinementError("sandbox.exposed", path=str(private), library=str(library))
