"""Reduces failing reproducers, with a real toolkit as the judge of every candidate."""

from collections.abc import Sequence
from dataclasses import dataclass

from triage.domain.bug import Bug, Member, Role
from triage.domain.cells import CONFIRMATION, Cell
from triage.domain.filing import Entry
from triage.domain.graphs import describe_ops, ops_of, parse_model
from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.runs import Outcome, Route
from triage.domain.signature import Signature
from triage.errors import ModelError, RunnerError, TriageError
from triage.reduce.case import Case
from triage.reduce.problem import Failing, Problem
from triage.reduce.reducer import reduce
from triage.runners.protocol import Result, Runner
from triage.store.bugs import load_bugs
from triage.store.filings import record_minimized, suggest_title
from triage.store.reproducers import load_reproducer
from triage.workflows.lab import Lab

# A mismatch must stay this many tolerances wrong, or as wrong as the original if that is less.
_CLEAR_MARGIN = 2.0
_MAX_OPS_IN_TITLE = 3


class NotFailing(TriageError):
    """The model to reduce does not fail, or not every time."""


@dataclass(frozen=True)
class Reduction:
    reproducer: Reproducer
    result: Result
    checks: int
    finished: bool


def minimize(lab: Lab, original: Reproducer, runner: Runner, chip: str) -> Reduction:
    runner.start()
    first = _steady_failure(original, runner, chip)
    assert first.signature
    signature, margin = first.signature, min(_CLEAR_MARGIN, _wrongness(first))

    def check(case: Case) -> Failing | None:
        try:
            evaluation = lab.reference.evaluate(case.model, case.feeds, with_inner=True)
        except ModelError:
            return None
        files, inputs = {ONNX_FILE: evaluation.model}, tuple(case.inputs.values())
        ops = tuple(node.op_type for node in case.nodes if node.op_type != "Constant")
        candidate = Reproducer(Route.ONNX, files, inputs, case.options, evaluation.outputs, evaluation.rounding, ops)
        result = _run(candidate, runner, chip)
        same = result.outcome is first.outcome and result.signature and signature.agrees_with(result.signature)
        return Failing(candidate, evaluation.inner) if same and _wrongness(result) >= margin else None

    case = Case.of(original)
    values = lab.reference.evaluate(original.files[ONNX_FILE], case.feeds, with_inner=True).inner
    problem = Problem(case, Failing(original, values), check, lab.settings.jobs, lab.settings.minimize_timeout)
    with lab.progress.task(f"Minimizing {len(original.ops)} nodes on {runner.toolkit}"):
        finished = reduce(problem)
    return Reduction(problem.failing.reproducer, first, problem.checks, finished)


def minimize_pending(lab: Lab, bug_ids: Sequence[int], runners: Sequence[Runner], tried: set[str]) -> bool:
    """Reduces each original that fails and is neither reduced nor in `tried`. Says whether there was one."""
    with lab.database.read() as connection:
        bugs = load_bugs(connection, bug_ids)
    reduced = False
    for bug in bugs:
        for member in bug.originals:
            if member.reproducer_id not in tried and (place := _where_to_reduce(bug, member, runners)):
                tried.add(member.reproducer_id)
                try:
                    _minimize_member(lab, bug, member, *place)
                    reduced = True
                except (NotFailing, ModelError, RunnerError) as error:
                    lab.progress.note(f"Bug {bug.id} is not minimized: {error}")
    return reduced


def title_of(reproducer: Reproducer, signature: Signature | None) -> str | None:
    """Such as "Resize (linear): wrong values". None while there are too many operators to name."""
    model = parse_model(reproducer.files[ONNX_FILE])
    if not signature or len(set(ops_of(model))) > _MAX_OPS_IN_TITLE:
        return None
    return "".join(filter(str.isprintable, f"{describe_ops(model)}: {signature.symptom}"))[:200]


def _where_to_reduce(bug: Bug, member: Member, runners: Sequence[Runner]) -> tuple[Runner, Cell] | None:
    if member.minimized_id or member.route is not Route.ONNX or member.history.is_flaky or bug.not_a_bug:
        return None
    failing = [cell for cell in member.history.cells if cell.outcome.fails and cell.outcome is not Outcome.TIMEOUT]
    failing = [cell for cell in failing if bug.is_shown_by(member, cell.environment.track)]
    signatures = [signature for reported in bug.reported for signature in reported.signatures]

    def nearness(cell: Cell) -> tuple[bool, bool, bool]:
        here = cell.environment
        on_track = any(reported.track == here.track for reported in bug.reported)
        return (cell.fails_like(signatures), on_track, any(each.version == here.version for each in bug.reported))

    for cell in sorted(failing, key=nearness)[::-1]:
        for runner in runners:
            if cell.environment in runner.environments({cell.environment.chip}):
                return runner, cell
    return None


def _minimize_member(lab: Lab, bug: Bug, member: Member, runner: Runner, cell: Cell) -> None:
    with lab.database.read() as connection:
        original = load_reproducer(connection, member.reproducer_id)
    reduction = minimize(lab, original, runner, cell.environment.chip)
    cut_short = () if reduction.finished else ("minimizing ran out of time, so a smaller model may fail too",)
    entry = Entry(
        reduction.reproducer, Role.MINIMIZED, member.label, (*member.assumptions, *cut_short), stand_in=member.stand_in
    )
    with lab.database.write() as connection:
        record_minimized(connection, bug.id, member.reproducer_id, entry)
        on_own_product = any(reported.product == runner.toolkit.product for reported in bug.reported)
        if on_own_product and (title := title_of(reduction.reproducer, reduction.result.signature)):
            suggest_title(connection, bug.id, title)


def _steady_failure(original: Reproducer, runner: Runner, chip: str) -> Result:
    first = _run(original, runner, chip)
    if not first.outcome.fails:
        why = f" ({first.reason})" if first.reason else ""
        raise NotFailing(f"it does not fail on {runner.toolkit}: the outcome is {first.outcome}{why}")
    # Crashes are the failures that come and go.
    repeats = CONFIRMATION.runs - 1 if first.outcome is Outcome.CRASH else 0
    if any(_run(original, runner, chip).outcome is not first.outcome for _ in range(repeats)):
        raise NotFailing(f"it fails in some runs only on {runner.toolkit}")
    return first


def _run(reproducer: Reproducer, runner: Runner, chip: str) -> Result:
    result = runner.run(reproducer, chip)
    if result.outcome is Outcome.INFRA:
        raise RunnerError(result.reason or "the runner failed")
    return result


def _wrongness(result: Result) -> float:
    return max((distance.in_tolerances for distance in result.distances), default=0.0)
