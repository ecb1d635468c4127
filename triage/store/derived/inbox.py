"""The reports that need a person: the unanswered ones, and those with a reply to approve, paste or see to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from triage.domain.drafts import PENDING, DraftState, Task, task_for
from triage.domain.report import ReportState
from triage.domain.views import BugView
from triage.store.database import batches
from triage.store.records.drafts import FROM_A_PERSON, drafts, drafts_by_report
from triage.store.tables import filings, reports

# As it was read, until its bugs are filed.
KIND = sa.func.coalesce(reports.c.judged_kind, reports.c.kind)

_FOR_THE_WORKER = DraftState.APPROVED, DraftState.POSTING
_WITH_THE_WORKER = drafts.c.state.in_(_FOR_THE_WORKER) & drafts.c.error.is_(None)
_DRAFTS = sa.select(filings.c.report_id, drafts.c.drafted_at).join_from(filings, drafts).correlate(None)
# In two parts, as the index answers the first by itself and the second is rare.
_WITH_STAFF = sa.union_all(
    _DRAFTS.where(drafts.c.state.in_([each for each in PENDING if each not in _FOR_THE_WORKER])),
    _DRAFTS.where(drafts.c.state.in_(_FOR_THE_WORKER), drafts.c.error.is_not(None)),
).subquery()
_BEING_SENT = _DRAFTS.with_only_columns(filings.c.report_id).where(_WITH_THE_WORKER)
_UNANSWERED = (reports.c.state == ReportState.UNANSWERED) & reports.c.id.not_in(_BEING_SENT)
# Such as the news of a fix, for a customer who has had an answer.
_NEWS = (
    sa.select(_WITH_STAFF.c.report_id, sa.func.min(_WITH_STAFF.c.drafted_at).label("since"))
    .where(_WITH_STAFF.c.report_id.not_in(sa.select(reports.c.id).where(_UNANSWERED).correlate(None)))
    .group_by(_WITH_STAFF.c.report_id)
).subquery()
_COLUMNS = reports.c.id, reports.c.owner, KIND.label("kind")
_WAITING = sa.union_all(
    sa.select(*_COLUMNS, reports.c.asked_at.label("since")).where(_UNANSWERED, FROM_A_PERSON),
    sa.select(*_COLUMNS, _NEWS.c.since).join_from(_NEWS, reports, reports.c.id == _NEWS.c.report_id),
).subquery("waiting")


@dataclass(frozen=True)
class InboxFilter:
    """An empty part lets every report through."""

    kind: str = ""
    owner: str = ""
    unowned: bool = False

    @property
    def on_kind(self) -> sa.ColumnElement[bool]:
        return _WAITING.c.kind == self.kind if self.kind else sa.true()

    @property
    def on_owner(self) -> sa.ColumnElement[bool]:
        return _WAITING.c.owner == (self.owner or None) if self.owner or self.unowned else sa.true()


class Tally(NamedTuple):
    by_kind: Counter[str]
    # None stands for nobody.
    by_owner: Counter[str | None]
    # Since when the report that has waited longest has waited.
    oldest: float | None


class Entry(NamedTuple):
    id: int
    owner: str | None
    kind: str
    since: float
    title: str
    task: Task


def tally(connection: sa.Connection, wanted: InboxFilter) -> Tally:
    """Each count is of what the other part of the filter lets through."""
    groups = _WAITING.c.kind, _WAITING.c.owner
    counts = sa.func.count().filter(wanted.on_owner), sa.func.count().filter(wanted.on_kind)
    rows = connection.execute(sa.select(*groups, *counts, sa.func.min(_WAITING.c.since)).group_by(*groups)).all()
    found = Tally(Counter(), Counter(), min((row[-1] for row in rows), default=None))
    for kind, owner, of_the_owner, of_the_kind, _ in rows:
        found.by_kind[kind] += of_the_owner
        found.by_owner[owner] += of_the_kind
    return found._replace(by_kind=+found.by_kind, by_owner=+found.by_owner)


def entries(connection: sa.Connection, wanted: InboxFilter, offset: int, limit: int) -> list[Entry]:
    """The oldest first."""
    in_order = sa.select(_WAITING).where(wanted.on_kind, wanted.on_owner).order_by(_WAITING.c.since, _WAITING.c.id)
    page = {row.id: row for row in connection.execute(in_order.offset(offset).limit(limit))}
    query = sa.select(reports.c.id, reports.c.title, reports.c.state).where(reports.c.id.in_(page))
    told, theirs = {row.id: row for row in connection.execute(query)}, drafts_by_report(connection, page)
    return [
        Entry(number, owner, kind, since, told[number].title, task_for(ReportState(told[number].state), theirs[number]))
        for number, owner, kind, since in page.values()
    ]


def waiting_since(connection: sa.Connection, report_id: int) -> float | None:
    """None for a report that is not in the inbox."""
    found: float | None = connection.scalar(sa.select(_WAITING.c.since).where(_WAITING.c.id == report_id))
    return found


def neighbour(
    connection: sa.Connection, wanted: InboxFilter, user: str, report_id: int, since: float | None, back: bool = False
) -> int | None:
    """The report after that one, or before it, going round at the end. Colleagues' are left to them unless `wanted`."""
    query = sa.select(_WAITING.c.id).where(wanted.on_kind, wanted.on_owner, _WAITING.c.id != report_id)
    if not wanted.owner:
        query = query.where(_WAITING.c.owner.is_(None) | (_WAITING.c.owner == user))
    order = [sa.tuple_(_WAITING.c.since, _WAITING.c.id) < (since or 0.0, report_id), _WAITING.c.since, _WAITING.c.id]
    found: int | None = connection.scalar(query.order_by(*(map(sa.desc, order) if back else order)).limit(1))
    return found


def count_being_sent(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(_WITH_THE_WORKER)) or 0


def save_kinds(connection: sa.Connection, bugs: Sequence[BugView]) -> None:
    kinds = {report.id: report.kind for bug in bugs for report in bug.reports}
    for batch in batches(list(kinds)):
        for report_id, kind in connection.execute(sa.select(reports.c.id, KIND).where(reports.c.id.in_(batch))).all():
            if kind != kinds[report_id]:
                connection.execute(reports.update().filter_by(id=report_id), {"judged_kind": kinds[report_id]})
