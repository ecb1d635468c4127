"""Times the worker's rerun on a new release against `triage rerun`, each as a whole process.

    python -m benchmarks.worker_speed [--cases 200] [--fixed 2] [--repeats 3]

rknn-toolkit2 2.3.0 and 2.3.2 must be installed. The corpus has been run on 2.3.0, and then 2.3.2 appears.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.desk import Desk
from tests.support.ordeal import TRUTH, runs_by_reproducer, write_corpus
from triage.locations import Locations
from triage.store.database import Database

WAYS = {"triage rerun": ["rerun"], "triage worker --once": ["worker", "--once"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--fixed", type=int, default=2, help="how many of them 2.3.2 fixes")
    parser.add_argument("--repeats", type=int, default=3)
    options, cache = parser.parse_args(), Locations.from_environment().cache
    times: dict[str, list[float]] = {way: [] for way in WAYS}
    with tempfile.TemporaryDirectory() as name:
        desk = Desk(Path(name), {"TRIAGE_OFFLINE": "1"}).borrow(cache, "2.3.0")
        write_corpus(desk, options.cases - options.fixed, options.fixed)
        desk.run("worker", "--once")
        desk.borrow(cache, "2.3.2")
        for repeat in range(options.repeats):
            for number, (way, arguments) in enumerate(WAYS.items()):
                home = shutil.copytree(desk.folder / "home", desk.folder / f"home-{repeat}-{number}")
                started = time.monotonic()
                desk.run(*arguments, TRIAGE_HOME=str(home))
                times[way].append(time.monotonic() - started)
                with closing(Database(f"sqlite:///{home}/triage.db")) as database:
                    if any(counts != TRUTH[op][0] for op, counts in runs_by_reproducer(database).values()):
                        sys.exit(f"{way} did not make exactly the runs that were missing.")
    medians = [statistics.median(each) for each in times.values()]
    for (way, each), median in zip(times.items(), medians, strict=True):
        print(f"{way:22} {median:6.1f} s  (median of {[round(seconds, 1) for seconds in each]})")
    print(f"The worker takes {medians[1] / medians[0]:.2f} times as long, on {options.cases} cases.")


if __name__ == "__main__":
    main()
