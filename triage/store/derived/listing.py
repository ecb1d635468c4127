"""Lists of bugs, filtered in the database by its indexes alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, Text, cast, func, intersect, select

from triage.domain.drafts import DraftState
from triage.domain.history import ChangeKind
from triage.domain.places import Place
from triage.domain.report import ReportState
from triage.domain.runs import RunnerKind, Track
from triage.domain.status import Status
from triage.store.derived.cells import cells, facets, with_facet
from triage.store.derived.differences import known_places
from triage.store.derived.verdicts import only_hunted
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


def list_bugs(connection: Connection, wanted: Filter, offset: int, limit: int) -> list[int]:
    """By number."""
    query = select(verdicts.c.bug_id).where(*_conditions(wanted)).order_by(verdicts.c.bug_id)
    return list(connection.scalars(query.offset(offset).limit(limit)))


def count_by_status(connection: Connection) -> dict[str, int]:
    counts = {row[0]: row[1] for row in connection.execute(select(verdicts.c.status, func.count()).group_by("status"))}
    return {status: counts[status] for status in _URGENCY if status in counts}


def bugs_by_track(connection: Connection, wanted: Filter) -> dict[Track, list[int]]:
    """Those that were reported or run on each: the urgent first, then the newest, and a hunt's own last."""
    groups = verdicts.c.tracks, verdicts.c.only_hunted, verdicts.c.status
    # As one text for each group, since a row for each bug would cost more than all the rest of the page.
    query = select(*groups, func.aggregate_strings(cast(verdicts.c.bug_id, Text), " ")).group_by(*groups)
    ranked: dict[Track, dict[tuple[bool, int], list[int]]] = defaultdict(lambda: defaultdict(list))
    for tracks, is_hunted, status, numbers in connection.execute(query.where(*_conditions(wanted))):
        bug_ids = list(map(int, numbers.split()))
        for track in tracks.splitlines():
            ranked[parse_track(track)][is_hunted, _URGENCY.index(status)] += bug_ids
    return {
        track: [bug_id for rank in sorted(ranks) for bug_id in sorted(ranks[rank], reverse=True)]
        for track, ranks in ranked.items()
    }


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


def _conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    track = "/".join(wanted.track or ())
    values = {"operator": wanted.operator, "chip": wanted.chip, "version": wanted.version, "track": track}
    among = [with_facet(kind, value) for kind, value in values.items() if value]
    among += [_needing(wanted.needs)] if wanted.needs else []
    # One set, against an expression, so that each part is read once from its index and no row is looked up by itself.
    conditions: list[ColumnElement[bool]] = [(verdicts.c.bug_id + 0).in_(intersect(*among))] if among else []
    conditions += [verdicts.c.status.in_(wanted.status)] if wanted.status else []
    return conditions + ([verdicts.c.status != Status.NOT_A_BUG] if wanted.faults_only else [])
