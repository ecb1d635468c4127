"""Stored replies. Each hangs on its report's filing, and so follows the report when bugs are merged."""

import uuid
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from triage.domain.drafts import PENDING, Draft, DraftState
from triage.domain.report import NOT_POSTED
from triage.errors import InputError
from triage.store.columns import StoredMessage
from triage.store.database import insert, now, storable
from triage.store.tables import filings, metadata, posts, reports

drafts = sa.Table(
    "drafts",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("filing_id", sa.Integer, sa.ForeignKey("filings.id"), nullable=False, index=True),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("facts", sa.Text),
    sa.Column("posts", sa.Integer, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("proposed", sa.Text),
    sa.Column("needs_person", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("lang", sa.Text, nullable=False),
    sa.Column("markup", sa.Text, nullable=False),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("asks", sa.Boolean, nullable=False),
    sa.Column("edited_by", sa.Text),
    sa.Column("decided_by", sa.Text),
    sa.Column("decided_at", sa.Double),
    sa.Column("posted_url", sa.Text),
    sa.Column("error", StoredMessage),
    sa.Column("drafted_at", sa.Double, nullable=False),
    sa.Index("ix_drafts_waiting", "state", "filing_id", "drafted_at"),
)

FROM_A_PERSON = sa.and_(*(reports.c.key.not_like(f"{origin}:%") for origin in NOT_POSTED))
# As an expression, or SQLite would go through all drafts in a state to find one report's or bug's.
STATE_OF_A_FEW = drafts.c.state + ""

_DRAFTS = sa.select(
    *(column for column in drafts.c if column.name != "filing_id"),
    *(filings.c.report_id, filings.c.bug_id, reports.c.key, reports.c.source, reports.c.title),
).select_from(drafts.join(filings).join(reports))


class Conversation(NamedTuple):
    """One customer's report, as far as it is about one bug."""

    bug_id: int
    report_id: int
    filing_id: int
    posts: int


def list_drafts(
    connection: sa.Connection, states: Collection[str] = PENDING, bug_ids: Sequence[int] | None = None
) -> list[Draft]:
    """The newest first. No states stands for all."""
    query, states = _DRAFTS.order_by(drafts.c.id.desc()), states or list(DraftState)
    if bug_ids is None:
        return _load(connection, query.where(drafts.c.state.in_(states)))
    return _load(connection, query.where(filings.c.bug_id.in_(bug_ids), STATE_OF_A_FEW.in_(states)))


def drafts_in(connection: sa.Connection, report_key: str) -> list[Draft]:
    """The oldest first."""
    return _load(connection, _DRAFTS.where(reports.c.key == report_key).order_by(drafts.c.id))


def drafts_for(connection: sa.Connection, bug_id: int, report_id: int) -> list[Draft]:
    """The newest first."""
    theirs = _DRAFTS.where(filings.c.bug_id == bug_id, filings.c.report_id == report_id)
    return _load(connection, theirs.order_by(drafts.c.id.desc()))


def drafts_by_report(connection: sa.Connection, report_ids: Collection[int]) -> dict[int, list[Draft]]:
    found: dict[int, list[Draft]] = {report_id: [] for report_id in report_ids}
    for draft in _load(connection, _DRAFTS.where(filings.c.report_id.in_(report_ids))):
        found[draft.report_id].append(draft)
    return found


def load_draft(connection: sa.Connection, draft_id: int) -> Draft:
    for draft in _load(connection, _DRAFTS.where(drafts.c.id == draft_id)):
        return draft
    raise InputError("input.no-draft", draft=draft_id)


def save_draft(connection: sa.Connection, **fields: Any) -> int:
    return insert(
        connection, drafts, token=uuid.uuid4().hex, state=DraftState.DRAFT, drafted_at=now(connection), **fields
    )


def update_draft(connection: sa.Connection, draft_id: int, **fields: Any) -> None:
    connection.execute(drafts.update().filter_by(id=draft_id), fields)


def discard_undecided(connection: sa.Connection, report_id: int, by: str) -> list[Draft]:
    """Returns them as they were."""
    undecided = _load(connection, _DRAFTS.where(filings.c.report_id == report_id, STATE_OF_A_FEW == DraftState.DRAFT))
    for draft in undecided:
        decision = {"state": DraftState.DISCARDED, "decided_by": storable(by), "decided_at": now(connection)}
        update_draft(connection, draft.id, **decision)
    return undecided


def conversations_about(connection: sa.Connection, bug_ids: Sequence[int]) -> list[Conversation]:
    """Of the reports that have been read, and have a post to reply to."""
    return [
        each for each in _conversations(connection, filings.c.bug_id.in_(bug_ids) & reports.c.is_read) if each.posts
    ]


def conversations_of(connection: sa.Connection, report_id: int) -> list[Conversation]:
    return _conversations(connection, filings.c.report_id == report_id)


def _conversations(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[Conversation]:
    count = sa.select(sa.func.count()).where(posts.c.report_id == filings.c.report_id).scalar_subquery()
    pair = filings.c.bug_id, filings.c.report_id
    query = sa.select(*pair, sa.func.min(filings.c.id), count).join(reports).group_by(*pair)
    return [Conversation(*row) for row in connection.execute(query.where(wanted, FROM_A_PERSON).order_by(*pair[::-1]))]


def posts_in(connection: sa.Connection, report_id: int) -> int:
    return connection.execute(sa.select(sa.func.count()).where(posts.c.report_id == report_id)).scalar_one()


def _load(connection: sa.Connection, query: sa.Select[Any]) -> list[Draft]:
    return [Draft(**{**row._asdict(), "state": DraftState(row.state)}) for row in connection.execute(query)]
