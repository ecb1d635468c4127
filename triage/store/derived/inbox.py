"""The reports that need a person: the unanswered ones, and those with a reply to approve, paste or see to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from triage.domain.drafts import PENDING, DraftState, Task, task_for
from triage.domain.report import ReportState
from triage.domain.views import BugView
from triage.store.database import Row, batches
from triage.store.records.drafts import FROM_A_PERSON, drafts, drafts_by_report
from triage.store.tables import filings, reports

# As it was read, until its bugs are filed.
KIND = sa.func.coalesce(reports.c.judged_kind, reports.c.kind)

_FOR_THE_WORKER = drafts.c.state.in_([DraftState.APPROVED, DraftState.POSTING])
_WITH_THE_WORKER = _FOR_THE_WORKER & drafts.c.error.is_(None)
_WITH_STAFF = drafts.c.state.in_(PENDING) & ~_WITH_THE_WORKER
_BEING_SENT = sa.select(filings.c.report_id).join(drafts).where(_WITH_THE_WORKER).correlate(None)
_UNANSWERED = (reports.c.state == ReportState.UNANSWERED) & reports.c.id.not_in(_BEING_SENT)
_COLUMNS = reports.c.id, reports.c.owner, KIND.label("kind")
_WAITING = sa.union_all(
    sa.select(*_COLUMNS, reports.c.asked_at.label("since")).where(_UNANSWERED, FROM_A_PERSON),
    # Such as the news of a fix, for a customer who has had an answer.
    sa.select(*_COLUMNS, sa.func.min(drafts.c.drafted_at))
    .select_from(drafts.join(filings).join(reports))
    .where(_WITH_STAFF, ~_UNANSWERED)
    .group_by(reports.c.id),
).subquery("waiting")


@dataclass(frozen=True)
class InboxFilter:
    """An empty part lets every report through."""

    kind: str = ""
    owner: str = ""
    unowned: bool = False

    def takes_owner(self, owner: str | None) -> bool:
        return owner is None if self.unowned else self.owner in ("", owner)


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


def waiting(connection: sa.Connection) -> Sequence[Row]:
    """`id`, `owner`, `kind` and `since` of each, the oldest first. Read once, for a page's counts and its entries."""
    return connection.execute(sa.select(_WAITING).order_by(_WAITING.c.since, _WAITING.c.id)).all()


def tally(rows: Sequence[Row], wanted: InboxFilter) -> Tally:
    """Each count is of what the other part of the filter lets through."""
    found = Tally(Counter(), Counter(), rows[0].since if rows else None)
    for (owner, kind), count in Counter((owner, kind) for _, owner, kind, _ in rows).items():
        if wanted.takes_owner(owner):
            found.by_kind[kind] += count
        if wanted.kind in ("", kind):
            found.by_owner[owner] += count
    return found


def entries(
    connection: sa.Connection, rows: Sequence[Row], wanted: InboxFilter, offset: int, limit: int
) -> list[Entry]:
    passing = (row for row in rows if wanted.kind in ("", row[2]) and wanted.takes_owner(row[1]))
    page = {row.id: row for row in islice(passing, offset, offset + limit)}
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
    query = _filtered(wanted).with_only_columns(_WAITING.c.id).where(_WAITING.c.id != report_id)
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


def _filtered(wanted: InboxFilter) -> sa.Select[Any]:
    query = sa.select(_WAITING).where(*([_WAITING.c.kind == wanted.kind] if wanted.kind else []))
    return query.where(_WAITING.c.owner == (wanted.owner or None)) if wanted.owner or wanted.unowned else query
