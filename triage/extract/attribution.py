"""In a report about several faults, which failures and claims belong to which."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from triage.domain.logs import Failure
from triage.domain.operators import onnx_name, operators_in
from triage.domain.report import Claim, Reported
from triage.extract.reading import Reading, mentions_label


@dataclass(frozen=True)
class Subject:
    label: str
    ops: frozenset[str]


def foreign_failures(reading: Reading, model_ops: Collection[str]) -> list[Failure]:
    """Failures of operators that are in no posted model, or with none posted, not in the first failure."""
    if not reading.failures or (model_ops and len(reading.failures) == 1):
        # A lone error is the posted model's, even if it names a node that the toolkit made.
        return []
    own = set(model_ops) or next(filter(None, map(_onnx_ops, reading.failures)), set())
    return [failure for failure in reading.failures if _onnx_ops(failure) and not _onnx_ops(failure) & own]


def share_of(subject: Subject, everyone: Sequence[Subject], reading: Reading) -> tuple[Reported, tuple[Claim, ...]]:
    """What names no model in particular is about all of them."""

    def is_about(text: str, ops: Collection[str]) -> bool:
        by_label = [each for each in everyone if each.label and mentions_label(text, each.label)]
        by_operator = [each for each in everyone if each.ops.intersection(ops)]
        return subject in (by_label or by_operator or everyone)

    others = {
        failure.signature
        for failure in reading.failures
        if not is_about(_heading(failure, reading.prose), _onnx_ops(failure))
    }
    signatures = tuple(signature for signature in reading.reported.signatures if signature not in others)
    claims = tuple(claim for claim in reading.claims if is_about(claim.quote, operators_in(claim.quote)))
    return replace(reading.reported, signatures=signatures), claims


def _onnx_ops(failure: Failure) -> set[str]:
    return {onnx_name(op) or op for op in failure.signature.ops}


def _heading(failure: Failure, prose: str) -> str:
    """The last words before the log that the failure stands in."""
    lines = prose[max(0, failure.position - 4000) : failure.position].split("\n")
    words = (line for line in reversed(lines) if line.strip(" `") and not line.startswith(("E ", "W ", "I ", " ")))
    return next(words, "")
