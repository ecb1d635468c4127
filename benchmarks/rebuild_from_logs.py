"""How often a log alone leads to a model that fails in the same way.

python -m benchmarks.rebuild_from_logs [GRAPHS] [FIRST_SEED]

Random graphs are run on the installed toolkits in turn. The log of each error or crash is then read as a
post with no model, in a home of its own.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.random_graphs import random_graph
from triage.domain.bug import fails_as_reported
from triage.domain.options import Options
from triage.domain.report import Post, Report
from triage.domain.results import Result
from triage.domain.runs import Outcome
from triage.errors import ModelError
from triage.formats.onnx import onnx_entry
from triage.runners.protocol import Runner
from triage.workflows.intake.filings import take_in
from triage.workflows.workspace import Workspace, open_workspace

_ENDINGS = {"SIGSEGV": "Segmentation fault (core dumped)", "SIGABRT": "Aborted (core dumped)"}


def failure_of(workspace: Workspace, seed: int) -> tuple[int, Runner, Result] | None:
    runner = workspace.simulators[seed % len(workspace.simulators)]
    try:
        reproducer = onnx_entry(workspace.reference, random_graph(seed), Options()).reproducer
    except ModelError:
        return None
    result = runner.run(reproducer, "rk3588", timeout=10)
    return (seed, runner, result) if result.outcome in (Outcome.ERROR, Outcome.CRASH) else None


def is_rebuilt(workspace: Workspace, runner: Runner, result: Result) -> bool:
    assert result.signature
    log = f"{result.log}\n{_ENDINGS.get(result.signature.kind or '', '')}"
    report = Report("log", "log", "It does not convert", b"", (Post(f"```\n{log}\n```"),))
    filing = take_in(workspace, report, [runner]).filings[0]
    runs = (runner.run(entry.reproducer, "rk3588") for entry in filing.entries)
    return any(fails_as_reported(run.signature, filing.reported) for run in runs)


def main(graphs: int = 1000, first_seed: int = 0) -> None:
    tried, rebuilt = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as os.environ["TRIAGE_HOME"], open_workspace() as workspace:
        with ThreadPoolExecutor(workspace.settings.jobs) as pool:
            seeds = range(first_seed, first_seed + graphs)
            failures = list(filter(None, pool.map(lambda seed: failure_of(workspace, seed), seeds)))
        for seed, runner, result in failures:
            kind = "with a fusion dump" if result.signature and result.signature.rule else "without a dump"
            started, found = time.monotonic(), is_rebuilt(workspace, runner, result)
            tried[kind] += 1
            rebuilt[kind] += found
            seconds = time.monotonic() - started
            print(
                f"{seed:5} {runner.toolkit.version} {'yes' if found else 'no ':3} {seconds:4.1f} s  {result.signature}"
            )
    for kind, count in tried.items():
        print(f"Logs {kind}: {rebuilt[kind]} of {count} rebuilt")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
