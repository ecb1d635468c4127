"""A real PostgreSQL server, started for the tests."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg


def find_programs():
    initdb = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or shutil.which("initdb")
    return Path(initdb).parent if initdb else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._port = programs, folder, free_port()

    def control(self, program, *arguments):
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        # Not in UTC, so that a time which has lost its zone shows.
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder} -c fsync=off -c timezone=Asia/Shanghai"
        self.control("pg_ctl", "-w", "-l", self._folder / "log", "-o", options, "start")

    @contextmanager
    def crashed(self):
        self.control("pg_ctl", "-w", "-m", "immediate", "stop")
        try:
            yield
        finally:
            self.start()

    def crash_and_restart(self):
        with self.crashed():
            pass

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        address = f"postgresql://triage@127.0.0.1:{self._port}"
        with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{address}/{name}"


def _memory_folder():
    """Each database is hundreds of files, and on a slow disk deleting them takes longer than the tests."""
    return "/dev/shm" if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 8 << 30 else None


@contextmanager
def running_server(programs):
    with tempfile.TemporaryDirectory(dir=_memory_folder()) as name:
        if os.geteuid() == 0:
            shutil.chown(name, "nobody")
        server = Server(programs, Path(name))
        server.control("initdb", "-U", "triage", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.control("pg_ctl", "-w", "-m", "immediate", "stop")
