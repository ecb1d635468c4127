"""Checks each part of a lab by using it, and says how to mend what does not work."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from triage.domain.boards import Board, LinkKind
from triage.domain.products import PRODUCTS, product_of_chip
from triage.domain.runs import Outcome
from triage.errors import TriageError
from triage.runners.healthy import healthy_variants
from triage.runners.jobs import Job
from triage.runners.judging import in_words
from triage.runners.protocol import Runner
from triage.runners.simulator import Simulator
from triage.runners.snippets import model_job
from triage.store.boards import no_such_board
from triage.store.bugs import bug_ids
from triage.workflows.lab import Lab


@dataclass(frozen=True)
class Finding:
    part: str
    ok: bool
    # Of a fault: its cause and its remedy.
    detail: str


def examine(lab: Lab) -> list[Finding]:
    database = _finding(lab, "database", partial(_database, lab))
    findings = [database, _finding(lab, "sandbox", partial(_sandbox, lab))]
    toolkits = _finding(lab, "toolkits", partial(_shelf, lab))
    if not toolkits.ok:
        return [*findings, toolkits]
    findings += [_finding(lab, str(each.toolkit), partial(_toolkit, each)) for each in lab.simulators]
    return findings + (examine_boards(lab) if database.ok else [])


def examine_boards(lab: Lab, names: Sequence[str] = ()) -> list[Finding]:
    """All of them, or the named ones, each with every toolkit that it serves."""
    for name in set(names) - {board.name for board in lab.boards}:
        raise no_such_board(name)
    return [found for board in lab.boards if not names or board.name in names for found in _board(lab, board)]


def _finding(lab: Lab, part: str, check: Callable[[], str]) -> Finding:
    try:
        with lab.progress.task(f"Checking {part}"):
            return Finding(part, True, check())
    except TriageError as error:
        return Finding(part, False, str(error))


def _database(lab: Lab) -> str:
    try:
        with lab.database.write() as connection:
            return f"{connection.dialect.name}, {len(bug_ids(connection))} bugs"
    except TriageError as error:
        remedy = "Check TRIAGE_DATABASE_URL and its server, or for SQLite the file in TRIAGE_HOME and its disk."
        raise TriageError(f"{str(error).rstrip('.')}. {remedy}") from None


def _sandbox(lab: Lab) -> str:
    private = lab.policy.scratch / "private"
    private.touch()
    job = Job("trespass", "attempt", {"private_file": str(private)})
    with model_job(lab.reference.sandbox, job, lab.settings.run_timeout) as finished:
        allowed = ", ".join(finished.value)
    if allowed:
        remedy = "Run on Linux 5.13 or later with Landlock" if lab.policy.confine else "Remove TRIAGE_SANDBOX=off"
        raise TriageError(f"A job could {allowed}. {remedy}.")
    return "a job was refused outside files and the network"


def _shelf(lab: Lab) -> str:
    if not lab.simulators:
        raise TriageError("None is installed. Try `triage toolkit install rknn-toolkit2==2.3.2`.")
    return f"{len(lab.simulators)} installed"


def _toolkit(simulator: Simulator) -> str:
    chip = PRODUCTS[simulator.toolkit.product].default_chip
    try:
        simulator.start()
        limit = simulator.why_it_cannot_run(chip)
        tried = _try_variants(
            simulator, chip, Outcome.INCONCLUSIVE if limit else Outcome.PASS, bool(simulator.torch_version)
        )
    finally:
        simulator.retire()
    notes = [f"conversion only: {limit}" if limit else "", "" if simulator.torch_version else "no torch"]
    return "; ".join(filter(None, [tried, *notes]))


def _board(lab: Lab, board: Board) -> Iterator[Finding]:
    runners = [runner for runner in lab.board_runners if runner.name == board.name]
    if board.link is LinkKind.SSH and not shutil.which("ssh"):
        yield Finding(board.name, False, "There is no ssh on this machine. Install the OpenSSH client.")
    elif not runners:
        wanted = " or ".join(board.toolkits) or f"a release of {product_of_chip(board.chip)}"
        yield Finding(board.name, False, f"No installed toolkit serves it. `triage toolkit install` {wanted}.")
    else:
        for runner in runners:
            yield _finding(lab, f"{board.name} with {runner.toolkit}", partial(_pairing, runner, board.chip))


def _pairing(runner: Runner, chip: str) -> str:
    try:
        runner.start()
        tried = _try_variants(runner, chip, Outcome.PASS, with_torch=False)
        runner.start()
        (environment,) = runner.environments(set())
    finally:
        runner.retire()
    return f"{tried}; driver {environment.driver}, API {environment.packages.get('npu-api', 'unknown')}"


def _try_variants(runner: Runner, chip: str, wanted: Outcome, with_torch: bool) -> str:
    """A wrong answer here means that this toolkit is not called as it should be, which would pass for a bug."""
    worked = []
    for name, reproducer in healthy_variants(runner.toolkit.product, with_torch).items():
        result = runner.run(reproducer, chip)
        if result.outcome is wanted:
            worked.append(name)
        # The smallest chips take quantized models only.
        elif "do_quantization" not in (result.reason or ""):
            raise TriageError(
                f"A known-good model ({name}) gives {in_words(result)}. Do not trust its failures with that option."
                " Try the vendor's own example there: if that works, report this to rknn-triage."
            )
    return f"a known-good model works ({', '.join(worked)})"
