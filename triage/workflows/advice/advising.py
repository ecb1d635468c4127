"""Keeps advice up to date: explanations of wrong values, and workarounds on every release that fails."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from triage.advise.explanations import Observed, explain, explain_printed
from triage.domain.advice import Advice, Explanation, Workaround, WorkaroundKind, place_key
from triage.domain.bug import Bug, Member
from triage.domain.cells import Cell
from triage.domain.graphs import input_names, parse_outline
from triage.domain.inputs import to_nchw
from triage.domain.losses import is_of_quantization
from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.results import Result
from triage.domain.runs import Environment, Outcome, Route
from triage.domain.tensors import Array
from triage.errors import ModelError, RunnerError
from triage.formats.registry import FORMATS
from triage.messages import Message
from triage.reading.text.printed import output_pairs
from triage.runners.protocol import Runner
from triage.store.records.advice import change_advice, save_printed, unexplained_reports
from triage.store.records.bugs import load_bugs
from triage.store.records.failures import last_failure
from triage.store.records.reports import load_report
from triage.store.records.reproducers import load_reproducer, save_reproducer
from triage.store.records.runs import append_run, load_runs, register_environment
from triage.workflows.accuracy.diagnosing import first_overflow
from triage.workflows.advice.workarounds import KINDS, Search, Subject, Trial
from triage.workflows.bugs.verdicts import refresh
from triage.workflows.minimizing.minimize import hangs_on_a_board, runner_for
from triage.workflows.parallel import in_parallel
from triage.workflows.workspace import Workspace


def explain_reports(workspace: Workspace, bug_ids: Sequence[int]) -> None:
    """From the tensors that they print, which takes no run."""
    with workspace.database.read() as connection:
        unexplained = unexplained_reports(connection, bug_ids)
    for report_id, digest in unexplained.items():
        with workspace.database.read() as connection:
            posts = load_report(connection, report_id).posts
        found: list[Explanation] = []
        for wanted, got in (pair for post in posts for pair in output_pairs(post.text)):
            has_gaps, cut_off = wanted.abridged or got.abridged, wanted.cut_off or got.cut_off
            found += explain_printed(wanted.values, got.values, has_gaps, cut_off)
        with workspace.database.write() as connection:
            save_printed(connection, report_id, digest, tuple(dict.fromkeys(found)))


def advise_pending(
    workspace: Workspace, bug_ids: Sequence[int], runners: Sequence[Runner], on_fault: Callable[[Message], None]
) -> None:
    with workspace.database.read() as connection:
        bugs = load_bugs(connection, bug_ids)
    done = set()
    for bug in bugs:
        for member in bug.originals:
            if member.reproducer_id not in done and where_to_advise(bug, member, runners):
                done.add(member.reproducer_id)
                # The search can take minutes, and the status is known already.
                refresh(workspace.database, [bug.id])
                try:
                    with workspace.progress.task(Message("work.seeking-workarounds", bug=bug.id)):
                        _Adviser(workspace, bug, member).advise(_failing_places(bug, member, runners))
                except ModelError as error:
                    workspace.progress.note(Message("work.workarounds-stopped", bug=bug.id, why=error.message))
                except RunnerError as error:
                    on_fault(Message("work.workarounds-stopped", bug=bug.id, why=error.message))


def where_to_advise(bug: Bug, member: Member, runners: Sequence[Runner]) -> list[tuple[Runner, Cell]]:
    """The failures for which no workaround has been looked for, among those that these runners can repeat."""
    searched = member.advised.advice.searched
    return [each for each in _failing_places(bug, member, runners) if place_key(each[1].environment) not in searched]


def _failing_places(bug: Bug, member: Member, runners: Sequence[Runner]) -> list[tuple[Runner, Cell]]:
    # A variant of a flaky model may pass by luck.
    if bug.not_a_bug or member.history.is_flaky:
        return []
    shown = [cell for cell in bug.failing_cells(member) if not hangs_on_a_board(cell)]
    return [(runner, cell) for cell in shown if (runner := runner_for(cell.environment, runners))]


class _Adviser:
    def __init__(self, workspace: Workspace, bug: Bug, member: Member) -> None:
        self._workspace, self._id, self._advice = workspace, member.reproducer_id, member.advised.advice
        known = self._advice.workarounds
        with workspace.database.read() as connection:
            self._original = smallest = load_reproducer(connection, self._id)
            if member.minimized_id and member.minimized_id != self._id:
                smallest = load_reproducer(connection, member.minimized_id)
            self._known = {each: load_reproducer(connection, each.reproducer_id) for each in known}
            runs = load_runs(connection, [each.reproducer_id for each in known])
        self._subject = Subject(workspace, bug, member, self._original, smallest)
        self._passed: dict[tuple[Workaround, Environment], bool] = {
            (each, run.environment): run.environment in member.advised.passes[each]
            for each in known
            for run in runs[each.reproducer_id]
        }

    def advise(self, places: list[tuple[Runner, Cell]]) -> None:
        with self._workspace.database.read() as connection:
            failures = {cell.environment: last_failure(connection, self._id, cell) for _, cell in places}
        searches = {
            cell.environment: Search(self._subject, runner, cell.environment, failures[cell.environment])
            for runner, cell in places
        }
        new = [place for place in searches if place_key(place) not in self._advice.searched]
        faults: dict[Environment, RunnerError] = {}

        def find(place: Environment, kind: WorkaroundKind) -> Trial | None:
            """A kind that the runner cannot try costs none of the others their turn."""
            try:
                return searches[place].find(kind)
            except RunnerError as error:
                faults[place] = error
                return None

        for place in new:
            self._recheck(searches[place], place)
            served = {each.kind for each in self._known if self._passed[each, place]}
            # What quantization loses has its remedies from the diagnosis.
            lacking = [
                kind for kind in KINDS if kind not in served and not is_of_quantization(failures[place].signature)
            ]
            self._save(place, in_parallel(partial(find, place), lacking, self._workspace.settings.jobs))
        # What was found on one release is tried on the others too.
        for place, search in searches.items():
            self._recheck(search, place)
        wrong = [failures[place] for place in new if failures[place].outcome is Outcome.MISMATCH]
        wrong = [each for each in wrong if not is_of_quantization(each.signature)]
        explanations = self._advice.explanations or (self._explain(wrong[-1]) if wrong else ())

        def concluded(advice: Advice) -> Advice:
            searched = tuple(
                dict.fromkeys([*advice.searched, *(place_key(each) for each in new if each not in faults)])
            )
            return replace(advice, searched=searched, explanations=advice.explanations or explanations)

        with self._workspace.database.write() as connection:
            change_advice(connection, self._id, concluded)
        if faults:
            raise next(iter(faults.values()))

    def _recheck(self, search: Search, place: Environment) -> None:
        untried = [each for each in self._known if (each, place) not in self._passed]
        jobs = self._workspace.settings.jobs
        self._save(place, in_parallel(lambda each: search.trial(each, self._known[each]), untried, jobs))

    def _save(self, place: Environment, trials: Sequence[Trial | None]) -> None:
        for trial in filter(None, trials):
            self._known[trial.workaround] = trial.reproducer
            self._passed[trial.workaround, place] = trial.passed
            with self._workspace.database.write() as connection:
                save_reproducer(connection, trial.reproducer)
                # Another worker may have done the same job, and each result is stored once.
                stored = load_runs(connection, [trial.reproducer.id])[trial.reproducer.id]
                for result in () if any(run.environment == place for run in stored) else trial.results:
                    append_run(connection, trial.reproducer.id, register_environment(connection, place), result)
                change_advice(connection, self._id, self._with_known)

    def _with_known(self, advice: Advice) -> Advice:
        return replace(advice, workarounds=tuple(dict.fromkeys([*advice.workarounds, *self._known])))

    def _explain(self, failure: Result) -> tuple[Explanation, ...]:
        """On the original's numbers: in a tiny model one cause looks like another."""
        original = self._original
        has_graph = ONNX_FILE in original.files
        # Rounding is unknown of a graph only when one of its values is beyond float16.
        overflows = original.route is Route.ONNX and not original.rounding
        evaluate = (lambda inputs: self._outputs_for(original, inputs)) if has_graph else None
        # The hypotheses take channels first, and TensorFlow's models keep them last.
        expected, actual = original.expected, failure.outputs
        if FORMATS[original.route].channels_last and [a.shape for a in expected] == [a.shape for a in actual]:
            expected, actual = to_nchw(expected), to_nchw(actual)
        inputs = original.options.normalize(original.inputs) if has_graph else ()
        found = explain(Observed(expected, actual, inputs=inputs, evaluate=evaluate, overflows=overflows))
        if overflows and Explanation("overflow") in found:
            where = first_overflow(self._workspace, original)
            return (*where, *(each for each in found if not where or each != Explanation("overflow")))
        return found

    def _outputs_for(self, original: Reproducer, inputs: tuple[Array, ...]) -> Sequence[Array] | None:
        model = original.files[ONNX_FILE]
        names = input_names(parse_outline(model))
        try:
            return self._workspace.reference.evaluate(model, dict(zip(names, inputs, strict=False))).outputs
        except ModelError:
            return None
