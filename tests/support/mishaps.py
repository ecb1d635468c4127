"""Small disks that fill up, and what a command leaves behind when it is cut short."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

_STRUCK = """
import itertools, signal, sqlalchemy as sa
from triage.cli.main import main
changes = itertools.count(1)
@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def strike(connection, cursor, statement, *_):
    if statement.split()[0] in ("CREATE", "ALTER", "INSERT", "UPDATE", "DELETE") and next(changes) == {change}:
        signal.raise_signal({number})
main()"""


def struck_command(number, change):
    """`triage`, but it gets that signal right after its statement that makes the database's nth change."""
    return [sys.executable, "-c", _STRUCK.format(number=int(number), change=change)]


class CannotMount(Exception):
    pass


class SmallDisk:
    def __init__(self, folder):
        self.folder = folder

    def leave(self, kilobytes):
        """Resizes it, so that this much is free."""
        for tries_left in reversed(range(20)):
            status = os.statvfs(self.folder)
            used = (status.f_blocks - status.f_bfree) * status.f_frsize >> 10
            try:
                # A size of 0 would mean no limit.
                return _mount("-o", f"remount,size={max(4, used + kilobytes)}k", self.folder)
            except CannotMount:
                # A running command may have written more since.
                if not tries_left:
                    raise
        return None

    def make_room(self):
        self.leave(8 << 20)


@contextmanager
def small_disk(folder):
    """A tmpfs, which only root may mount."""
    folder.mkdir(parents=True, exist_ok=True)
    _mount("-t", "tmpfs", "-o", "size=8g", "tmpfs", folder)
    try:
        yield SmallDisk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def _mount(*arguments):
    try:
        subprocess.run(["mount", *arguments], check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise CannotMount(f"a tmpfs cannot be mounted here: {getattr(error, 'stderr', error)}") from None


def processes_in(folder):
    """Those that work in it, as warm parents and their jobs do in a command's scratch folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(process / "cwd").startswith(f"{folder}/"):
                found.append(int(process.name))
    return found


def stored_runs(desk):
    """Each as (id, reproducer, version, outcome). There are none until the first migration is committed."""
    file = desk.folder / "home" / "triage.db"
    if not file.exists():
        return []
    with closing(sqlite3.connect(file, timeout=120)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'runs'").fetchone():
            return []
        joined = "runs JOIN environments ON environments.id = environment_id"
        return connection.execute(f"SELECT runs.id, reproducer_id, version, outcome FROM {joined}").fetchall()
