"""A job's own time against the machine's. The jobs here stop themselves, or the parent that the test started."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from triage.errors import Stalled
from triage.runners.simulator import Simulator
from triage.sandbox import clock, warm_parent
from triage.sandbox.jobs import Job
from triage.sandbox.sandbox import Policy, Sandbox

STOP = "import os, signal\nos.kill(os.getpid(), signal.SIGSTOP)"


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "_LEAST_PATIENCE", 2)
    sandbox = Sandbox(Path(sys.executable), ("known_recipe",), Policy(tmp_path, 512 << 20, confine=False))
    yield sandbox
    sandbox.close()


def ending(sandbox, code, limit):
    with sandbox.run(Job("known_recipe", "follow", {"code": code}), limit) as finished:
        return finished.exit


@pytest.mark.parametrize("code", ["while True: pass", "import threading\nthreading.Event().wait()"])
def test_spinning_and_deadlock_are_the_jobs_own_time(sandbox, code):
    ended = ending(sandbox, code, 0.3)
    assert (ended.timed_out, ended.limit) == (True, 0.3)
    assert ended.seconds >= 0.3


def test_a_limit_can_be_shortened_while_the_job_runs(sandbox):
    limits = iter([1000, 1000])
    assert ending(sandbox, "while True: pass", lambda: next(limits, 0.1)).limit == 0.1


def test_time_spent_stopped_does_not_count(sandbox, tmp_path):
    note, stopped_at = tmp_path / "pid", []

    def limit():
        if note.exists() and (pid := note.read_text()):
            stopped_at.append(time.monotonic())
            if stopped_at[-1] - stopped_at[0] > 1:
                os.kill(int(pid), signal.SIGCONT)
                note.unlink()
        return 0.7

    ended = ending(sandbox, f"import os, pathlib\npathlib.Path('{note}').write_text(str(os.getpid()))\n{STOP}", limit)
    assert (ended.timed_out, ended.signal) == (False, None)
    assert ended.seconds < 0.7 and stopped_at[-1] - stopped_at[0] > 1


def test_a_job_that_stays_stopped_is_started_again_and_then_blamed_on_the_machine(sandbox, tmp_path):
    with pytest.raises(Stalled, match="says nothing of the toolkit"):
        ending(sandbox, f"open('{tmp_path}/tries', 'a', 1).write('try\\n')\n{STOP}", 1)
    assert (tmp_path / "tries").read_text().split() == ["try", "try"]


def test_a_stopped_parent_is_replaced(sandbox, monkeypatch):
    monkeypatch.setattr(warm_parent, "_KILL_SECONDS", 0.2)
    first = sandbox.start()
    first._process.send_signal(signal.SIGSTOP)
    assert ending(sandbox, "pass", 2).signal is None
    assert sandbox.parent_id not in (None, first.id)


def test_a_stalled_health_check_blames_no_toolkit_and_is_not_remembered(shared_workspace, monkeypatch):
    simulator = Simulator(shared_workspace.toolkits.installed()[-1], shared_workspace.policy, 300)
    try:
        with monkeypatch.context() as patch, pytest.raises(Stalled) as raised:
            patch.setattr(clock.JobClock, "stalled_for", lambda *_: 60)
            patch.setattr(warm_parent, "_MEANWHILE_SECONDS", 0.001)
            simulator.start()
        assert "install" not in str(raised.value)
        simulator.start()
    finally:
        simulator.close()
