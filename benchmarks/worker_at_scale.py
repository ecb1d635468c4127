"""Times a worker's idle pass, and `triage diff`'s comparison, on made-up bugs in 20 environments.

    python -m benchmarks.worker_at_scale [--bugs 10000] [--from FILE]

It runs on SQLite and then on PostgreSQL. FILE is a SQLite database that benchmarks/crowd.py has filled.
"""

import argparse
import itertools
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.crowd import fill
from tests.support.desk import Desk
from tests.support.postgres import find_programs, running_server
from triage.domain.places import Place
from triage.progress import Progress
from triage.store import tables
from triage.store.backups import restore_from
from triage.store.database import Database
from triage.store.derived.differences import known_places
from triage.store.service import checkpoints
from triage.store.service.jobs import drop_jobs, open_jobs
from triage.worker.queues import RerunQueue, survey
from triage.worker.rerun_planner import RerunPlanner
from triage.workflows.bugs.diff import compare
from triage.workflows.bugs.diff_text import as_csv

REPEATS = 5


def seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def time_idle_pass(database: Database, desk: Desk, places: list[Place]) -> None:
    queues = [
        RerunQueue("simulators/all", {place: "" for place in places if not place.driver}),
        RerunQueue("board/one/all", {place: "" for place in places if place.driver}, "one"),
    ]

    def mark_as_done(queues: list[RerunQueue]) -> None:
        with database.write() as connection:
            stamps = checkpoints.stamps(connection)
            for queue in queues:
                done = {bug_id: checkpoints.Checkpoint(queue.fingerprint, stamp) for bug_id, stamp in stamps.items()}
                checkpoints.save_checkpoints(connection, queue.name, done)

    mark_as_done(queues)
    took = seconds(lambda: RerunPlanner(database, 100).plan(queues))
    with database.write() as connection:
        run = connection.execute(tables.runs.select().limit(1)).one()._asdict()
        connection.execute(tables.runs.insert(), {key: value for key, value in run.items() if key != "id"})
    RerunPlanner(database, 100).plan(queues)
    with database.write() as connection:
        if [len(job.arguments.bugs) for job in open_jobs(connection)] != [1, 1]:
            sys.exit("The passes did not find exactly the one bug that has a new run.")
        drop_jobs(connection, [queue.name for queue in queues])
        own = survey(connection, [], [], boards_only=False, offline=True).rerun_queues
    print(f"  idle pass over {len(places)} environments   {took:.2f} s")
    mark_as_done(list(own))
    one_pass = partial(desk.run, "worker", "--once")
    print(f"  the first `triage worker --once`, which indexes the answered threads   {seconds(one_pass, 1):.0f} s")
    print(f"  all of a later one   {seconds(one_pass, 3):.2f} s")


def time_comparisons(database: Database, places: list[Place]) -> None:
    def compared(before: Place, after: Place) -> float:
        with database.read() as connection:
            return seconds(lambda: compare(connection, before, after), 3)

    releases = [Place(place.product, place.version) for place in places if not place.driver]
    neighbours = [pair for each in (places, releases) for pair in itertools.pairwise(each) if pair[0].precedes(pair[1])]
    others = [(place, places[-1]) for place in places[:-1]]
    for name, pairs in (("neighbours", neighbours), ("the newest with others", others)):
        times = {pair: compared(*pair) for pair in pairs}
        with database.read() as connection:
            slowest = compare(connection, *max(times, key=times.__getitem__))
        print(
            f"  comparing {name} ({len(pairs)} pairs): median {statistics.median(times.values()) * 1000:.0f} ms,"
            f" slowest {max(times.values()) * 1000:.0f} ms with {len(slowest.rows)} rows,"
            f" and {seconds(partial(as_csv, slowest)) * 1000:.0f} ms more as CSV"
        )


def measure(url: str, folder: Path) -> None:
    with closing(Database(url)) as database:
        with database.write() as connection:
            print(connection.dialect.name)
            places = known_places(connection)
        if database.engine.dialect.name == "postgresql":
            # What autovacuum does within a minute or so.
            with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")
        time_comparisons(database, places)
        time_idle_pass(database, Desk(folder, {"TRIAGE_DATABASE_URL": url, "TRIAGE_OFFLINE": "1"}), places)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bugs", type=int, default=10_000)
    parser.add_argument("--from", dest="filled", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, running_server(find_programs()) as server:
        file = Path(name, "triage.db")
        if options.filled:
            shutil.copy(options.filled, file)
        else:
            with closing(Database(f"sqlite:///{file}")) as database:
                fill(database, options.bugs)
        measure(f"sqlite:///{file}", Path(name))
        url = server.new_database()
        print(f"moving it to PostgreSQL takes {seconds(lambda: restore_from(file, url, False, Progress()), 1):.0f} s")
        measure(url, Path(name))


if __name__ == "__main__":
    main()
