"""Interrupts commands, fills their disks and runs them side by side, and compares the end with an undisturbed one.

    python -m benchmarks.mishaps [--trials 6] [--seed 0] [KIND...]

The kinds are start, write, add, rerun and install (interrupts), home, scratch and cache (disks), and together.
rknn-toolkit2 2.3.0 and 2.3.2 must be installed. `home`, `scratch` and `cache` mount a tmpfs, which takes root.
"""

import argparse
import difflib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from tests.support.desk import EXAMPLES, Desk
from tests.support.mishaps import processes_in, small_disk, stored_runs, struck_command
from tests.support.models import BILINEAR, POOL_3D
from triage.locations import Locations

POSTS = (EXAMPLES / "upsampling-post.txt", EXAMPLES / "pooling-head-post.md")
INSTALL = ("toolkit", "install", "rknn-toolkit2==2.3.2")
BLOWS = {"Ctrl-C": [signal.SIGINT], "Ctrl-C twice": [signal.SIGINT] * 2, "SIGKILL": [signal.SIGKILL]}
# Each is a preparation, if any, and the command that is disturbed.
JOBS = {
    "start": (None, ("add", "../bilinear.onnx", "--no-run")),
    "add": (None, ("add", POSTS[0])),
    "rerun": (("add", POSTS[1], "--no-run"), ("rerun",)),
    "install": (None, INSTALL),
}
# In kilobytes: from a disk that is full at once to one that lasts nearly to the end.
ROOM = {"home": (8, 1000), "scratch": (1000, 2000), "cache": (8, 1_200_000)}
# A little more than the statements with which the job "start" makes its schema and files its model.
CHANGES = 100
# What a bug may be called while its runs are incomplete.
PROVISIONAL = {"needs-info", "needs-runner", "open", "not-reproduced"}
# These depend on when things happened, and on how many processes took part.
INCIDENTAL = {"transitions", "parents", "built_at", "python", "duplicate"}


class Trial:
    """A home, a cache and a TMPDIR of its own."""

    def __init__(self, folder):
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.desk = Desk(folder, {"TMPDIR": str(self.scratch)})
        self.wrong = []

    def prepare(self, job):
        preparation, self.command = JOBS[job]
        if job != "install":
            self.desk.borrow(Locations.from_environment().cache, "2.3.0", "2.3.2")
        if preparation:
            self.desk.run(*preparation)

    def start(self, *command, program=(sys.executable, "-m", "triage")):
        words = [*program, *map(str, command or self.command)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        place = {"env": self.desk.environment(), "cwd": self.desk.folder, "start_new_session": True}
        return subprocess.Popen(words, text=True, **streams, **place)

    def finish(self, process, *statuses):
        try:
            said = process.communicate(timeout=900)[1]
        except subprocess.TimeoutExpired:
            process.kill()
            said = f"It hung. {process.communicate()[1]}"
        if "Traceback" in said or "Exception" in said or process.returncode not in statuses:
            self.wrong.append(f"status {process.returncode}: {said[-2500:]}")
        return said

    def state(self):
        listed = [self.desk.json("list"), self.desk.json("toolkit", "list")]
        builds = len(list(self.desk.cache.glob("environments/*/build-*")))
        return json.dumps([_essence(listed), builds], indent=1).splitlines()

    def check_nothing_is_left(self):
        deadline = time.monotonic() + 60
        while (left := processes_in(self.desk.folder)) and time.monotonic() < deadline:
            time.sleep(0.1)
        # uv keeps its lock files for good, interrupted or not.
        left += [path.name for path in self.scratch.iterdir() if not path.match("uv-*.lock")]
        self.wrong += [f"left behind: {left}"] * bool(left)

    def check_recovery(self, expected):
        saved = stored_runs(self.desk)
        self.finish(self.start(), 0)
        self.check_nothing_is_left()
        self.compare(expected, saved)

    def compare(self, expected, saved=()):
        runs = stored_runs(self.desk)
        self.wrong += [f"lost: {run}" for run in saved if run not in runs]
        truth = {(reproducer, version): outcome for _, reproducer, version, outcome in expected.runs}
        for _, reproducer, version, outcome in runs:
            allowed = {truth[reproducer, version]} if (reproducer, version) in truth else set(truth.values())
            self.wrong += [f"false run: {outcome} on {version}"] * (outcome not in {*allowed, "infra"})
        for bug in self.desk.json("list"):
            told = {each["value"] for each in bug["transitions"] if each["kind"] != "change"}
            self.wrong += [f"false verdict: {each}" for each in told - PROVISIONAL - {bug["status"]}]
        if (state := self.state()) != expected.end:
            self.wrong.append("\n".join(list(difflib.unified_diff(expected.end, state, lineterm="", n=1))[:60]))


def _essence(value):
    if isinstance(value, dict):
        return {key: _essence(each) for key, each in value.items() if key not in INCIDENTAL}
    return list(map(_essence, value)) if isinstance(value, list) else value


@contextmanager
def new_trial(root):
    folder = Path(tempfile.mkdtemp(dir=root))
    try:
        yield Trial(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@cache
def undisturbed(root, job):
    with new_trial(root) as trial:
        trial.prepare(job)
        started = time.monotonic()
        trial.desk.run(*trial.command)
        trial.seconds, trial.runs, trial.end = time.monotonic() - started, stored_runs(trial.desk), trial.state()
        return trial


def interrupt(job, root, trial, number, share):
    expected, (name, signals) = undisturbed(root, job), list(BLOWS.items())[number % len(BLOWS)]
    trial.prepare(job)
    process = trial.start()
    time.sleep(share * expected.seconds)
    if process.poll() is not None:
        return None
    for each in signals:
        with suppress(ProcessLookupError):
            # A terminal signals the whole group. The out-of-memory killer takes one process.
            (os.kill if each == signal.SIGKILL else os.killpg)(process.pid, each)
        time.sleep(random.uniform(0.001, 0.1))
    said = trial.finish(process, 0, 130, -signals[0])
    if signals[0] != signal.SIGKILL:
        trial.check_nothing_is_left()
    trial.check_recovery(expected)
    return f"{name} at {share:.0%}, after: {_last_line(said)}"


def strike_in_a_write(root, trial, number, share):
    blow, change = (signal.SIGKILL, signal.SIGINT)[number % 2], 1 + int(share * CHANGES)
    trial.prepare("start")
    process = trial.start(program=struck_command(blow, change))
    trial.finish(process, 0, -blow)
    trial.check_recovery(undisturbed(root, "start"))
    return f"{blow.name} after change {change}" if process.returncode else None


def fill(place, root, trial, number, share):
    job = "install" if place == "cache" else ("add", "rerun")[number // 2 % 2]
    expected, (least, most) = undisturbed(root, job), ROOM[place]
    kilobytes = round(least + (most - least) * share)
    with small_disk(trial.desk.folder / place) as disk:
        trial.prepare(job)
        if number % 2 or place == "cache":
            how = f"with {kilobytes} kB"
            disk.leave(kilobytes)
            process = trial.start()
        else:
            how = f"filled at {share:.0%}"
            process = trial.start()
            time.sleep(share * expected.seconds)
            disk.leave(0)
        said = trial.finish(process, 0, 1)
        if process.returncode and not any(words in said for words in ("is full", "No space left")):
            trial.wrong.append(f"the cause is not named: {said[-600:]}")
        if "does not work" in said:
            trial.wrong.append(f"a toolkit is blamed: {_last_line(said)}")
        disk.make_room()
        if not process.returncode and trial.state() != expected.end:
            trial.wrong.append(f"it exits with 0, but has not finished: {said[-600:]}")
        trial.check_recovery(expected)
    return f"{job} {how}, status {process.returncode}: {_last_line(said)}"


def together(root, trial, number, _):
    same = number % 2 == 0
    sources = [POSTS[0]] * 4 if same else [*POSTS, "../pool.onnx", "../bilinear.onnx"]
    trial.prepare("add")
    for process in [trial.start("add", source) for source in sources]:
        trial.finish(process, 0)
    trial.check_nothing_is_left()
    if same:
        trial.compare(undisturbed(root, "add"))
        return "the same post four times"
    if (found := _verdicts(trial.desk)) != (expected := in_turn(root, *sources)):
        trial.wrong.append(f"{found}\nin place of\n{expected}")
    return "four different reports"


@cache
def in_turn(root, *sources):
    with new_trial(root) as trial:
        trial.prepare("add")
        for source in sources:
            trial.desk.run("add", source)
        return _verdicts(trial.desk)


def _verdicts(desk):
    """Whatever numbers the bugs have got."""
    return sorted(
        (bug["status"], bug["summary"], len(bug["reports"]), sorted(each["id"] for each in bug["reproducers"]))
        for bug in desk.json("list")
    )


def _last_line(said):
    return said.strip().rpartition("\n")[2][:200]


KINDS = {
    **{job: partial(interrupt, job) for job in ("start", "add", "rerun", "install")},
    "write": strike_in_a_write,
    **{place: partial(fill, place) for place in ROOM},
    "together": together,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--trials", type=int, default=6, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random.seed(options.seed)
    # A job in a shell's background ignores Ctrl-C, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tried = failed = 0
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        (root / "bilinear.onnx").write_bytes(BILINEAR)
        (root / "pool.onnx").write_bytes(POOL_3D)
        for kind in options.kinds:
            for number in range(options.trials):
                with new_trial(root) as trial:
                    # Spread evenly over the command's time, or over the disk's sizes.
                    told = KINDS[kind](root, trial, number, (number + random.random()) / options.trials)
                if told:
                    tried, failed = tried + 1, failed + bool(trial.wrong)
                    print(f"{'WRONG' if trial.wrong else 'right'}  {kind}: {told}", *trial.wrong, sep="\n", flush=True)
    print(f"{failed} of {tried} trials went wrong")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
