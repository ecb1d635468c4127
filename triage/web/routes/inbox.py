"""The inbox, and the desk's score."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from sqlalchemy import Connection

from triage.domain.score import DAYS_SCORED, Score
from triage.store.database import Row
from triage.store.derived import inbox
from triage.store.derived.inbox import InboxFilter
from triage.store.derived.score import scores
from triage.store.records.actions import actions_on_report
from triage.web.visit import LARGEST_NUMBER, PageNumber, QueryText, Visit
from triage.workflows.bugs.edit import kind_named

router = APIRouter()
_PER_PAGE = 50

# The report that was dealt with on the page before.
After = Annotated[int | None, Query(ge=1, le=LARGEST_NUMBER)]


def _filter(kind: QueryText = "", owner: QueryText = "", unowned: bool = False) -> InboxFilter:
    return InboxFilter(kind_named(kind) or "", "" if unowned else owner, unowned)


Wanted = Annotated[InboxFilter, Depends(_filter)]


def last_done(connection: Connection, report_id: int | None) -> Row | None:
    return next(iter(actions_on_report(connection, report_id)), None) if report_id else None


@router.get("/inbox")
def inbox_page(visit: Visit, wanted: Wanted, page: PageNumber = 1, after: After = None) -> Response:
    with visit.database.read() as connection:
        tally = inbox.tally(connection, wanted)
        return visit.page(
            "inbox.html",
            wanted=wanted,
            tally=tally,
            entries=inbox.entries(connection, wanted, (page - 1) * _PER_PAGE, _PER_PAGE),
            paging=(page, _PER_PAGE, tally.by_kind[wanted.kind] if wanted.kind else tally.by_kind.total()),
            being_sent=inbox.count_being_sent(connection),
            done=last_done(connection, after),
        )


@router.get("/score")
def score_page(visit: Visit, days: Annotated[int, Query(ge=1, le=36_500)] = DAYS_SCORED) -> Response:
    with visit.database.read() as connection:
        by_kind = scores(connection, days)
    return visit.page("score.html", days=days, by_kind=by_kind, total=sum(by_kind.values(), Score()))
