"""What a hunt tries and sees, which failures are faults, and which of them share a cause."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from triage.domain.comparison import ROUNDING_ALLOWANCE, Distance
from triage.domain.options import Options
from triage.domain.signature import CRASH, MISMATCH, TIMEOUT, Signature
from triage.domain.tensors import Array

# Nobody waits for a hunted bug, so wrong values must be beyond dispute: this many tolerances.
_CLEARLY_WRONG = 5
# Squares of larger values overflow float16, and a smaller output may be all that is left of a cancellation.
_LARGEST_VALUE, _SMALLEST_OUTPUT = 250, 0.02
_REFUSAL = re.compile(r"(?:not |n't |un|only )support|no lowering found|outputs .* are constants", re.IGNORECASE)
# One piece of the toolkit serves such rules as swap_transpose_add and swap_transpose_mul.
_INTERCHANGEABLE = re.compile(r"(?<=_)(?:add|sub|mul|div|max|min|(?:log)?softmax|reduce[a-z0-9]+)(?=_|$)")
_RESHAPES = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"})
_BY_HARM = (MISMATCH, "error", CRASH, TIMEOUT)


@dataclass(frozen=True)
class Recipe:
    """All that it takes to make one graph again, and to convert it."""

    shape: tuple[int, ...]
    opset: int
    # Each step's name, and the seed of its choices.
    steps: tuple[tuple[str, int], ...]
    # None for the product's default.
    chip: str | None = None
    options: Options = field(default_factory=Options)


@dataclass(frozen=True)
class Symptom:
    signature: Signature
    # The same model passes on the release before.
    is_regression: bool
    ops: tuple[str, ...]
    fired: tuple[str, ...] = ()

    @property
    def names_its_cause(self) -> bool:
        """A stock message does too in a plain function, which has one job, unlike the graph's helper methods."""
        return bool(self.signature.rule) or not self.signature.is_generic or "." not in (self.signature.function or ".")

    @property
    def may_be_slowness(self) -> bool:
        """A timeout names a rule only where it goes round in a loop."""
        return self.signature.kind == TIMEOUT and not self.signature.rule

    @property
    def is_no_fault(self) -> bool:
        """The toolkit says that it does not take such a model, or does not finish it, and that is nothing new."""
        is_refused = self.signature.family == "error" and _REFUSAL.search(self.signature.message or "")
        # It drops outputs that turn out to be constant or to repeat another, which only made-up graphs have.
        drops_an_output = self.signature.kind == MISMATCH and self.signature.message == "wrong number of outputs"
        # With no release that finishes it, each run of a hang would take the full time limit.
        return drops_an_output or (bool(is_refused or self.signature.kind == TIMEOUT) and not self.is_regression)

    @property
    def urgency(self) -> tuple[bool, bool, int]:
        """The lowest goes first."""
        return not self.is_regression, self.may_be_slowness, _BY_HARM.index(self.signature.family or "error")

    def looks_like(self, other: "Symptom") -> bool:
        return is_sister_of(self.signature, other.signature)


@dataclass(frozen=True)
class Sighting:
    """A failure that has yet to be looked into."""

    recipe: Recipe
    symptom: Symptom


@dataclass(frozen=True)
class Cause:
    # Of its smallest model.
    symptom: Symptom
    chip: str
    # The rules that it cannot do without, the likeliest culprit first.
    rules: tuple[str, ...]

    def explains(self, seen: Symptom) -> bool:
        """Whether a failure can be put down to this cause without another run."""
        own = self.symptom
        if not own.looks_like(seen):
            return False
        if own.names_its_cause:
            return own.is_regression or not seen.is_regression
        has_its_parts = set(own.ops) <= set(seen.ops) and set(self.rules) <= set(seen.fired)
        return has_its_parts and own.is_regression == seen.is_regression and own.signature.kind != MISMATCH

    def is_same_as(self, other: "Cause") -> bool:
        """In doubt it is: a cause that is passed over costs less than a duplicate."""
        mine, theirs = self.symptom, other.symptom
        if mine.is_regression != theirs.is_regression:
            return False
        # onnxruntime and the compiler say more than Python's stock messages do, and where no rule is behind it, enough.
        is_said_natively = mine.signature.words[:1] == ["ONNXRuntimeError"] or mine.signature.is_crash
        has_only_its_words = is_said_natively and mine.signature.words and not (self.rules or other.rules)
        if (mine.names_its_cause or has_only_its_words) and mine.looks_like(theirs):
            return True
        if any(a.rules and _kin(a.rules[0]) in map(_kin, b.rules) for a, b in ((self, other), (other, self))):
            return True
        if mine.names_its_cause or theirs.names_its_cause or mine.signature.family != theirs.signature.family:
            return False
        one, another = _kinds_of(mine.ops), _kinds_of(theirs.ops)
        return one <= another or another <= one or bool(one & another and not (self.rules or other.rules))


def is_sister_of(one: Signature, other: Signature) -> bool:
    """The same failure in the same code, though perhaps by way of another rule."""
    if one.kind == other.kind == TIMEOUT and one.rule and other.rule:
        # Rules that only tidy up come and go around those that keep a loop going.
        loops = {one.rule, *one.loop}, {other.rule, *other.loop}
        return 2 * len(loops[0] & loops[1]) > min(map(len, loops))
    # One function may serve several stages.
    parts = ("kind", "message", "function" if one.function or other.function else "stage")
    if any(getattr(one, part) != getattr(other, part) for part in parts):
        return False
    # A method is a helper of many rules. A plain function belongs to the few that share it.
    return _kin(one.rule) == _kin(other.rule) or "." not in (one.function or ".")


def is_clearly_wrong(
    errors: Sequence[Distance], doubts: Sequence[Distance], expected: Sequence[Array], inner: Sequence[Array]
) -> bool:
    """`doubts` say how far each output moves through no fault, as by rounding. No `errors` means a wrong shape."""
    if not all(np.all(np.abs(array) <= _LARGEST_VALUE) for array in inner if array.dtype.kind == "f"):
        return False
    return not errors or any(
        error.in_tolerances >= max(_CLEARLY_WRONG, 2 * ROUNDING_ALLOWANCE * doubt.in_tolerances)
        and np.abs(output).max() >= _SMALLEST_OUTPUT
        for error, doubt, output in zip(errors, doubts, expected, strict=False)
    )


def _kin(rule: str | None) -> str:
    return _INTERCHANGEABLE.sub("", rule or "")


def _kinds_of(ops: Sequence[str]) -> set[str]:
    """Operators that the toolkit treats alike count as one. So do all graphs that only rearrange a tensor."""
    kinds = {op.replace("LogSoftmax", "Softmax") for op in ops} - _RESHAPES
    return kinds if kinds - {"Transpose", "Expand"} else {"Reshape"}
