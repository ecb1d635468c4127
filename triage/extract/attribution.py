"""In a report about several models, which failures and claims belong to which."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from triage.domain.logs import Failure
from triage.domain.operators import operators_in
from triage.domain.report import Claim, Reported
from triage.extract.reading import Reading, mentions_label


@dataclass(frozen=True)
class Subject:
    label: str
    ops: frozenset[str]


def share_of(subject: Subject, everyone: Sequence[Subject], reading: Reading) -> tuple[Reported, tuple[Claim, ...]]:
    """What names no model in particular is about all of them."""

    def is_about(text: str, ops: Sequence[str]) -> bool:
        by_label = [each for each in everyone if mentions_label(text, each.label)]
        by_operator = [each for each in everyone if each.ops.intersection(ops)]
        return subject in (by_label or by_operator or everyone)

    others = {
        failure.signature
        for failure in reading.failures
        if not is_about(_heading(failure, reading.prose), failure.signature.ops)
    }
    signatures = tuple(signature for signature in reading.reported.signatures if signature not in others)
    claims = tuple(claim for claim in reading.claims if is_about(claim.quote, operators_in(claim.quote)))
    return replace(reading.reported, signatures=signatures), claims


def _heading(failure: Failure, prose: str) -> str:
    """The last words before the log that the failure stands in."""
    lines = prose[max(0, failure.position - 4000) : failure.position].split("\n")
    words = (line for line in reversed(lines) if line.strip(" `") and not line.startswith(("E ", "W ", "I ", " ")))
    return next(words, "")
