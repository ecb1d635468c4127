"""The passages among which earlier answers are looked for, and those that were closest to each report."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from triage.domain.drafts import DraftState
from triage.store.database import Row, batches
from triage.store.records.drafts import FROM_A_PERSON, STATE_OF_A_FEW, drafts
from triage.store.tables import filings, metadata, posts, reports

passages = sa.Table(
    "passages",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    # None for a document's.
    sa.Column("report_id", sa.Integer, sa.ForeignKey("reports.id"), index=True),
    # A report's source, or a document's path in its folder.
    sa.Column("source", sa.Text, nullable=False),
    # Of what it was made from, to tell when it must be made again.
    sa.Column("stamp", sa.Text, nullable=False),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    # Where anyone can read a document's passage.
    sa.Column("link", sa.Text),
    sa.Column("terms", sa.LargeBinary, nullable=False),
    # Empty, as is the vector, for one that is found by its words alone.
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)

closest = sa.Table(
    "closest_passages",
    metadata,
    sa.Column("report_id", sa.Integer, sa.ForeignKey("reports.id"), primary_key=True),
    sa.Column("passage_id", sa.Integer, sa.ForeignKey("passages.id", ondelete="CASCADE"), primary_key=True, index=True),
    sa.Column("closeness", sa.Double, nullable=False),
)

_SHOWN = [passages.c[name] for name in ("id", "report_id", "source", "title", "text", "link")]


def threads_to_index(connection: sa.Connection, model: str, among_newest: int | None = None) -> dict[int, str]:
    """The stamp of each that has a sent reply or a second poster, and no passage that is up to date."""
    opening = posts.alias()
    replied = sa.exists().where(posts.c.report_id == reports.c.id, opening.c.report_id == reports.c.id)
    replied = replied.where(opening.c.place == 0, posts.c.author != opening.c.author)
    posted = sa.func.count(sa.case((drafts.c.state == DraftState.POSTED, 1)))
    own = sa.select(posted).select_from(filings.join(drafts)).where(filings.c.report_id == reports.c.id)
    # It is also used two subqueries deep, where SQLAlchemy does not tie it to the report by itself.
    sent = own.correlate(reports).scalar_subquery()
    stamp = reports.c.content_digest + " " + sa.cast(sent, sa.Text)
    is_current = sa.exists().where(passages.c.report_id == reports.c.id, passages.c.stamp == stamp, _is_by(model))
    query = sa.select(reports.c.id, stamp).where(FROM_A_PERSON, replied | (sent > 0), ~is_current)
    if among_newest:
        query = query.where(reports.c.id > (connection.scalar(sa.func.max(reports.c.id)) or 0) - among_newest)
    return {row[0]: row[1] for row in connection.execute(query.order_by(reports.c.id.desc()))}


def sent_replies(connection: sa.Connection, report_id: int) -> list[str]:
    sent = sa.select(drafts.c.text).select_from(drafts.join(filings)).where(STATE_OF_A_FEW == DraftState.POSTED)
    return list(connection.scalars(sent.where(filings.c.report_id == report_id).order_by(drafts.c.id)))


def document_stamps(connection: sa.Connection, model: str) -> dict[str, str | None]:
    """None for a document that another model has indexed."""
    query = sa.select(passages.c.source, sa.case((_is_by(model), passages.c.stamp))).filter_by(report_id=None)
    return {row[0]: row[1] for row in connection.execute(query.distinct())}


def save_thread(connection: sa.Connection, report_id: int, row: Mapping[str, Any]) -> None:
    """In place, so that it stays among the closest of other reports."""
    if not connection.execute(passages.update().filter_by(report_id=report_id), row).rowcount:
        connection.execute(passages.insert(), {**row, "report_id": report_id})


def save_document(connection: sa.Connection, source: str, rows: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(passages.delete().filter_by(report_id=None, source=source))
    for batch in batches(rows):
        connection.execute(passages.insert(), [{**row, "source": source} for row in batch])


def count_passages(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(passages)) or 0


def passage_keys(connection: sa.Connection, but_for: int | None) -> Sequence[Row]:
    query = sa.select(passages.c.id, passages.c.terms, passages.c.model, passages.c.vector)
    return connection.execute(query.where(sa.func.coalesce(passages.c.report_id, 0) != (but_for or -1))).all()


def load_passages(connection: sa.Connection, ids: Collection[int]) -> dict[int, Row]:
    return {row.id: row for row in connection.execute(sa.select(*_SHOWN).where(passages.c.id.in_(ids)))}


def save_closest(connection: sa.Connection, report_id: int, closeness: Mapping[int, float]) -> None:
    connection.execute(closest.delete().filter_by(report_id=report_id))
    for each in load_passages(connection, list(closeness)):
        connection.execute(closest.insert(), {"report_id": report_id, "passage_id": each, "closeness": closeness[each]})


def closest_to(connection: sa.Connection, report_id: int) -> Sequence[Row]:
    query = sa.select(*_SHOWN).join(closest).where(closest.c.report_id == report_id)
    return connection.execute(query.order_by(closest.c.closeness.desc())).all()


def _is_by(model: str) -> sa.ColumnElement[bool]:
    """A machine without a model takes no vector away."""
    return passages.c.model == model if model else sa.true()
