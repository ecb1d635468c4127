"""Ctrl-C, kills and full disks at chosen moments. benchmarks/mishaps.py tries random ones."""

import signal
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

from tests.support.mishaps import struck_command
from tests.support.models import HEALTHY
from triage.store.database import Database

# Stands in for the commands, so that a signal comes at a known place.
PRELUDE = """
import signal, sys, threading, time, types
from signal import SIGHUP, SIGINT, SIGTERM, raise_signal
from triage.cli.main import main
app = sys.modules["triage.cli.app"] = types.ModuleType("app")
"""
AWKWARD_MOMENTS = {
    "a second one while it tidies up": """
def work():
    try:
        raise_signal(SIGINT)
    finally:
        raise_signal(SIGINT)""",
    "in a destructor": """
class Doomed:
    def __del__(self):
        raise_signal(SIGINT)
def work():
    Doomed()
    time.sleep(600)""",
    "in a library that makes another error of it": """
def work():
    try:
        raise_signal(SIGINT)
    except BaseException:
        raise ImportError("initialization failed")""",
    "while a thread is busy": """
def work():
    threading.Thread(target=time.sleep, args=(600,)).start()
    raise_signal(SIGINT)""",
}


def run_with(desk, work):
    run = "def run():\n try: work()\n finally: print('tidied')"
    code = f"{PRELUDE}{work}\n{run}\napp.run = run\nmain()"
    done = subprocess.run([sys.executable, "-c", code], env=desk.environment(), capture_output=True, timeout=300)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("moment", AWKWARD_MOMENTS)
def test_ctrl_c_tidies_up_and_ends_quietly_by_the_signal(desk, moment):
    assert run_with(desk, AWKWARD_MOMENTS[moment]) == (-signal.SIGINT, b"tidied\n", b"")


def test_a_hang_up_does_the_same_unless_it_is_ignored(desk):
    work = "signal.signal(SIGHUP, signal.{})\ndef work(): raise_signal(SIGHUP)"
    assert run_with(desk, work.format("SIG_DFL")) == (-signal.SIGHUP, b"tidied\n", b"")
    assert run_with(desk, work.format("SIG_IGN")) == (0, b"tidied\n", b"")


def test_an_interrupted_statement_frees_the_database_for_the_tidying_up(tmp_path, monkeypatch):
    monkeypatch.setattr("triage.store.database._BUSY_SECONDS", 0)

    def interrupt(cursor, statement, *_):
        if "sqlite_master" in statement:
            cursor.execute(statement)
            raise KeyboardInterrupt

    with closing(Database(f"sqlite:///{tmp_path / 'test.db'}")) as database:
        sa.event.listen(database.engine, "do_execute", interrupt)
        # The exception is kept, as it is while `finally` blocks run, and with it the cursor.
        with pytest.raises(KeyboardInterrupt) as _kept, database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE half (done INTEGER)")
            connection.exec_driver_sql("SELECT * FROM sqlite_master")
        with database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE half (done INTEGER)")


def test_a_first_migration_that_is_cut_short_leaves_nothing_in_the_way(desk):
    for number in (signal.SIGKILL, signal.SIGINT):
        done = subprocess.run([*struck_command(number, 20), "list"], env=desk.environment(), capture_output=True)
        assert (done.returncode, done.stderr) == (-number, b"")
    assert desk.json("list") == []


def test_a_full_home_is_named_and_costs_nothing(desk, small_disk):
    disk = small_disk(desk.folder / "home")
    add = ("add", desk.write("model.onnx", HEALTHY), "--no-run")
    # In the first migration, and then on opening a database that is whole.
    for command, kilobytes in ((add, 60), (("list",), 0)):
        disk.leave(kilobytes)
        assert f"holds the database in {disk.folder} is full" in desk.run(*command, status=1).stderr
        disk.make_room()
        assert [bug["id"] for bug in desk.json(*add)["bugs"]] == [1]


def test_a_full_scratch_disk_is_blamed_on_neither_the_model_nor_the_toolkit(desk, toolkits, small_disk):
    disk = small_disk(desk.folder / "scratch")
    desk.borrow(toolkits, "2.3.2").variables["TMPDIR"] = str(disk.folder)
    disk.leave(100)
    said = desk.run("add", "-", stdin="On rknn-toolkit2 2.3.2, `nn.Conv2d(3, 4, 1)` is wrong.", status=1).stderr
    assert f"holds {disk.folder} is full" in said
    assert "does not work" not in said
    disk.make_room()
    desk.run("rerun")
    assert [bug["status"] for bug in desk.json("list")] == ["not-reproduced"]
    assert not list(disk.folder.iterdir())
