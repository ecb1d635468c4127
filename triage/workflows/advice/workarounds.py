"""Looks for workarounds by running them on the original model, one release at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from triage.advise.rewrites.catalogue import rewrites_for
from triage.advise.rules import Rules, fired_rules, follow_hints, hinted_rules
from triage.domain.advice import Workaround, WorkaroundKind
from triage.domain.bug import Bug, Member
from triage.domain.graphs import opset_of, parse_outline
from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.results import Result
from triage.domain.runs import Environment, Outcome, Route, RunnerKind, Track
from triage.domain.timing import own_seconds
from triage.messages import CustomerMessage, Message
from triage.runners.protocol import Runner
from triage.store.records.runs import load_runs
from triage.workflows.advice import variants
from triage.workflows.minimizing.judge import limit_for_candidates, opened, run_on
from triage.workflows.workspace import Workspace

KINDS: tuple[WorkaroundKind, ...] = ("optimization", "rules", "opset", "route", "rewrite")
# The vendor's examples use 12 and 19, and from 17 on some exporters' chains of nodes are one operator.
OPSETS = (12, 17, 19)
# With a slower original, a change is tried on it only once it has mended the minimized model.
_SLOW_SECONDS = 2
# Of a model that is converted. It is a slow pace, as that of quantizing.
_BYTES_PER_SECOND = 2 << 20
# A crash may come of bad memory, which a single pass says little about.
RUNS_AFTER_A_CRASH = 3
_LOADERS = {
    Route.ONNX: CustomerMessage("workaround.other-loader", use="load_onnx", instead_of="load_pytorch"),
    Route.PYTORCH: CustomerMessage("workaround.other-loader", use="load_pytorch", instead_of="load_onnx"),
}


@dataclass(frozen=True)
class Trial:
    workaround: Workaround
    reproducer: Reproducer
    results: list[Result]

    @property
    def passed(self) -> bool:
        return all(result.outcome is Outcome.PASS for result in self.results)


class Subject:
    """An original, with those of its variants that take time to make and serve on every release."""

    def __init__(
        self, workspace: Workspace, bug: Bug, member: Member, original: Reproducer, smallest: Reproducer
    ) -> None:
        self.original, self.smallest, self.runs = original, smallest, member.history.runs
        working = (model for source in bug.sources for each in source.mendings for model in each.working)
        with workspace.database.read() as connection:
            self.runs_of_mended = load_runs(connection, [str(each.reproducer_id) for each in working])
        self.in_opset = cache(partial(variants.in_opset, workspace))
        outline = cache(lambda reproducer: variants.outlined(opened(workspace.reference, reproducer)))
        self.rewritten = cache(
            lambda reproducer, rewrite: variants.rewritten(workspace.reference, outline(reproducer), rewrite)
        )
        self.by_the_other_route = cache(partial(variants.by_the_other_route, workspace, bug, member, original))


class Search:
    def __init__(self, subject: Subject, runner: Runner, place: Environment, failure: Result) -> None:
        self._subject, self._runner, self._chip, self._failure = subject, runner, place.chip, failure
        self._mended = {
            reproducer_id
            for reproducer_id, runs in subject.runs_of_mended.items()
            if {run.outcome for run in runs if run.environment == place} == {Outcome.PASS}
        }
        self._hangs = failure.outcome is Outcome.TIMEOUT
        own_time = own_seconds(subject.runs, Track(runner.toolkit.product, RunnerKind.SIMULATOR, place.chip))
        if own_time is None and not self._hangs:
            # It may have failed at once, which says little of how long it takes once it is mended.
            own_time = 1 + sum(map(len, subject.original.files.values())) / _BYTES_PER_SECOND
        # A change can turn any failure into a hang.
        self._limit = limit_for_candidates(failure, own_time)

    def trial(self, workaround: Workaround, reproducer: Reproducer) -> Trial:
        wanted = RUNS_AFTER_A_CRASH if self._failure.outcome is Outcome.CRASH else 1
        if reproducer.id in self._mended and wanted == 1 and not reproducer.options.quantize:
            # Mending has made the same change, and has stored its pass.
            return Trial(workaround, reproducer, [])
        results = [self._run(reproducer)]
        while len(results) < wanted and results[-1].outcome is Outcome.PASS:
            results.append(self._run(reproducer))
        return Trial(workaround, reproducer, results)

    def find(self, kind: WorkaroundKind) -> Trial | None:
        """The first of this kind that passes."""
        if kind == "rules":
            return self._find_rules()
        slow = self._failure.seconds > _SLOW_SECONDS and self._subject.smallest is not self._subject.original
        for summary, change in self._changes(kind).items():
            small = change(self._subject.smallest) if slow and kind != "route" else None
            if small and self._run(small).outcome.fails:
                continue
            changed = change(self._subject.original)
            if changed and (trial := self.trial(Workaround(kind, summary, changed.id), changed)).passed:
                return trial
        return None

    def _changes(self, kind: WorkaroundKind) -> dict[Message, Callable[[Reproducer], Reproducer | None]]:
        subject, original = self._subject, self._subject.original
        if kind == "optimization":
            levels = reversed(range(original.options.optimization_level))
            return {setting("optimization_level", level): partial(variants.with_level, level=level) for level in levels}
        if kind == "route":
            other = subject.by_the_other_route()
            return {_LOADERS[other.route]: lambda _: other} if other else {}
        if original.route is not Route.ONNX:
            return {}
        if kind == "opset":
            own = opset_of(parse_outline(original.files[ONNX_FILE]))
            return {
                setting("opset_version", each): partial(subject.in_opset, opset=each) for each in OPSETS if each != own
            }
        return {each.summary: partial(subject.rewritten, rewrite=each) for each in rewrites_for(subject.smallest.ops)}

    def _find_rules(self) -> Trial | None:
        loop = self._failure.signature.rule if self._hangs and self._failure.signature else None
        named = (loop,) if loop else hinted_rules(self._failure.log)
        if named and (trial := self._without(named)):
            return trial
        small = self._subject.smallest

        def attempt(rules: Rules) -> tuple[bool, str]:
            result = self._run(variants.without_rules(small, rules))
            return result.outcome is Outcome.PASS, result.log

        verbose = self._run(small, verbose=True)
        for rule in fired_rules(verbose.log) if verbose.outcome.fails else ():
            if (rules := follow_hints([rule], attempt)) and (trial := self._without(rules)):
                return trial
        return None

    def _without(self, rules: Rules) -> Trial | None:
        trials = []

        def attempt(off: Rules) -> tuple[bool, str]:
            changed = variants.without_rules(self._subject.original, off)
            summary = setting("disable_rules", list(changed.options.disable_rules))
            trials.append(self.trial(Workaround("rules", summary, changed.id, off), changed))
            return trials[-1].passed, "".join(each.log for each in trials[-1].results[-1:])

        return trials[-1] if follow_hints(rules, attempt) else None

    def _run(self, reproducer: Reproducer, verbose: bool = False) -> Result:
        return run_on(self._runner, reproducer, self._chip, verbose or self._hangs, self._limit)


def setting(name: str, value: object) -> CustomerMessage:
    return CustomerMessage("workaround.setting", setting=f"{name}={value}")
