"""Finds each bug's duplicates: merges those that are sure, and suggests the rest to staff."""

from collections.abc import Sequence

from sqlalchemy import Connection

from triage.domain.duplicates import Traits, likeness
from triage.domain.origins import is_only_hunted
from triage.store.records import merges
from triage.store.records.actions import UNATTENDED, record_merge
from triage.store.records.bugs import load_bugs


def merge_duplicates(connection: Connection, bug_ids: Sequence[int]) -> set[int]:
    """Merges what is sure and notes what is likely. Returns these bugs, and every other that either touches."""
    known, touched = _Known(connection), set(bug_ids)
    for bug_id in [traits.bug.id for traits in known.of(bug_ids)]:
        # An earlier turn of this loop may have merged it away.
        for traits in known.of([bug_id]):
            touched |= _compare(connection, traits, known)
    return touched


class _Known:
    """Each bug is loaded once, however many are compared with it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._traits: dict[int, Traits] = {}

    def of(self, bug_ids: Sequence[int]) -> list[Traits]:
        """Leaves out merged bugs."""
        for bug in load_bugs(self._connection, [each for each in bug_ids if each not in self._traits]):
            self._traits[bug.id] = Traits(bug)
        return [self._traits[each] for each in sorted(set(bug_ids)) if each in self._traits]

    def forget(self, *bug_ids: int) -> None:
        for bug_id in bug_ids:
            del self._traits[bug_id]


def _compare(connection: Connection, own: Traits, known: _Known) -> set[int]:
    """Returns the bugs of which something has changed."""
    bug, keys, reasons = own.bug, own.fingerprints(), {}
    # A pair is compared when either of the two changes.
    if not merges.save_fingerprints(connection, bug.id, keys, own.stamp):
        return set()
    neighbours = merges.neighbours(connection, bug.id, keys)
    for other in known.of(neighbours):
        found = likeness(own, other)
        if found and found.sure and bug.not_a_bug == other.bug.not_a_bug:
            older, newer = sorted((bug.id, other.bug.id))
            likened = merges.forget_likenesses(connection, newer)
            merges.merge(connection, newer, older)
            record_merge(connection, UNATTENDED, newer, older)
            known.forget(older, newer)
            return {older, *likened, *_compare(connection, known.of([older])[0], known)}
        # A hunt has told its own bugs apart by their causes, and staff have customers to see to.
        is_for_staff = not (is_only_hunted(bug) and is_only_hunted(other.bug))
        reasons[other.bug.id] = found.reason if found and is_for_staff else None
    return merges.suggest(connection, bug.id, keys, reasons)
