"""Workers as processes, with their logs."""

import json
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

# A worker that is told nothing else looks for releases nowhere, starts no spares, and does not wait to be polite.
QUIET = {
    "TRIAGE_RELEASE_SOURCES": "none",
    "TRIAGE_WATCH_DELAY": "0",
    "TRIAGE_WORKER_POLL": "0.1",
    "TRIAGE_KEEP_WARM": "off",
}


class WorkerProcess:
    def __init__(self, desk, *arguments, **variables):
        self._log = desk.folder / f"worker-{uuid.uuid4().hex}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "triage", "worker", *arguments],
                env={**QUIET, **desk.environment(**variables)},
                cwd=desk.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # As a service manager starts one.
                start_new_session=True,
            )

    @property
    def text(self):
        return self._log.read_text()

    def events(self, name=None, **fields):
        """Every whole line of the log has to be JSON."""
        events = [json.loads(line) for line in self.text.split("\n")[:-1]]
        return [each for each in events if name in (None, each["event"]) and fields.items() <= each.items()]

    def until(self, condition, seconds=600):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.text
            time.sleep(0.1)
        return found

    def finish(self, status=0):
        try:
            assert self.process.wait(900) == status, self.text
        finally:
            self.kill()
        assert not [event for event in self.events() if "exception" in event], self.text
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def running_worker(desk, *arguments, **variables):
    """Stopped with SIGTERM at the end, which it has to take well."""
    worker = WorkerProcess(desk, *arguments, **variables)
    try:
        yield worker
        worker.process.terminate()
        worker.finish()
    finally:
        worker.kill()


def work_once(desk, *arguments, status=0, **variables):
    return WorkerProcess(desk, "--once", *arguments, **variables).finish(status)
