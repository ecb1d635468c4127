"""Times every page and search of `triage serve` on a large database, and counts the queries of each.

    python -m benchmarks.page_speed [--bugs 10000] [--requests 40] [--keep FOLDER] [--postgres URL|none]

There are five reports to a bug. It starts a PostgreSQL server of its own, and fails if any page misses its target or
makes more queries than it does with a hundredth of the bugs. Times are of whole HTTP requests, one at a time, each for
another bug, page or search. The server's own CPU time, which is without PostgreSQL's, shows what a busy machine adds.
"""

import argparse
import random
import re
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import httpx
import sqlalchemy as sa

from benchmarks import crowd
from tests.support import postgres
from tests.support.desk import Desk
from tests.support.status_page import served_by_command, serving
from triage.domain.places import Place
from triage.store import tables
from triage.store.database import Database
from triage.workflows.service.requests import request_rerun

TARGET_MS = 200
# For the pages whose names start so, which staff use all day.
_DAILY, DAILY_TARGET_MS = ("inbox", "report", "matrix", "bug", "search"), 100
# A download of up to a row for every bug. It is timed, and not held to the target.
_UNPAGED = "release CSV, any two"
# Requests to each page whose queries are counted.
_COUNTED = 15
PLACES = [[Place(e.product, e.version, e.runner, e.chip, e.driver or "") for e in track] for track in crowd.TRACKS]
# An address, and for a POST the pasted text.
Call = tuple[str, str | None]


class Timing(NamedTuple):
    p50: float
    p95: float
    cpu_p95: float


def pages(bugs: int) -> dict[str, Callable[[random.Random], Call]]:
    def get(path: str, **query: object) -> Call:
        return f"{path}?{urlencode(query)}", None

    def bug(chance: random.Random) -> int:
        return chance.randint(1, bugs)

    def step(chance: random.Random) -> dict[str, Place]:
        at = chance.randrange(1, len(PLACES[0]))
        return {"before": PLACES[0][at - 1], "after": PLACES[0][at]}

    def any_two(chance: random.Random) -> dict[str, Place]:
        return dict(zip(("before", "after"), chance.sample([p for track in PLACES for p in track], 2), strict=True))

    def filters(chance: random.Random) -> dict[str, str]:
        every = {"status": "fixed", "operator": chance.choice(crowd.OPERATORS), "chip": "rk3588", "version": "2.1.0"}
        return dict(chance.sample([*every.items(), ("needs", "answer")], chance.randint(1, 5)))

    chatter = "".join(f"D RKNN: [12:00:{line % 60:02}.000] {line} ConvRelu INT8 NPU\n" for line in range(5000))
    return {
        "home": lambda chance: get("/"),
        "inbox": lambda chance: get("/inbox", page=chance.randint(1, max(1, bugs // 100))),
        "inbox, filtered": lambda chance: get("/inbox", kind="accuracy", owner=chance.choice(crowd.STAFF)),
        "report": lambda chance: get(f"/reports/{chance.randint(1, 5 * bugs if bugs >= 1000 else bugs)}"),
        "score": lambda chance: get("/score"),
        "metrics": lambda chance: get("/metrics"),
        "matrix": lambda chance: get("/bugs", page=chance.randint(1, max(1, bugs // 50))),
        "matrix, filtered": lambda chance: get("/bugs", **filters(chance)),
        "matrix, needs a person": lambda chance: get("/bugs", needs=chance.choice(("answer", "claim", "draft"))),
        "bug": lambda chance: get(f"/bugs/{bug(chance)}"),
        "a bug's runs": lambda chance: get(f"/bugs/{bug(chance)}/runs"),
        "log": lambda chance: get(f"/runs/{bug(chance)}/log"),
        "reproducer": lambda chance: get(f"/bugs/{bug(chance)}/reproducer.zip"),
        "release, one step": lambda chance: get("/release", **step(chance)),
        "release, any two": lambda chance: get("/release", **any_two(chance)),
        "release CSV, one step": lambda chance: get("/release.csv", **step(chance)),
        _UNPAGED: lambda chance: get("/release.csv", **any_two(chance)),
        "runners": lambda chance: get("/runners"),
        "add": lambda chance: get("/add"),
        "request": lambda chance: get("/requests/1"),
        "search, operator": lambda chance: get("/search", q=chance.choice(crowd.OPERATORS)),
        "search, English": lambda chance: get("/search", q=crowd.prose(chance, "en", chance.randint(1, 10))),
        "search, Chinese": lambda chance: get("/search", q=crowd.prose(chance, "zh", chance.randint(1, 6))),
        "search, post": lambda chance: ("/search", crowd.prose(chance, chance.choice(("en", "zh")), 200)),
        "search, error": lambda chance: ("/search", crowd.log_of(bug(chance))),
        "search, 5,000-line log": lambda chance: ("/search", chatter + crowd.log_of(bug(chance))),
        "/api/bugs": lambda chance: get("/api/bugs", page=chance.randint(1, max(1, bugs // 50))),
        "/api/bugs/N": lambda chance: get(f"/api/bugs/{bug(chance)}"),
    }


def ask(client: httpx.Client, call: Call) -> None:
    address, pasted = call
    (client.get(address) if pasted is None else client.post(address, data={"q": pasted})).raise_for_status()


def most_queries(database: Database, bugs: int, requests: int, only: str = "") -> dict[str, int]:
    made: list[None] = []
    sa.event.listen(database.engine, "before_cursor_execute", lambda *_: made.append(None))
    most = {}
    with serving(database) as client:
        for name, call in pages(bugs).items():
            for seed in range(requests if re.search(only, name) else 0):
                made.clear()
                ask(client, call(random.Random(seed)))
                most[name] = max(most.get(name, 0), len(made))
    return most


def percentiles(url: str, home: Path, bugs: int, requests: int, only: str) -> dict[str, Timing]:
    found = {}
    with served_by_command(Desk(home, {"TRIAGE_DATABASE_URL": url})) as client:
        # Linux numbers a process's CPU clock so.
        servers_clock = (~client.server_pid << 3) | 2
        for name, call in pages(bugs).items():
            if not re.search(only, name):
                continue
            ask(client, call(random.Random(-1)))
            wall, cpu = [], []
            for seed in range(requests):
                chosen = call(random.Random(seed))
                started, used = time.perf_counter(), time.clock_gettime(servers_clock)
                ask(client, chosen)
                wall.append(1000 * (time.perf_counter() - started))
                cpu.append(1000 * (time.clock_gettime(servers_clock) - used))
            found[name] = Timing(statistics.median(wall), _p95(wall), _p95(cpu))
    return found


def _p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def filled(path: Path, bugs: int) -> Database:
    is_new = not path.exists()
    database = Database(f"sqlite:///{path}")
    if is_new:
        crowd.fill(database, bugs)
        request_rerun(database, "benchmark", 1)
    return database


def size_of(database: Database, table: sa.Table) -> int:
    with database.read() as connection:
        return connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()


@contextmanager
def postgres_database(url: str | None) -> Iterator[str | None]:
    if url:
        yield None if url == "none" else url
        return
    with postgres.running_server(postgres.find_programs() or sys.exit("PostgreSQL is not installed.")) as server:
        yield server.new_database()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bugs", type=int, default=10_000)
    parser.add_argument("--requests", type=int, default=40, help="for each page")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the filled database for another time")
    parser.add_argument("--only", default="", help="time only the pages whose names match this pattern")
    parser.add_argument(
        "--postgres", metavar="URL", help="an empty database, or one that an earlier run has filled, or none"
    )
    options = parser.parse_args()
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory() as name, postgres_database(options.postgres) as twin_url:
        home, few = Path(name), max(100, options.bugs // 100)
        kept = (options.keep or home).resolve()
        urls = {"SQLite": f"sqlite:///{kept / f'{options.bugs}.db'}"} | ({"PostgreSQL": twin_url} if twin_url else {})
        with closing(filled(kept / f"{few}.db", few)) as small:
            with_few = most_queries(small, few, _COUNTED, options.only)
        with closing(filled(kept / f"{options.bugs}.db", options.bugs)) as large:
            print(", ".join(f"{size_of(large, t):,} {t.name}" for t in (tables.bugs, tables.reports, tables.runs)))
            with_many = most_queries(large, options.bugs, _COUNTED, options.only)
            if twin_url:
                with closing(Database(twin_url)) as twin:
                    if not size_of(twin, tables.bugs):
                        crowd.copy(large, twin)
        timed = [percentiles(url, home, options.bugs, options.requests, options.only) for url in urls.values()]
    headings = [f"{name} p50 / p95 / CPU p95, ms" for name in urls]
    print(f"\n| Page | {' | '.join(headings)} | Queries, {few:,} / {options.bugs:,} bugs |")
    print("|---" * (len(urls) + 2) + "|")
    for page in timed[0]:
        times = " | ".join(" / ".join(f"{ms:.0f}" for ms in each[page]) for each in timed)
        print(f"| {page} | {times} | {with_few[page]} / {with_many[page]} |")
    targets = {page: DAILY_TARGET_MS if page.startswith(_DAILY) else TARGET_MS for page in timed[0] if page != _UNPAGED}
    slow = [page for page, target in targets.items() if max(each[page].p95 for each in timed) >= target]
    growing = [page for page in timed[0] if with_many[page] > with_few[page]]
    if slow or growing:
        sys.exit(f"Too slow: {', '.join(slow) or 'none'}. More queries: {', '.join(growing) or 'none'}.")


if __name__ == "__main__":
    main()
