"""Whether two bugs are the same one."""

from dataclasses import dataclass
from itertools import product

from triage.domain.bug import Bug, Member, Role
from triage.domain.operators import onnx_name
from triage.domain.signature import Signature


@dataclass(frozen=True)
class Likeness:
    reason: str
    # Sure enough to merge without asking.
    sure: bool


def fingerprints_of(bug: Bug) -> set[str]:
    """Two bugs can be alike only if they share one of these, which makes them a cheap index."""
    keys = {f"model:{member.structure}" for member in _models(bug)}
    keys |= {f"culprit:{rule}" for rule in _culprits(bug)}
    for product_name, signature in _signatures(bug):
        if signature.rule:
            keys.add(f"rule:{signature.rule}")
        if not signature.is_generic:
            keys.add(f"message:{product_name}:{' '.join(signature.words[:3])}")
        keys |= {f"operator:{product_name}:{signature.family}:{op}" for op in _operators(bug, signature)}
    return {key[:200] for key in keys}


def likeness(one: Bug, other: Bug) -> Likeness | None:
    if not {each.product for each in one.reported} & {each.product for each in other.reported}:
        return None
    pairs = [
        (mine, theirs)
        for (my_product, mine), (their_product, theirs) in product(_signatures(one), _signatures(other))
        if my_product == their_product and mine.agrees_with(theirs)
    ]
    nothing_against = bool(pairs) or not (_signatures(one) and _signatures(other))
    parted = _histories_differ(one, other)
    for mine, theirs in product(_models(one), _models(other)):
        if mine.structure == theirs.structure and nothing_against and not (mine.stand_in or theirs.stand_in):
            same_case = mine.reproducer_id == theirs.reproducer_id
            # Models that differ only in their weights are sure to be one bug once both are seen to fail.
            seen = _has_failed(mine) and _has_failed(theirs) and not parted
            return Likeness("the same model", same_case or seen)
    # Models of one report share its log, which then says nothing of whether they share a fault.
    if {source.report_id for source in one.sources} & {source.report_id for source in other.sources}:
        return None
    found = None
    for first, second in pairs:
        ops = _operators(one, first), _operators(other, second)
        if ops[0] and ops[1] and not ops[0] & ops[1]:
            continue
        if first.is_generic or second.is_generic or not first.bears_out(second):
            if shared := ops[0] & ops[1]:
                found = found or Likeness(f"{', '.join(sorted(shared))} fails in a like way: {first}", False)
        elif parted:
            found = Likeness(f"the same failure, but on other releases: {first}", False)
        else:
            return Likeness(f"the same failure: {first}", True)
    if found is None and (rules := _culprits(one) & _culprits(other)):
        return Likeness(f"switching off {min(rules)} mends both", False)
    return found


def _culprits(bug: Bug) -> set[str]:
    return {rule for member in bug.originals for rule in member.advised.culprit_rules}


def _models(bug: Bug) -> list[Member]:
    return [member for member in bug.members if member.role is not Role.CONTROL]


def _has_failed(member: Member) -> bool:
    return any(cell.outcome.fails for cell in member.history.cells)


def _signatures(bug: Bug) -> set[tuple[str, Signature]]:
    """Reported ones, and those measured on a product that it was reported on."""
    found = {(each.product, signature) for each in bug.reported for signature in each.signatures}
    products = {each.product for each in bug.reported}
    for member in bug.originals:
        for cell in member.history.cells:
            if cell.environment.product in products and bug.is_shown_by(member, cell.environment.track):
                found |= {(cell.environment.product, signature) for signature in cell.signatures}
    return found


def _operators(bug: Bug, signature: Signature) -> set[str]:
    """Those that the failure names, or else those of the smallest models."""
    small = [member.ops for member in _models(bug) if len(set(member.ops)) <= 2 or member.role is Role.MINIMIZED]
    return {onnx_name(op) or op for op in signature.ops or [op for ops in small for op in ops]}


def _histories_differ(one: Bug, other: Bug) -> bool:
    """Both have been seen to fail, yet somewhere all of one's originals pass while the other fails."""

    def failing(bug: Bug) -> dict[object, bool]:
        cells = [cell for member in bug.originals for cell in member.history.cells if cell.telling]
        return {cell.environment: cell.outcome.fails for cell in sorted(cells, key=lambda cell: cell.outcome.fails)}

    mine, theirs = failing(one), failing(other)
    both_fail = any(mine.values()) and any(theirs.values())
    return both_fail and any(mine[place] != theirs[place] for place in mine.keys() & theirs.keys())
