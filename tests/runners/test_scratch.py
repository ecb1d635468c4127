"""Scratch folders: on a disk that fills up, and after jobs and processes that do not tidy up."""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from triage.domain.snippets import MODEL_NAME, Snippet
from triage.errors import DiskFull, ModelError, RunnerError
from triage.formats.onnx import build_onnx
from triage.messages import Message
from triage.sandbox import sandbox as sandbox_module
from triage.sandbox.disk import DiskWatch
from triage.sandbox.sandbox import Policy, Sandbox
from triage.scratch import scratch_folder

FILL = "with open('large', 'wb') as file: file.write(bytes(16 << 20))"


def open_sandbox(folder, **options):
    return closing(Sandbox(Path(sys.executable), ("onnx_snippet",), Policy(folder, 512 << 20), **options))


def run(sandbox, *statements):
    snippet = Snippet.of("onnx", "import onnx, os", *statements, f"{MODEL_NAME} = onnx.ModelProto()")
    return build_onnx(sandbox, snippet, [], 60)


def test_no_job_on_a_full_disk_is_believed_and_room_mends_it(tmp_path, small_disk):
    disk = small_disk(tmp_path / "disk")
    with open_sandbox(disk.folder) as sandbox:
        disk.leave(0)
        with pytest.raises(DiskFull):
            run(sandbox)
        disk.leave(4000)
        # A statement that fails is passed over, so this job gives a model, though not the poster's.
        with pytest.raises(DiskFull):
            run(sandbox, FILL, "os.truncate(os.open('large', os.O_WRONLY), 3500 << 10)")
        run(sandbox)


@pytest.mark.parametrize("unwritable", ["results.finish", "sys.stdout.flush"])
def test_a_quota_counts_as_a_full_disk(tmp_path, unwritable):
    """A quota does not show in the disk's free space, and this job has left no word of it."""
    refuse = "def refuse(*_): raise OSError(errno.EDQUOT, '')"
    with open_sandbox(tmp_path) as sandbox, pytest.raises(DiskFull):
        run(sandbox, "import errno, sys\nfrom guest import results", refuse, f"{unwritable} = refuse", "del onnx")


def test_a_post_that_quotes_a_full_disk_is_not_one(tmp_path):
    with open_sandbox(tmp_path) as sandbox, pytest.raises(ModelError, match="SyntaxError"):
        run(sandbox, "OSError: [Errno 28] No space left on device", "del onnx")


def test_a_job_is_void_if_another_saw_the_disk_full_meanwhile(tmp_path):
    watch = DiskWatch(tmp_path)
    with pytest.raises(DiskFull), watch.watching():
        watch.found_full()
    with watch.watching():
        pass


def test_a_full_disk_is_not_given_the_remedy_for_a_broken_environment(tmp_path):
    full, remedy = DiskWatch(tmp_path).found_full(), Message("run.broken", toolkit="a", why="b")
    assert full.explained(remedy) is full
    assert RunnerError("run.drifted").explained(remedy).message == remedy


def test_a_parent_whose_test_was_interrupted_serves_nobody(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    with open_sandbox(tmp_path, self_test=interrupt) as sandbox:
        with pytest.raises(KeyboardInterrupt):
            sandbox.start()
        assert sandbox.parent_id is None


def test_closing_ends_a_parent_that_is_just_being_started(tmp_path, monkeypatch):
    real = sandbox_module.WarmParent
    with open_sandbox(tmp_path) as sandbox:
        monkeypatch.setattr(sandbox_module, "WarmParent", lambda *arguments: sandbox.close() or real(*arguments))
        with pytest.raises(RunnerError, match="was stopped"):
            sandbox.start()
        assert sandbox.parent_id is None


def test_folders_that_are_unreadable_or_very_deep_go_with_their_job(tmp_path):
    hidden = "os.mkdir('hidden', 0o300); open('hidden/file', 'w')"
    deep = "top = os.getcwd()\nfor _ in range(1500): os.mkdir('d'); os.chdir('d')\nos.chdir(top)"
    with open_sandbox(tmp_path) as sandbox:
        execution, _ = run(sandbox, hidden, deep)
        # A statement that fails is passed over, and would leave nothing to remove.
        assert execution.skipped == set()
        assert os.listdir(tmp_path) == [sandbox.parent_id]


def test_the_next_command_clears_a_killed_ones_folder_but_not_a_living_ones(tmp_path, desk, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    killed = "import os\nfrom triage.scratch import *\nwith scratch_folder(): os.kill(os.getpid(), 9)"
    with scratch_folder() as living:
        subprocess.run([sys.executable, "-c", killed], env=desk.environment(TMPDIR=str(tmp_path)))
        assert len(list(tmp_path.iterdir())) == 2
        with scratch_folder() as next_one:
            assert set(tmp_path.iterdir()) == {living, next_one}
    assert not list(tmp_path.iterdir())
