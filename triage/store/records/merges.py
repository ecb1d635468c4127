"""Merging and unmerging bugs, and the index by which duplicates are found."""

from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, or_, select

from triage.errors import InputError
from triage.messages import Message
from triage.store.tables import bugs, filings, fingerprints, likenesses, verdicts

# For each fingerprint. Enough to find a twin, and a bound on the work for a common operator.
_MAX_NEIGHBOURS = 25


def root_of(connection: Connection, bug_id: int) -> int:
    """The bug that this one is now part of, or itself."""
    while True:
        row = connection.execute(select(bugs.c.merged_into).where(bugs.c.id == bug_id)).first()
        if row is None:
            raise InputError("input.no-bug", bug=bug_id)
        if row.merged_into is None:
            return bug_id
        bug_id = row.merged_into


def merged_under(connection: Connection, bug_ids: Collection[int]) -> dict[int, list[int]]:
    """For each bug, all that have been merged into it, directly or not."""
    found: dict[int, list[int]] = {bug_id: [] for bug_id in bug_ids}
    roots = {bug_id: bug_id for bug_id in bug_ids}
    while roots:
        children = connection.execute(select(bugs.c.id, bugs.c.merged_into).where(bugs.c.merged_into.in_(roots)))
        roots = {child: roots[parent] for child, parent in children}
        for child, root in roots.items():
            found[root].append(child)
    return found


def merge(connection: Connection, duplicate: int, into: int) -> None:
    """Only the filings move, so that unmerging is exact."""
    connection.execute(bugs.update().where(bugs.c.id == duplicate), {"merged_into": into})
    connection.execute(filings.update().where(filings.c.bug_id == duplicate), {"bug_id": into})
    for derived in (verdicts, fingerprints):
        connection.execute(derived.delete().where(derived.c.bug_id == duplicate))
    connection.execute(likenesses.delete().where(_involves(duplicate), ~likenesses.c.parted))


def unmerge(connection: Connection, bug_id: int) -> int:
    """Returns the bug that it was part of. The two are not merged again unless staff do it."""
    root = root_of(connection, bug_id)
    if root == bug_id:
        raise InputError("input.not-merged", bug=bug_id)
    own = [bug_id, *merged_under(connection, [bug_id])[bug_id]]
    connection.execute(bugs.update().where(bugs.c.id == bug_id), {"merged_into": None})
    connection.execute(filings.update().where(filings.c.own_bug_id.in_(own)), {"bug_id": bug_id})
    note_likeness(connection, bug_id, root, Message("verdict.kept-apart"), parted=True)
    return root


def save_fingerprints(connection: Connection, bug_id: int, keys: Collection[str], stamp: str) -> bool:
    """False if it had just these, with that stamp."""
    fresh = {*keys, f"stamp:{stamp}"}
    if fresh == set(connection.scalars(select(fingerprints.c.key).where(fingerprints.c.bug_id == bug_id))):
        return False
    connection.execute(fingerprints.delete().where(fingerprints.c.bug_id == bug_id))
    connection.execute(fingerprints.insert(), [{"key": key, "bug_id": bug_id} for key in fresh])
    return True


def neighbours(connection: Connection, bug_id: int, keys: Collection[str]) -> list[int]:
    """The other bugs that share a fingerprint, and were not parted from it."""
    others = select(fingerprints.c.bug_id).where(fingerprints.c.bug_id != bug_id).order_by(fingerprints.c.bug_id)
    found = {
        other
        for key in keys
        for other in connection.scalars(others.where(fingerprints.c.key == key).limit(_MAX_NEIGHBOURS))
    }
    if not found:
        return []
    own = [bug_id, *merged_under(connection, [bug_id])[bug_id]]
    parted = connection.execute(select(likenesses).where(or_(*map(_involves, own)), likenesses.c.parted)).all()
    return sorted(found - {root_of(connection, each) for row in parted for each in (row.bug_id, row.other_id)})


def suggest(
    connection: Connection, bug_id: int, keys: Collection[str], reasons: Mapping[int, Message | None]
) -> set[int]:
    """Stores why the bug is like each that it was compared with, or None. Returns those for which that is news."""
    rows = connection.execute(select(likenesses).where(_involves(bug_id), ~likenesses.c.parted))
    stored = {(other if one == bug_id else one): reason for one, other, reason, _ in rows}
    # One that was left out for being too far down the list of neighbours keeps what it found itself.
    if unseen := stored.keys() - reasons.keys():
        unseen -= set(connection.scalars(select(fingerprints.c.bug_id).where(fingerprints.c.key.in_(keys))))
    news = {other: reason for other, reason in reasons.items() if reason != stored.get(other)} | dict.fromkeys(unseen)
    for other, reason in news.items():
        if reason:
            note_likeness(connection, bug_id, other, reason)
        else:
            connection.execute(likenesses.delete().where(_involves(bug_id), _involves(other)))
    return set(news)


def note_likeness(connection: Connection, one: int, other: int, reason: Message, parted: bool = False) -> None:
    pair = {"bug_id": min(one, other), "other_id": max(one, other)}
    connection.execute(likenesses.delete().filter_by(**pair))
    connection.execute(likenesses.insert(), {**pair, "reason": reason, "parted": parted})


def forget_likenesses(connection: Connection, bug_id: int) -> list[int]:
    """Returns the bugs that it had been likened to."""
    suggested = _involves(bug_id) & ~likenesses.c.parted
    rows = connection.execute(
        likenesses.delete().where(suggested).returning(likenesses.c.bug_id, likenesses.c.other_id)
    )
    return [one if other == bug_id else other for one, other in rows]


def _involves(bug_id: int) -> ColumnElement[bool]:
    return (likenesses.c.bug_id == bug_id) | (likenesses.c.other_id == bug_id)
