"""Each bug's stored view, and the log of how its verdict came to be."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection, select

from triage.domain.origins import is_only_hunted
from triage.domain.views import BugSummary, BugView, Transition
from triage.store.columns import encode
from triage.store.database import batches, iso_time, put
from triage.store.tables import bugs, transitions, verdicts

_T = TypeVar("_T")


def verdict_key() -> sa.Column[int]:
    """For a table that is derived along with the verdicts: its rows go when their verdict does."""
    return sa.Column("bug_id", sa.Integer, sa.ForeignKey("verdicts.bug_id", ondelete="CASCADE"), primary_key=True)


def views(connection: Connection, bug_ids: Sequence[int] | None = None) -> dict[int, BugView]:
    return _read(connection, verdicts.c.view, bug_ids)


def summaries(connection: Connection, bug_ids: Sequence[int]) -> dict[int, BugSummary]:
    return _read(connection, verdicts.c.summary, bug_ids)


def _read(connection: Connection, column: sa.ColumnElement[_T], bug_ids: Sequence[int] | None) -> dict[int, _T]:
    query = select(verdicts.c.bug_id, column).order_by(verdicts.c.bug_id)
    parts = [query] if bug_ids is None else [query.where(verdicts.c.bug_id.in_(batch)) for batch in batches(bug_ids)]
    return {bug_id: value for part in parts for bug_id, value in connection.execute(part)}


def only_hunted(bug_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    """To order by, so that bugs which nobody but a hunt has met come last."""
    own = verdicts.alias()
    return bug_id.in_(select(own.c.bug_id).where(own.c.only_hunted))


def statuses(connection: Connection) -> dict[int, str]:
    return {row.bug_id: row.status for row in connection.execute(select(verdicts.c.bug_id, verdicts.c.status))}


def bugs_without_verdict(connection: Connection) -> list[int]:
    lacking = bugs.c.merged_into.is_(None) & bugs.c.id.not_in(select(verdicts.c.bug_id))
    return list(connection.scalars(select(bugs.c.id).where(lacking)))


def save_views(connection: Connection, fresh: Sequence[BugView]) -> None:
    """Writes nothing for a bug whose view stands."""
    query = select(verdicts.c.bug_id, sa.cast(verdicts.c.view, sa.Text))
    stored = {row[0]: row[1] for row in connection.execute(query.where(verdicts.c.bug_id.in_([v.id for v in fresh])))}
    for view in fresh:
        if encode(view) != stored.get(view.id):
            tracks = "\n".join(sorted("/".join(track) for track in view.met_on))
            listed = {"status": view.status, "tracks": tracks, "only_hunted": is_only_hunted(view)}
            put(connection, verdicts, {"bug_id": view.id}, **listed, summary=view.summary, view=view)


def append_transitions(connection: Connection, bug_id: int, new: Sequence[Transition]) -> None:
    for transition in new:
        connection.execute(transitions.insert(), {"bug_id": bug_id, **transition._asdict()})


def hand_over_changes(connection: Connection, bug_id: int, earlier: Sequence[str], now: Sequence[Transition]) -> None:
    """Changes that were logged for those reproducers keep their dates, as changes of the one that replaces them."""
    for each in now:
        same = transitions.update().filter_by(bug_id=bug_id, value=each.value, place=each.place)
        connection.execute(same.where(transitions.c.reproducer_id.in_(earlier)), {"reproducer_id": each.reproducer_id})


def load_transitions(connection: Connection, bug_ids: Sequence[int]) -> dict[int, list[tuple[str, Transition]]]:
    """Each with its time, oldest first."""
    found = defaultdict(list)
    query = select(transitions).where(transitions.c.bug_id.in_(bug_ids)).order_by(transitions.c.id)
    for row in connection.execute(query):
        transition = Transition(row.kind, row.value, row.reproducer_id, row.place)
        found[row.bug_id].append((iso_time(row.created_at), transition))
    return found
