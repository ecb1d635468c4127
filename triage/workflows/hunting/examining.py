"""From one failing graph to its cause: its smallest model, and the rules that it cannot do without."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from triage.domain.cells import CONFIRMATION
from triage.domain.comparison import distance
from triage.domain.graphs import input_names, parse_model
from triage.domain.hunting import Cause, Sighting, Symptom, is_clearly_wrong
from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.runs import Outcome
from triage.domain.signature import MISMATCH, TIMEOUT
from triage.errors import ModelError
from triage.reduce.case import Case
from triage.reduce.problem import Problem, Valid
from triage.reduce.reducer import ALL_PASSES, GRAPH_PASSES, QUICK_PASSES, reduce
from triage.workflows.advice.variants import without_rules
from triage.workflows.hunting.ground import Ground, Seen
from triage.workflows.minimizing.judge import opened, validated
from triage.workflows.minimizing.reducing import words_of_the_error

# A loop shows in the log within this much CPU time. Without one, only a long wait tells a hang from slowness.
_LOOP_SECONDS, _HANG_SECONDS = 0.8, 10
# Twice what rounding to float16 can change a number by.
_NUDGE = 2.0**-10
_NUDGES = 3
_MAX_KNOWN_TRIED = 4


class _Unfinished(Exception):
    """The reducer's time ran out."""


@dataclass(frozen=True)
class Examined:
    cause: Cause
    smallest: Reproducer
    # `smallest` is the model of a bug that is on file already.
    is_on_file: bool = False


class Examination:
    def __init__(
        self, ground: Ground, sighting: Sighting, rarest_first: Callable[[Sequence[str]], tuple[str, ...]]
    ) -> None:
        self._ground, self._rarest_first, self._reference = ground, rarest_first, ground.workspace.reference
        self._recipe, self._symptom, self._chip = sighting.recipe, sighting.symptom, sighting.recipe.chip
        self._is_a_hang = sighting.symptom.signature.kind == TIMEOUT

    def run(self, known: Sequence[Cause]) -> Examined | None:
        """None if it is no fault, does not fail every time, or has one of these causes."""
        made = self._ground.made(self._recipe)
        try:
            return self._examine(made[1], known) if made else None
        except (ModelError, _Unfinished):
            return None

    def _examine(self, original: Reproducer, known: Sequence[Cause]) -> Examined | None:
        start, own_chip, self._chip = opened(self._reference, original), self._chip, None
        if not (own_chip and self._fails(start) and self._keeps_history(original)):
            self._chip = own_chip
        # The search has not seen the inner values, which may overflow.
        is_fault = self._symptom.signature.kind != MISMATCH or self._fails(start)
        if not (is_fault and self._is_beyond_doubt(original)) or self._is_mended_as(known, original):
            return None
        named = words_of_the_error(self._look(original).result.log) if self._symptom.signature.rule else ()
        problem = Problem(start, self._check, 1, self._ground.workspace.settings.minimize_timeout, named)
        self._reduce(problem, GRAPH_PASSES, self._keeps_history, self._is_beyond_doubt)
        # Most that are left are duplicates, which can be told before the sizes are shrunk.
        if not self._symptom.names_its_cause:
            rough = self._cause_of(problem.best.reproducer)
            if rough is None or any(map(rough.is_same_as, known)):
                return None
        self._reduce(problem, ALL_PASSES if self._symptom.is_regression and not self._is_a_hang else QUICK_PASSES)
        smallest = problem.best.reproducer
        cause = self._cause_of(smallest) if self._is_steady(smallest) else None
        return (self._on_file(cause) or Examined(cause, smallest)) if cause else None

    def _reduce(
        self, problem: Problem, passes: Sequence[Callable[[Problem], None]], *demands: Callable[[Reproducer], bool]
    ) -> None:
        if not reduce(problem, passes):
            raise _Unfinished
        # Most results meet the demands anyway, so each candidate is asked only from here on.
        if [each for each in demands if problem.demand(each)]:
            self._reduce(problem, passes)

    def _look(self, reproducer: Reproducer) -> Seen:
        if self._is_a_hang and not self._symptom.may_be_slowness:
            return self._ground.look(reproducer, self._chip, _LOOP_SECONDS)
        return self._ground.look(reproducer, self._chip)

    def _is_alike(self, seen: Seen) -> bool:
        return seen.symptom is not None and self._symptom.looks_like(seen.symptom)

    def _check(self, case: Case) -> Valid | None:
        valid = validated(self._reference, case, with_inner=True)
        return valid if valid and self._fails(valid) else None

    def _fails(self, valid: Valid) -> bool:
        seen, model = self._look(valid.reproducer), valid.reproducer
        if self._is_alike(seen) and seen.result.outcome is Outcome.MISMATCH:
            values = [*model.inputs, *valid.values.values()]
            return is_clearly_wrong(seen.result.distances, model.rounding, model.expected, values)
        return self._is_alike(seen)

    def _keeps_history(self, reproducer: Reproducer) -> bool:
        return not self._symptom.is_regression or self._ground.passed_before(reproducer, self._chip)

    def _is_beyond_doubt(self, reproducer: Reproducer) -> bool:
        if self._symptom.may_be_slowness:
            return self._is_alike(self._ground.look(reproducer, self._chip, _HANG_SECONDS))
        return self._symptom.signature.kind != MISMATCH or self._is_stable(reproducer)

    def _is_stable(self, reproducer: Reproducer) -> bool:
        """Where a nudge of the inputs moves the outputs as far, as at a threshold, any answer may be right."""
        model, errors = reproducer.files[ONNX_FILE], self._look(reproducer).result.distances
        names, chance = input_names(parse_model(model)), np.random.RandomState(0)
        for _ in range(_NUDGES):
            nudged = (
                (each + (abs(each) + 0.1) * chance.uniform(-_NUDGE, _NUDGE, each.shape)).astype(each.dtype)
                if each.dtype.kind == "f"
                else each
                for each in reproducer.inputs
            )
            moved = self._reference.evaluate(model, dict(zip(names, nudged, strict=True))).outputs
            if not is_clearly_wrong(errors, list(map(distance, reproducer.expected, moved)), reproducer.expected, ()):
                return False
        return True

    def _is_steady(self, reproducer: Reproducer) -> bool:
        """A crash that comes and goes takes hundreds of runs to date, which is more than a hunt can spend."""
        repeats = range(CONFIRMATION.runs if self._symptom.signature.is_crash else 0)
        return all(self._is_alike(self._look(reproducer)) and self._keeps_history(reproducer) for _ in repeats)

    def _is_cured_by(self, rule: str, reproducer: Reproducer) -> bool:
        return self._look(without_rules(reproducer, (rule,))).result.outcome is Outcome.PASS

    def _is_mended_as(self, known: Sequence[Cause], original: Reproducer) -> bool:
        own = self._symptom
        alike = (each for each in known if each.rules and each.symptom.is_regression == own.is_regression)
        suspects = {each.rules[0] for each in alike if not own.names_its_cause and each.symptom.looks_like(own)}
        return any(self._is_cured_by(rule, original) for rule in own.fired if rule in suspects)

    def _cause_of(self, reproducer: Reproducer) -> Cause | None:
        symptom = self._look(reproducer).symptom
        if symptom is None or not self._symptom.looks_like(symptom):
            return None
        symptom = self._ground.dated(symptom, reproducer, self._chip)
        return Cause(symptom, self._chip or self._ground.product.default_chip, self._rules_behind(symptom, reproducer))

    def _rules_behind(self, symptom: Symptom, reproducer: Reproducer) -> tuple[str, ...]:
        if symptom.signature.rule:
            return (symptom.signature.rule,)
        # Of two that are as rare, the later has mostly been led astray by the earlier.
        return self._rarest_first([rule for rule in symptom.fired if self._is_cured_by(rule, reproducer)])

    def _on_file(self, cause: Cause) -> Examined | None:
        """Tries the smallest models of the bugs that have most of its operators."""
        ops, known = set(cause.symptom.ops), self._ground.known_ops
        shares = {each: len(ops & set(known[each])) / len(ops | set(known[each])) for each in known}
        for each in sorted(filter(shares.get, shares), key=lambda each: -shares[each])[:_MAX_KNOWN_TRIED]:
            model = self._ground.load(each)
            if (theirs := self._cause_of(model)) and cause.is_same_as(theirs):
                return Examined(replace(cause, symptom=theirs.symptom), model, is_on_file=True)
        return None
