"""What differs between two environments: the content of `triage diff`, of the page's comparison and of a digest."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection

from triage.domain.claims import Check
from triage.domain.history import ChangeKind, difference
from triage.domain.places import Place
from triage.domain.report import Claim, ClaimKind
from triage.domain.runs import Outcome
from triage.domain.signature import Signature
from triage.domain.suite import NetworkPair
from triage.domain.views import BugSummary
from triage.errors import InputError
from triage.messages import Message
from triage.store.columns import decode
from triage.store.database import Row
from triage.store.derived import differences
from triage.store.derived.verdicts import summaries
from triage.store.records.suite import load_measurements
from triage.workflows.bugs.diff_coverage import Coverage, Omission
from triage.workflows.bugs.diff_news import Customer, Detour, changes_within, customers_to_tell, detours_among

# Would be a change, but a side has not had the runs for that.
UNCONFIRMED = "unconfirmed"
# No change, however often it is run: the two are not on one track, or the model only stands in for the bug's.
DIFFERS = "differs"
KINDS = (ChangeKind.REGRESSED, ChangeKind.FIXED, ChangeKind.CHANGED, UNCONFIRMED, DIFFERS)
STILL_BROKEN, SAME = "still-broken", "same"
# Of each list beside a window of the rows.
_MOST_LISTED = 50


@dataclass(frozen=True)
class Side:
    outcome: str
    signature: str | None
    runs: int
    failures: int


@dataclass(frozen=True)
class Difference:
    # One of KINDS, or STILL_BROKEN or SAME.
    kind: str
    bug: int
    title: Message
    status: str
    reproducer: str
    # The later of its two environments.
    place: Place
    before: Side
    after: Side
    # The release between the two in which the change first shows. None if it is the later one itself.
    changed_in: str | None = None

    @property
    def chip(self) -> str | None:
        return self.place.chip


@dataclass(frozen=True)
class AwaitingThread:
    report: int
    source: str
    title: str
    bugs: list[int]
    has_news: bool


@dataclass(frozen=True)
class Comparison:
    before: Place
    after: Place
    same_track: bool
    # Of reproducers: each of KINDS, "same", and among those "still_broken". Of bugs: "not_compared".
    counts: dict[str, int]
    rows: list[Difference]
    # Claims that all is well in the later release, and that its runs contradict.
    contradicted: list[tuple[BugSummary, Claim]]
    # Those whose bugs have news come first.
    awaiting: list[AwaitingThread]
    still_broken: list[Difference]
    not_compared: list[Omission]
    detours: list[Detour]
    to_tell: list[Customer]
    networks: list[NetworkPair]
    # The environments compared, chip by chip.
    pairs: list[tuple[Place, Place]]


class _Stored(NamedTuple):
    outcome: Outcome
    signatures: tuple[Signature, ...]


class _Found(NamedTuple):
    """Sorts as the rows are shown."""

    # Its place in KINDS.
    rank: int
    bug: int
    reproducer: str
    # Which of the compared pairs of environments it is in.
    pair: int
    row: Row
    changed_in: str | None = None


def compare(
    connection: Connection, before: Place, after: Place, window: slice | None = None, of_kind: str = ""
) -> Comparison:
    """Two of one track are taken oldest first, whichever way they are given.

    With a `window`, `rows` is just that part of the rows, or of those `of_kind`. The other lists are then cut short,
    and the counts are of them all.
    """
    if after.precedes(before):
        before, after = after, before
    known, most = differences.known_places(connection), _MOST_LISTED if window else None
    pairs = _pairs(before, after, known)
    changes = changes_within(connection, pairs, known)
    found, compared, failing = [], 0, 0
    for pair, (old, new) in enumerate(pairs):
        both, both_fail = differences.count_pairs(connection, old, new)
        compared, failing = compared + both, failing + both_fail
        in_order = old.precedes(new)
        for row in differences.differing_pairs(connection, old, new, in_full=window is None):
            kind, at = _kind(row, in_order, changes.get((row[0], row[1], pair), []))
            if kind:
                found.append(
                    _Found(KINDS.index(kind), row[0], row[1], pair, row, at.version if at and at != new else None)
                )
    found.sort()
    counts = Counter(KINDS[each.rank] for each in found)
    shown = found
    if window:
        shown = _in_full(connection, [each for each in found if of_kind in ("", KINDS[each.rank])][window], pairs)
    contradicted = _contradicted(connection, after)
    covered, differing = Coverage(connection, pairs), {(each.bug, each.reproducer, each.pair) for each in found}
    otherwise = sum(bool(each.row[7]) and Outcome.PASS not in each.row[2:4] for each in found)
    still_broken = [
        _difference(row, STILL_BROKEN, new)
        for pair, (old, new) in enumerate(pairs)
        for row in differences.steady_pairs(connection, old, new, True, most and most + otherwise)
        if (row[0], row[1], pair) not in differing
    ]
    others = {SAME: compared - len(found), "still_broken": failing - otherwise, "not_compared": len(covered.causes)}
    return Comparison(
        before,
        after,
        same_track=all(old.precedes(new) for old, new in pairs),
        counts={**{kind: counts[kind] for kind in KINDS}, **others},
        rows=[_difference(each.row, KINDS[each.rank], pairs[each.pair][1], each.changed_in) for each in shown],
        contradicted=contradicted,
        awaiting=_awaiting(connection, {*(each.bug for each in found), *(bug.id for bug, _ in contradicted)}),
        still_broken=still_broken[:most],
        not_compared=covered.omissions(most),
        detours=detours_among(connection, {key: steps for key, steps in changes.items() if key not in differing}),
        to_tell=customers_to_tell(
            connection, {key: steps for key, steps in changes.items() if key[0] not in covered.out_of_reach}
        ),
        networks=_networks(connection, pairs),
        pairs=pairs,
    )


def passing_on_both(connection: Connection, comparison: Comparison) -> list[Difference]:
    return [
        _difference(row, SAME, new)
        for old, new in comparison.pairs
        for row in differences.steady_pairs(connection, old, new, False, None)
    ]


def _networks(connection: Connection, pairs: list[tuple[Place, Place]]) -> list[NetworkPair]:
    found = []
    for old, new in pairs:
        before, after = load_measurements(connection, old), load_measurements(connection, new)
        alike = (key for key in sorted(before.keys() & after.keys()) if before[key].model == after[key].model)
        found += [NetworkPair(before[key], after[key], new.chip or "") for key in alike]
    return found


def _in_full(connection: Connection, some: list[_Found], pairs: list[tuple[Place, Place]]) -> list[_Found]:
    """With titles and signatures. One that a run has taken away since it was counted is left out."""
    rows = {
        (row[0], row[1], pair): row
        for pair, (old, new) in enumerate(pairs)
        for row in differences.differing_pairs(connection, old, new, bug_ids=[each.bug for each in some])
    }
    return [each._replace(row=row) for each in some if (row := rows.get((each.bug, each.reproducer, each.pair)))]


def _pairs(before: Place, after: Place, known: list[Place]) -> list[tuple[Place, Place]]:
    """Where neither names a chip, each chip that either has run is compared with itself."""
    if before.chip or after.chip or before.product != after.product:
        sides = [[before.with_a_chip(after.chip)], [after.with_a_chip(before.chip)]]
    else:
        chips = dict.fromkeys(each.chip for each in known if replace(each, chip=None) in (before, after))
        sides = [[side.with_a_chip(chip) for chip in chips or [None]] for side in (before, after)]
    if not known:
        raise InputError("input.never-run", place=str(before))
    for given, side in zip((before, after), sides, strict=True):
        if not set(side) & set(known):
            raise InputError("input.run-elsewhere", place=str(given), places=list(map(str, known)))
    if sides[0] == sides[1]:
        raise InputError("input.same-environment", before=str(before), after=str(after))
    return list(zip(*sides, strict=True))


def _kind(row: Row, in_order: bool, changes: list[tuple[str, Place]]) -> tuple[str | None, Place | None]:
    """With where it changed. The repeats are made at a change, so the two ends may have had one run each."""
    confirmed, shows_bug = row[6:8]
    if not (kind := _change(*row[2:6])):
        return None, None
    if not (in_order and shows_bug):
        return DIFFERS, None
    steps = [step for step in changes if kind is ChangeKind.CHANGED or step[0] != ChangeKind.CHANGED]
    if steps and kind in (steps[-1][0], ChangeKind.CHANGED) and (confirmed or Outcome.FLAKY not in row[3:4]):
        return kind, steps[-1][1]
    return kind if confirmed else UNCONFIRMED, None


@lru_cache(maxsize=4096)
def _change(old: str, new: str, old_signatures: str | None, new_signatures: str | None) -> ChangeKind | None:
    sides = ((old, old_signatures), (new, new_signatures))
    return difference(*(_Stored(Outcome(each), decode(text or "[]", tuple[Signature, ...])) for each, text in sides))


def _difference(row: Row, kind: str, place: Place, changed_in: str | None = None) -> Difference:
    title, status, *sides = row[-10:]
    return Difference(kind, row[0], title, status, row[1], place, Side(*sides[:4]), Side(*sides[4:]), changed_in)


def _contradicted(connection: Connection, place: Place) -> list[tuple[BugSummary, Claim]]:
    found = {
        (bug.id, each.claim.kind): (bug, each.claim)
        for bug in summaries(connection, differences.doubted_bugs(connection, place)).values()
        for each in bug.claims
        if (each.claim.product, each.claim.version, each.check) == (place.product, place.version, Check.CONTRADICTED)
        and each.claim.kind is not ClaimKind.FAILS
    }
    return list(found.values())


def _awaiting(connection: Connection, with_news: set[int]) -> list[AwaitingThread]:
    bugs: dict[tuple[int, str, str], dict[int, None]] = {}
    for report, source, title, bug in differences.unanswered_threads(connection):
        bugs.setdefault((report, source, title), {})[bug] = None
    threads = [AwaitingThread(*thread, list(ids), not with_news.isdisjoint(ids)) for thread, ids in bugs.items()]
    return sorted(threads, key=lambda thread: not thread.has_news)
