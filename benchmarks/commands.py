"""Runs `triage` as a user would, and measures it."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# The peak of the command's own process: a toolkit's half gigabyte would hide it.
_WITH_PEAK = """
import atexit, runpy, sys
from pathlib import Path
peak = Path(sys.argv.pop(1))
atexit.register(lambda: peak.write_text(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
runpy.run_module("triage", run_name="__main__")
"""


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    megabytes: float
    # Each line of its progress, with the second at which it came.
    progress: list[tuple[float, str]]


def triage(home: Path, *arguments: object) -> Measured:
    environment = {**os.environ, "TRIAGE_HOME": str(home), "TRIAGE_DATABASE_URL": ""}
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, "-c", _WITH_PEAK, peak.name, *map(str, arguments)]
        started = time.monotonic()
        with subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.PIPE, text=True) as process:
            progress = [(time.monotonic() - started, line) for line in process.stderr or ()]
        seconds = time.monotonic() - started
        if process.returncode:
            sys.exit("".join(line for _, line in progress))
        output.seek(0)
        return Measured(output.read(), seconds, int(peak.read()) / 1024, progress)
