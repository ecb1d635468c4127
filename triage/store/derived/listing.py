"""Lists of bugs, filtered and paged in the database so that their cost does not grow with it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, case, func, select

from triage.domain.drafts import DraftState
from triage.domain.history import ChangeKind
from triage.domain.places import Place
from triage.domain.report import ReportState
from triage.domain.runs import RunnerKind, Track
from triage.domain.status import Status
from triage.store.derived.cells import cells, facets, only_hunted, with_facet
from triage.store.derived.differences import known_places
from triage.store.records.drafts import FROM_A_PERSON, drafts
from triage.store.tables import bugs, filings, likenesses, reports, verdicts

# What changed comes first, and then what is still wrong.
_URGENCY = (
    *(Status.REGRESSED, Status.OPEN, Status.FLAKY, Status.PARTLY_FIXED, Status.FIXED),
    *(Status.NEEDS_INFO, Status.NEEDS_RUNNER, Status.NOT_REPRODUCED, Status.NOT_A_BUG),
)
NEEDS = ("claim", "draft", "answer", "duplicate")


@dataclass(frozen=True)
class Filter:
    """An empty part lets every bug through."""

    status: Sequence[str] = ()
    operator: str = ""
    # Where it fails, by measure or by report.
    chip: str = ""
    version: str = ""
    track: Track | None = None
    # One of NEEDS.
    needs: str = ""
    # Leaves out questions, requests and whatever else is not a bug.
    faults_only: bool = False


class Position(NamedTuple):
    version: str
    # Empty for none.
    driver: str


class Some(NamedTuple):
    """The first few of a longer list."""

    total: int
    items: list[Any]


def count_bugs(connection: Connection, wanted: Filter) -> int:
    return connection.scalar(select(func.count()).select_from(verdicts).where(*_conditions(wanted))) or 0


def list_bugs(connection: Connection, wanted: Filter, offset: int, limit: int, by_urgency: bool) -> list[int]:
    urgency = case({status.value: place for place, status in enumerate(_URGENCY)}, value=verdicts.c.status)
    hunted_last = only_hunted(verdicts.c.bug_id)
    order: list[Any] = [hunted_last, urgency, verdicts.c.bug_id.desc()] if by_urgency else [verdicts.c.bug_id]
    query = select(verdicts.c.bug_id).where(*_conditions(wanted)).order_by(*order).offset(offset).limit(limit)
    return list(connection.scalars(query))


def count_by_status(connection: Connection) -> dict[str, int]:
    counts = {row[0]: row[1] for row in connection.execute(select(verdicts.c.status, func.count()).group_by("status"))}
    return {status: counts[status] for status in _URGENCY if status in counts}


def count_by_track(connection: Connection, wanted: Filter) -> dict[Track, int]:
    """Of the bugs that were reported or run on each."""
    query = select(facets.c.value, func.count()).where(facets.c.kind == "track").group_by(facets.c.value)
    rows = connection.execute(query.where(*_conditions(wanted, facets.c.bug_id)))
    return {parse_track(text): count for text, count in rows}


def parse_track(text: str) -> Track:
    """From "product/runner/chip". Raises ValueError."""
    product, runner, chip = text.split("/")
    return Track(product, RunnerKind(runner), chip)


def facet_values(connection: Connection, kinds: Sequence[str]) -> dict[str, list[str]]:
    """Steps from each value to the next in the index, where DISTINCT would read a row for every bug."""
    found = {}
    for kind in kinds:
        least = select(func.min(facets.c.value).label("value")).filter_by(kind=kind)
        steps = least.cte(recursive=True)
        following = least.where(facets.c.value > steps.c.value).correlate(steps).scalar_subquery()
        steps = steps.union_all(select(following).where(steps.c.value.is_not(None)))
        found[kind] = list(filter(None, connection.scalars(select(steps))))
    return found


def positions_by_track(connection: Connection) -> dict[Track, list[Position]]:
    """Every toolkit and driver on which something has been run, oldest first."""
    found = defaultdict(list)
    for place in known_places(connection):
        found[place.track].append(Position(place.version, place.driver))
    return dict(sorted(found.items()))


def places_with_changes(connection: Connection, product: str, version: str) -> set[Place]:
    """Where a release has fixed or broken something."""
    query = select(cells.c.runner, cells.c.chip, cells.c.driver).filter_by(product=product, version=version)
    changed = query.where(cells.c.change.in_([ChangeKind.FIXED, ChangeKind.REGRESSED]), cells.c.shows_bug)
    # With DISTINCT, SQLite would leave the index and read all of the product's cells.
    return {Place(product, version, *row) for row in set(connection.execute(changed).all())}


def changed_in(connection: Connection, place: Place, change: str, limit: int) -> Some:
    """The newest bugs in which that confirmed change first shows there, each with its title and status."""
    changed = select(cells.c.bug_id).filter_by(change=change, **vars(place)).where(cells.c.shows_bug)
    return _newest(connection, changed, limit)


def needing(connection: Connection, need: str, limit: int) -> Some:
    """The newest bugs with that one of NEEDS, each with its title and status."""
    return _newest(connection, _needing(need), limit)


def briefs(connection: Connection, bug_ids: Sequence[int]) -> dict[int, Any]:
    """The title of each, and its status unless it has been merged."""
    query = select(bugs.c.id, bugs.c.title, verdicts.c.status).outerjoin(verdicts, verdicts.c.bug_id == bugs.c.id)
    return {row.id: row for row in connection.execute(query.where(bugs.c.id.in_(bug_ids)))}


def _newest(connection: Connection, bug_ids: Select[Any], limit: int) -> Some:
    bug_id = bug_ids.distinct().subquery().c[0]
    first = select(bug_id.label("id"), func.count().over().label("total"))
    chosen = first.order_by(only_hunted(bug_id), bug_id.desc()).limit(limit).subquery()
    query = select(chosen, bugs.c.title, verdicts.c.status).select_from(chosen.join(bugs, bugs.c.id == chosen.c.id))
    query = query.outerjoin(verdicts, verdicts.c.bug_id == bugs.c.id)
    rows = list(connection.execute(query.order_by(only_hunted(bugs.c.id), bugs.c.id.desc())))
    return Some(rows[0].total if rows else 0, rows)


def _needing(need: str) -> Select[Any]:
    if need == "claim":
        return with_facet("claim", "contradicted")
    if need == "answer":
        unanswered = reports.c.state == ReportState.UNANSWERED
        return select(filings.c.bug_id).join(reports).where(unanswered, FROM_A_PERSON)
    if need == "draft":
        return select(filings.c.bug_id).join(drafts).where(drafts.c.state.in_([DraftState.DRAFT, DraftState.TO_PASTE]))
    return select(likenesses.c.other_id).where(~likenesses.c.parted)


def _conditions(wanted: Filter, bug_id: ColumnElement[int] = verdicts.c.bug_id) -> list[ColumnElement[bool]]:
    track = "/".join(wanted.track or ())
    values = {"operator": wanted.operator, "chip": wanted.chip, "version": wanted.version, "track": track}
    among = [with_facet(kind, value) for kind, value in values.items() if value]
    among += [_needing(wanted.needs)] if wanted.needs else []
    among += [_with_status(wanted.status)] if wanted.status else []
    # As an expression, so that the rows are taken from an index of their own and not looked up one by one.
    conditions: list[ColumnElement[bool]] = [(bug_id + 0).in_(each) for each in among]
    return conditions + ([bug_id.not_in(_with_status([Status.NOT_A_BUG]))] if wanted.faults_only else [])


def _with_status(statuses: Sequence[str]) -> Select[Any]:
    own = verdicts.alias()
    return select(own.c.bug_id).where(own.c.status.in_(statuses))
