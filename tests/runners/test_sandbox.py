"""What confined code cannot do, tried on files and listeners that each test makes for itself."""

import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from triage.domain.snippets import MODEL_NAME, Snippet
from triage.errors import ConfinementError, LimitError, ModelError, RunnerError
from triage.formats.onnx import build_onnx
from triage.sandbox.jobs import BadResult, Finished, Job
from triage.sandbox.sandbox import Policy, Sandbox
from triage.sandbox.warm_parent import Exit

A_MODEL = f"import onnx\n{MODEL_NAME} = onnx.ModelProto()"


def open_sandbox(folder, **changes):
    return Sandbox(Path(sys.executable), ("onnx_snippet",), replace(Policy(folder, 512 << 20), **changes))


@pytest.fixture(scope="module")
def sandboxes(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("A_SECRET", "sesame")
        pair = [open_sandbox(tmp_path_factory.mktemp("jobs"), confine=confine) for confine in (True, False)]
        for sandbox in pair:
            sandbox.start()
    yield pair
    for sandbox in pair:
        sandbox.close()


def run_code(sandbox, code, timeout=60):
    build_onnx(sandbox, Snippet.of("onnx", f"import os, socket\n{code}\n{A_MODEL}"), [], timeout)


@pytest.fixture
def names(tmp_path):
    secret = tmp_path / "triage.db"
    secret.write_text("customers' models")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield {"secret": str(secret), "folder": str(tmp_path), "port": listener.getsockname()[1]}


@pytest.mark.parametrize(
    "code",
    [
        "open({secret!r}).read()",
        "open({secret!r}, 'a').write('x')",
        "os.listdir({folder!r})",
        "open({folder!r} + '/new', 'w')",
        "os.remove({secret!r})",
        "os.truncate({secret!r}, 0)",
        "os.chmod({secret!r}, 0o777)",
        "os.utime({secret!r})",
        "os.symlink({secret!r}, 'link')",
        "os.link({secret!r}, 'link')",
        "os.listdir('..')",
        "socket.create_connection(('127.0.0.1', {port})).close()",
        "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {port}))",
        "os.fork() or os._exit(0)",
        "os.kill(os.getppid(), 0)",
        "open(f'/proc/{{os.getppid()}}/environ').read()",
    ],
)
def test_what_works_unconfined_is_refused(sandboxes, names, code):
    confined, unconfined = sandboxes
    with pytest.raises(ModelError, match=r"PermissionError|cross-device"):
        run_code(confined, code.format(**names))
    assert Path(names["secret"]).read_text() == "customers' models"
    run_code(unconfined, code.format(**names))


def test_scratch_threads_and_imports_work_and_no_variable_comes_along(sandboxes):
    code = """
import decimal, tempfile, threading
with tempfile.NamedTemporaryFile() as file:
    thread = threading.Thread(target=file.write, args=(b"x",))
    thread.start(); thread.join()
raise ValueError(sorted(name for name in os.environ if "SECRET" in name))"""
    with pytest.raises(ModelError, match=r"ValueError: \[\]"):
        run_code(sandboxes[0], code)


def test_a_loop_is_stopped_even_if_it_ignores_signals(sandboxes):
    with pytest.raises(LimitError, match=r"time limit of 0\.5 s"):
        run_code(sandboxes[0], "import signal\nsignal.signal(15, signal.SIG_IGN)\nwhile True: pass", timeout=0.5)
    run_code(sandboxes[0], "")


def test_eating_memory_meets_the_limit(sandboxes):
    with pytest.raises(LimitError, match="memory limit of 512 MB"):
        run_code(sandboxes[0], "heap = []\nwhile True: heap.append(bytes(1 << 28))")


def test_a_segfault_ends_only_its_job(sandboxes):
    parent = sandboxes[0].parent_id
    with pytest.raises(ModelError, match="SIGSEGV"):
        run_code(sandboxes[0], "import ctypes\nctypes.string_at(0)")
    assert sandboxes[0].parent_id == parent


@pytest.mark.parametrize(
    ("forged", "code"),
    [
        ("[]", "sandbox.no-result"),
        ('{"value": 7}', "sandbox.unreadable-result"),
        ('{"value": {"a": 1}}', "sandbox.unreadable-result"),
        ("[" * 100_000, "sandbox.no-result"),
    ],
    ids=["a list", "a number", "other keys", "too deep"],
)
def test_a_forged_result_is_a_model_error(sandboxes, forged, code):
    with pytest.raises(ModelError) as raised:
        run_code(sandboxes[0], f"with open('result.json', 'w') as file: file.write({forged!r})\nos._exit(0)")
    assert raised.value.message.code == code


@pytest.mark.parametrize(
    ("refusal", "code"),
    [
        ("Refusal('unusable.input-twice', name='x', more='unread')", "unusable.input-twice"),
        ("Refusal('unusable.input-twice')", "common.verbatim"),
        ("Refusal('ask.chip')", "common.verbatim"),
        ("Refusal('unusable.no-such-entry')", "common.verbatim"),
    ],
)
def test_a_job_gives_only_messages_that_the_host_expects(sandboxes, refusal, code):
    with pytest.raises(ModelError) as raised:
        run_code(sandboxes[0], f"from guest.results import Refusal\nraise {refusal}")
    assert raised.value.message.code == code
    assert "more" not in raised.value.message.arguments


def test_links_and_pickles_left_by_a_job_are_not_read(tmp_path):
    import numpy as np

    (tmp_path / "scratch").mkdir()
    (tmp_path / "scratch" / "link").symlink_to(__file__)
    np.save(tmp_path / "scratch" / "output_0.npy", np.array([{}], dtype=object))
    finished = Finished(tmp_path, Exit(None, 0, False, 0), "parent")
    with pytest.raises(BadResult, match="symbolic links"):
        finished.read("link")
    with pytest.raises(BadResult, match="not an array of numbers"):
        finished.arrays("output", 1)


def test_a_home_that_jobs_could_read_is_refused(tmp_path):
    sandbox = open_sandbox(tmp_path, private=(Path(sys.prefix).resolve() / "lib" / "home",))
    with pytest.raises(ConfinementError, match=r"lies inside.*TRIAGE_SANDBOX=off"):
        sandbox.start()


def test_a_spare_takes_over_from_a_retired_parent_and_ends_with_the_sandbox(tmp_path):
    sandbox = open_sandbox(tmp_path)
    spare = sandbox.start()
    sandbox.start_a_spare()
    assert sandbox.has_a_spare and sandbox.start() is not spare
    sandbox.retire()
    assert sandbox.start() is spare and not sandbox.has_a_spare
    run_code(sandbox, "")
    sandbox.start_a_spare()
    newest = sandbox.start()
    sandbox.close()
    assert not spare.alive and not newest.alive


def test_a_missing_python_is_the_runners_fault(tmp_path):
    sandbox = Sandbox(tmp_path / "python", (), Policy(tmp_path, 1 << 30))
    with pytest.raises(RunnerError, match="cannot start"), sandbox.run(Job("", "", {}), 1):
        pass


def test_without_landlock_nothing_runs_until_the_user_opts_out(desk):
    """The kernel is made to deny Landlock to the command, as an old one or a container would."""
    import subprocess

    from tests.support.models import HEALTHY

    without_landlock = """
import struct
from triage.guest import confine
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (0x06, 0, 0, 0x50000 | 38), (0x06, 0, 0, 0x7FFF0000)]
confine.prctl(38, 1)
confine._restrict_system_calls([struct.pack("HBBI", *rule) for rule in rules])
from triage.cli.main import main
main()"""
    command = [sys.executable, "-c", without_landlock, "add", desk.write("model.onnx", HEALTHY)]
    refused = subprocess.run(command, env=desk.environment(), capture_output=True, text=True)
    assert refused.returncode == 1
    assert "Landlock is not in this kernel" in refused.stderr
    assert "TRIAGE_SANDBOX=off" in refused.stderr
    assert desk.json("list") == []
    allowed = subprocess.run(command, env=desk.environment(TRIAGE_SANDBOX="off"), capture_output=True, text=True)
    assert allowed.returncode == 0
    assert "Warning: TRIAGE_SANDBOX is off" in allowed.stderr
