"""Whether two bugs are the same one."""

from dataclasses import dataclass
from itertools import product

from triage.domain.bug import Bug, Member, Role
from triage.domain.operators import onnx_name
from triage.domain.pictures import outline
from triage.domain.reproducer import digest
from triage.domain.runs import Environment
from triage.domain.signature import Signature
from triage.messages import Message


@dataclass(frozen=True)
class Likeness:
    reason: Message
    # Sure enough to merge without asking.
    sure: bool


class Traits:
    """What bugs are compared by. It is worked out once, since one bug is compared with many."""

    def __init__(self, bug: Bug) -> None:
        self.bug = bug
        self.products = {each.product for each in bug.reported}
        self.reports = {source.report_id for source in bug.sources}
        self.models = [member for member in bug.members if member.role is not Role.CONTROL]
        self.culprits = {rule for member in bug.originals for rule in member.advised.culprit_rules}
        self.signatures = _signatures(bug, self.products)
        self.fails_in = _fails_in(bug)
        small = [member for member in self.models if len(set(member.ops)) <= 2 or member.role is Role.MINIMIZED]
        self._small_ops = {op for member in small for op in member.ops}

    def operators(self, signature: Signature) -> set[str]:
        """Those that the failure names, or else those of the smallest models."""
        return {onnx_name(op) or op for op in signature.ops or self._small_ops}

    @property
    def stamp(self) -> str:
        """Changes with anything that a likeness goes by."""
        models = [(m.reproducer_id, m.role, m.stand_in, _has_failed(m)) for m in self.models]
        failures = [(name, repr(each), each.line, each.is_pictured) for name, each in self.signatures]
        outcomes = sorted((repr(each), fails) for each, fails in self.fails_in.items())
        sets = [sorted(each) for each in (self.products, self.reports, self.culprits)]
        return digest(ascii((self.bug.not_a_bug, self.bug.merged, models, failures, outcomes, sets)).encode())

    def fingerprints(self) -> set[str]:
        """Two bugs can be alike only if they share one of these, which makes them a cheap index."""
        keys = {f"model:{member.structure}" for member in self.models}
        keys |= {f"culprit:{rule}" for rule in self.culprits}
        for product_name, signature in self.signatures:
            if signature.rule:
                keys.add(f"rule:{signature.rule}")
            if not signature.is_generic:
                keys.add(f"message:{product_name}:{' '.join(signature.words[:3])}")
                # A slip in a screenshot leaves one of the two ends whole.
                letters = outline(signature.message or "")
                keys |= {f"letters:{product_name}:{end}" for end in (letters[:16], letters[-16:]) if end}
            keys |= {f"operator:{product_name}:{signature.family}:{op}" for op in self.operators(signature)}
        return {key[:200] for key in keys}


def likeness(one: Traits, other: Traits) -> Likeness | None:
    """In the same words, whichever of the two is asked about."""
    one, other = sorted((one, other), key=lambda traits: traits.bug.id)
    if not one.products & other.products:
        return None
    pairs = [
        (mine, theirs)
        for (my_product, mine), (their_product, theirs) in product(one.signatures, other.signatures)
        if my_product == their_product and mine.agrees_with(theirs)
    ]
    nothing_against = bool(pairs) or not (one.signatures and other.signatures)
    parted = _histories_differ(one.fails_in, other.fails_in)
    for mine, theirs in product(one.models, other.models):
        if mine.structure == theirs.structure and nothing_against and not (mine.stand_in or theirs.stand_in):
            same_case = mine.reproducer_id == theirs.reproducer_id
            # Models that differ only in their weights are sure to be one bug once both are seen to fail.
            seen = _has_failed(mine) and _has_failed(theirs) and not parted
            return Likeness(Message("verdict.same-model"), same_case or seen)
    # Models of one report share its log, which then says nothing of whether they share a fault.
    if one.reports & other.reports:
        return None
    cures = one.culprits & other.culprits
    # Even a stock message then names one fault, whichever operators lead to it.
    if cures and not parted and any(first.bears_out(second) for first, second in pairs):
        return Likeness(Message("verdict.same-cure", rule=min(cures)), True)
    found = None
    for first, second in pairs:
        ops = one.operators(first), other.operators(second)
        if ops[0] and ops[1] and not ops[0] & ops[1]:
            continue
        if first.is_generic or second.is_generic or not first.bears_out(second):
            if shared := ops[0] & ops[1]:
                reason = Message("verdict.like-failure", operators=sorted(shared), failure=first.described)
                found = found or Likeness(reason, False)
        elif parted:
            found = Likeness(Message("verdict.same-failure-elsewhere", failure=first.described), False)
        else:
            return Likeness(Message("verdict.same-failure", failure=first.described), True)
    if found is None and cures:
        return Likeness(Message("verdict.same-cure", rule=min(cures)), False)
    return found


def _has_failed(member: Member) -> bool:
    return any(cell.outcome.fails for cell in member.history.cells)


def _signatures(bug: Bug, products: set[str]) -> list[tuple[str, Signature]]:
    """Reported ones, and those measured on a product that it was reported on. In order, so that reasons stay put."""
    found = [(each.product, signature) for each in bug.reported for signature in each.signatures]
    for member in bug.originals:
        for cell in bug.failing_cells(member):
            if cell.environment.product in products:
                found += [(cell.environment.product, signature) for signature in cell.signatures]
    return list(dict.fromkeys(found))


def _fails_in(bug: Bug) -> dict[Environment, bool]:
    """Whether any original fails, for each environment in which one has said something."""
    cells = [cell for member in bug.originals for cell in member.history.cells if cell.telling]
    return {cell.environment: cell.outcome.fails for cell in sorted(cells, key=lambda cell: cell.outcome.fails)}


def _histories_differ(mine: dict[Environment, bool], theirs: dict[Environment, bool]) -> bool:
    """Both have been seen to fail, yet somewhere all of one's originals pass while the other fails."""
    both_fail = any(mine.values()) and any(theirs.values())
    return both_fail and any(fails != theirs.get(place, fails) for place, fails in mine.items())
