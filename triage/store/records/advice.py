"""Stored advice. Whether a workaround works is not in it: that is read from the workaround's own runs."""

from collections.abc import Callable, Mapping, Sequence

import sqlalchemy as sa

from triage.domain.advice import Advice, Advised, Explanation
from triage.domain.history import History
from triage.store.columns import StoredJSON
from triage.store.database import batches, put
from triage.store.records.drafts import FROM_A_PERSON
from triage.store.records.runs import load_runs
from triage.store.tables import DIGEST, filings, members, metadata, reports

advice = sa.Table(
    "advice",
    metadata,
    sa.Column("reproducer_id", DIGEST, sa.ForeignKey("reproducers.id"), primary_key=True),
    sa.Column("document", StoredJSON(Advice), nullable=False),
)

# Derived: what explains the tensors that a report prints.
printed_explanations = sa.Table(
    "printed_explanations",
    metadata,
    sa.Column("report_id", sa.Integer, sa.ForeignKey("reports.id"), primary_key=True),
    # Of the report as it then was.
    sa.Column("content_digest", DIGEST, nullable=False),
    sa.Column("explanations", StoredJSON(tuple[Explanation, ...]), nullable=False),
)


def load_advised(connection: sa.Connection, reproducer_ids: Sequence[str]) -> dict[str, Advised]:
    stored = {
        row.reproducer_id: row.document
        for batch in batches(reproducer_ids)
        for row in connection.execute(sa.select(advice).where(advice.c.reproducer_id.in_(batch)))
    }
    runs = load_runs(connection, list({each.reproducer_id for found in stored.values() for each in found.workarounds}))

    def advised(found: Advice) -> Advised:
        cells = {each: History(runs[each.reproducer_id]).cells for each in found.workarounds}
        passes = {key: frozenset(c.environment for c in cells[key] if key.holds_in(c)) for key in cells}
        return Advised(found, passes)

    return {reproducer_id: advised(found) for reproducer_id, found in stored.items()}


def change_advice(connection: sa.Connection, reproducer_id: str, change: Callable[[Advice], Advice]) -> None:
    """Takes a function, so that what another process has added meanwhile is kept."""
    stored = connection.scalar(sa.select(advice.c.document).filter_by(reproducer_id=reproducer_id))
    put(connection, advice, {"reproducer_id": reproducer_id}, document=change(stored or Advice()))


def bugs_with_advice(connection: sa.Connection) -> list[int]:
    advised = members.c.reproducer_id.in_(sa.select(advice.c.reproducer_id))
    return sorted(set(connection.scalars(sa.select(filings.c.bug_id).join(members).where(advised))))


def unexplained_reports(connection: sa.Connection, bug_ids: Sequence[int]) -> dict[int, str]:
    """Those whose printed tensors have not been looked at, each with its digest."""
    current = printed_explanations.c.content_digest == reports.c.content_digest
    looked_at = sa.exists().where(printed_explanations.c.report_id == reports.c.id, current)
    query = sa.select(reports.c.id, reports.c.content_digest).join(filings).where(FROM_A_PERSON, ~looked_at)
    parts = (query.where(filings.c.bug_id.in_(batch)) for batch in batches(bug_ids))
    return {row.id: row.content_digest for part in parts for row in connection.execute(part)}


def save_printed(connection: sa.Connection, report_id: int, digest: str, found: tuple[Explanation, ...]) -> None:
    put(connection, printed_explanations, {"report_id": report_id}, content_digest=digest, explanations=found)


def load_printed(connection: sa.Connection, report_ids: Sequence[int]) -> Mapping[int, tuple[Explanation, ...]]:
    query = sa.select(printed_explanations.c.report_id, printed_explanations.c.explanations)
    parts = (query.where(printed_explanations.c.report_id.in_(batch)) for batch in batches(report_ids))
    return {row[0]: row[1] for part in parts for row in connection.execute(part)}
