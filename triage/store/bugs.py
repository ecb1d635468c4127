"""Loading bugs with everything that their verdicts are made from."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, select

from triage.domain.bug import Bug, Member, Role, Source
from triage.domain.history import History
from triage.domain.report import Claim, ClaimKind
from triage.domain.runs import Route
from triage.errors import InputError
from triage.store.database import batches
from triage.store.filings import reported_from_json
from triage.store.runs import load_runs
from triage.store.tables import bugs, claims, filings, members, reports, reproducers


def bug_ids(connection: Connection) -> list[int]:
    return list(connection.scalars(select(bugs.c.id).order_by(bugs.c.id)))


def load_bug(connection: Connection, bug_id: int) -> Bug:
    found = load_bugs(connection, [bug_id])
    if not found:
        raise InputError(f"There is no bug {bug_id}. `triage list` shows those there are.")
    return found[0]


def load_bugs(connection: Connection, ids: Sequence[int]) -> list[Bug]:
    """A fixed number of queries for each batch of bugs."""
    return [bug for batch in batches(ids) for bug in _load(connection, batch)]


def _load(connection: Connection, ids: Sequence[int]) -> list[Bug]:
    def by_bug(query: Select[Any]) -> dict[int, list[Row[Any]]]:
        grouped = defaultdict(list)
        for row in connection.execute(query.where(filings.c.bug_id.in_(ids))):
            grouped[row.bug_id].append(row)
        return grouped

    shown = (reproducers.c.route, reproducers.c.ops, reproducers.c.input_shapes)
    held = select(filings.c.bug_id, members, *shown).select_from(members.join(filings))
    held = held.join(reproducers, reproducers.c.id == members.c.reproducer_id)
    member_rows = by_bug(held.order_by(members.c.id))
    filing_rows = by_bug(select(filings, reports.c.source, reports.c.title).join(reports).order_by(filings.c.id))
    claim_rows = by_bug(select(filings.c.bug_id, claims).join(filings).order_by(claims.c.filing_id, claims.c.id))
    runs = load_runs(connection, list({row.reproducer_id for rows in member_rows.values() for row in rows}))
    offshoots = connection.execute(select(bugs.c.split_from, bugs.c.id).where(bugs.c.split_from.in_(ids))).all()

    def members_of(bug_id: int) -> tuple[Member, ...]:
        # Two reports may bring the same reproducer. As an original it outranks any other part it plays.
        rows = sorted(member_rows[bug_id], key=lambda row: (list(Role).index(row.role), row.minimized_id is None))
        first = {row.reproducer_id: row for row in reversed(rows)}
        return tuple(
            Member(
                *(row.reproducer_id, Role(row.role), Route(row.route), History(runs[row.reproducer_id])),
                *(row.label, tuple(row.ops), tuple(map(tuple, row.input_shapes)), tuple(row.assumptions)),
                row.minimized_id,
            )
            for row in sorted(first.values(), key=lambda row: row.id)
        )

    return [
        Bug(
            id=row.id,
            title=row.title,
            sources=tuple(map(_source, filing_rows[row.id])),
            members=members_of(row.id),
            claims=tuple(map(_claim, claim_rows[row.id])),
            not_a_bug=row.not_a_bug,
            description=row.description,
            linked=tuple(sorted({row.split_from, *(new for old, new in offshoots if old == row.id)} - {None})),
        )
        for row in connection.execute(select(bugs).where(bugs.c.id.in_(ids)).order_by(bugs.c.id))
    ]


def _source(row: Row[Any]) -> Source:
    return Source(reported_from_json(row.reported), row.report_id, row.source, row.title, tuple(row.missing))


def _claim(row: Row[Any]) -> Claim:
    route = Route(row.route) if row.route else None
    return Claim(ClaimKind(row.kind), row.product, row.version, row.quote, route, row.needs_driver, row.post)
