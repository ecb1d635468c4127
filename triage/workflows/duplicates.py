"""Merging duplicates: by itself when it is sure, and otherwise on staff's word."""

from collections.abc import Sequence

from sqlalchemy import Connection

from triage.domain.bug import Bug
from triage.domain.likeness import fingerprints_of, likeness
from triage.errors import InputError
from triage.store import merges
from triage.store.bugs import load_bug, load_bugs
from triage.store.database import Database
from triage.workflows.verdicts import refresh_in


def find_duplicates(connection: Connection, bug_ids: Sequence[int]) -> None:
    """Merges what is sure, notes what is likely, and refreshes every bug that either touches."""
    touched = set(bug_ids)
    for bug in load_bugs(connection, bug_ids):
        if merges.root_of(connection, bug.id) == bug.id:
            # One that an earlier turn of this loop merged something into has grown since it was loaded.
            touched |= _settle(connection, load_bug(connection, bug.id) if len(touched) > len(bug_ids) else bug)
    refresh_in(connection, sorted(touched))


def _settle(connection: Connection, bug: Bug) -> set[int]:
    touched = set(merges.forget_likenesses(connection, bug.id)) if bug.similar else set()
    for other in load_bugs(connection, merges.neighbours(connection, bug.id, fingerprints_of(bug))):
        found = likeness(bug, other)
        if found is None:
            continue
        touched.add(other.id)
        if found.sure and bug.not_a_bug == other.not_a_bug:
            older, newer = sorted((bug.id, other.id))
            touched.update(merges.forget_likenesses(connection, newer))
            merges.merge(connection, newer, older)
            return touched | _settle(connection, load_bug(connection, older))
        merges.note_likeness(connection, bug.id, other.id, found.reason)
    return touched


def merge_bugs(database: Database, duplicate: int, into: int) -> int:
    """Returns the number under which both are now found."""
    with database.write() as connection:
        child, root = merges.root_of(connection, duplicate), merges.root_of(connection, into)
        if child == root:
            raise InputError(f"Bugs {duplicate} and {into} are already one bug.")
        likened = merges.forget_likenesses(connection, child)
        merges.merge(connection, child, root)
        find_duplicates(connection, [root, *likened])
        return merges.root_of(connection, root)


def unmerge_bug(database: Database, bug_id: int) -> int:
    """Returns the bug that it was part of."""
    with database.write() as connection:
        root = merges.unmerge(connection, bug_id)
        find_duplicates(connection, [root, bug_id])
        return root
