"""Which bugs a comparison of two environments leaves out, and who has reported the others."""

from collections.abc import Sequence

import sqlalchemy as sa

from triage.domain.places import Place
from triage.domain.status import Status
from triage.store.database import Row, batches
from triage.store.derived.cells import cells, facets
from triage.store.derived.differences import CONCLUSIVE, at
from triage.store.records.drafts import FROM_A_PERSON
from triage.store.tables import bugs, filings, reports, verdicts


def bugs_with_status(connection: sa.Connection, status: Status) -> list[int]:
    return list(connection.scalars(sa.select(verdicts.c.bug_id).filter_by(status=status)))


def bugs_failing_only_elsewhere(connection: sa.Connection, places: Sequence[Place]) -> list[int]:
    """Those that have failed with another product or kind of runner, and never with these."""
    failing = sa.select(facets.c.bug_id).filter_by(kind="fails-with")
    is_here = facets.c.value.in_({f"{place.product} {place.runner}" for place in places})
    return sorted(connection.scalars(failing.where(~is_here).except_(failing.where(is_here))))


def bugs_without_cells(connection: sa.Connection, places: Sequence[Place]) -> list[int]:
    standing = sa.select(verdicts.c.bug_id).where(verdicts.c.status != Status.NOT_A_BUG)
    run = (sa.select(cells.c.bug_id).where(at(cells, place)) for place in places)
    return list(connection.scalars(standing.except_(*run)))


def unpaired_cells(connection: sa.Connection, before: Place, after: Place) -> Sequence[Row]:
    """`bug_id`, `reproducer_id`, and the outcome on each side or None, where a side says nothing."""
    columns = cells.c.bug_id, cells.c.reproducer_id, cells.c.outcome
    both = sa.union_all(
        *(
            sa.select(*columns, sa.literal(side).label("side")).where(at(cells, each))
            for side, each in enumerate((before, after))
        )
    ).subquery()
    outcomes = [sa.func.max(sa.case((both.c.side == side, both.c.outcome))) for side in (0, 1)]
    query = sa.select(both.c.bug_id, both.c.reproducer_id, *outcomes).group_by(both.c.bug_id, both.c.reproducer_id)
    return connection.execute(query.having(sa.func.count().filter(both.c.outcome.in_(CONCLUSIVE)) < 2)).all()


def headings(connection: sa.Connection, bug_ids: Sequence[int]) -> dict[int, Row]:
    """Each with `title` and `status`."""
    query = sa.select(bugs.c.id, bugs.c.title, verdicts.c.status).join(verdicts)
    return {row.id: row for batch in batches(bug_ids) for row in connection.execute(query.where(bugs.c.id.in_(batch)))}


def reporters(connection: sa.Connection, bug_ids: Sequence[int]) -> list[Row]:
    """`bug_id`, `report_id`, `source`, `title` and `state` of each person's report of these bugs, with its `status`."""
    query = sa.select(filings.c.bug_id, filings.c.report_id, reports.c.source, reports.c.title, reports.c.state)
    query = (
        query.add_columns(verdicts.c.status).select_from(filings).join(verdicts, verdicts.c.bug_id == filings.c.bug_id)
    )
    query = (
        query.join(reports, reports.c.id == filings.c.report_id)
        .where(FROM_A_PERSON)
        .distinct()
        .order_by(filings.c.bug_id, filings.c.report_id)
    )
    return [row for batch in batches(bug_ids) for row in connection.execute(query.where(filings.c.bug_id.in_(batch)))]
