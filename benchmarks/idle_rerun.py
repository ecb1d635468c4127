"""The CPU time of a rerun with nothing due, as made-up bugs that share operators and errors grow in number.

python -m benchmarks.idle_rerun [BUGS...]
"""

import gc
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.crowd import fill
from tests.support.desk import Desk
from triage.cli.main import OBJECTS_BETWEEN_COLLECTIONS
from triage.domain.report import ReportState
from triage.store.tables import reports
from triage.workflows.rerun import rerun


def idle_seconds(bugs: int) -> float:
    with tempfile.TemporaryDirectory() as folder, Desk(Path(folder)).workspace() as workspace:
        fill(workspace.database, bugs)
        # Answering them first would take far longer than what is timed.
        with workspace.database.write() as connection:
            connection.execute(reports.update(), {"state": ReportState.ANSWERED})
        # The first one merges duplicates.
        rerun(workspace, [], [])
        started = time.process_time()
        rerun(workspace, [], [])
        return time.process_time() - started


if __name__ == "__main__":
    # As the command does.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    for count in map(int, sys.argv[1:] or (100, 1000, 3000)):
        seconds = idle_seconds(count)
        print(f"{count} bugs: {seconds:.2f} CPU-seconds, {1000 * seconds / count:.1f} ms a bug", flush=True)
