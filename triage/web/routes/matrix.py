"""The matrix: bugs by toolkit and driver version, one track at a time."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from triage.domain.products import TOOLKIT2, chip_for, version_key
from triage.domain.runs import RunnerKind, Track
from triage.domain.status import Status
from triage.errors import InputError
from triage.store.derived import listing
from triage.store.derived.listing import Filter
from triage.store.derived.verdicts import summaries
from triage.web.grid import grid_of, positions_for
from triage.web.visit import PageNumber, QueryText, Visit
from triage.workflows.bugs.verdicts import operator_facet

router = APIRouter()
_PER_PAGE = 50


def _filter(
    status: Annotated[list[str], Query(default_factory=list, max_length=20)],
    operator: QueryText = "",
    chip: QueryText = "",
    version: QueryText = "",
    track: QueryText = "",
    needs: QueryText = "",
) -> Filter:
    if unknown := set(status) - {"", *Status}:
        raise InputError("input.no-status", name=unknown.pop(), choices=list(Status))
    if needs and needs not in listing.NEEDS:
        raise InputError("web.no-need", name=needs, choices=listing.NEEDS)
    try:
        on = listing.parse_track(track) if track else None
    except ValueError:
        raise InputError("web.not-a-track", text=track) from None
    named = operator_facet(operator.strip())
    return Filter([each for each in status if each], named, chip.strip().lower(), version.strip(), on, needs)


BugFilter = Annotated[Filter, Depends(_filter)]


def _main_track_first(track: Track) -> tuple[object, ...]:
    """By no count, so that neither a filter nor a new bug changes the order."""
    is_another_chip = track.chip != chip_for(track.product, None)
    return track.product != TOOLKIT2, track.runner is not RunnerKind.SIMULATOR, is_another_chip, track


@router.get("/bugs")
def matrix(visit: Visit, wanted: BugFilter, page: PageNumber = 1) -> Response:
    is_filtered = replace(wanted, track=None) != Filter([])
    ticked = wanted.status
    # A regressed bug is open too.
    status = [*ticked, Status.REGRESSED] if Status.OPEN in ticked else ticked
    wanted = replace(wanted, status=status, faults_only=not (ticked or wanted.needs))
    with visit.database.read() as connection:
        by_track = listing.bugs_by_track(connection, replace(wanted, track=None))
        known = listing.positions_by_track(connection)
        choices = listing.facet_values(connection, ("operator", "chip", "version", "track"))
        ranked = sorted(map(listing.parse_track, choices.pop("track")), key=_main_track_first)
        track = wanted.track or next(iter(ranked), None)
        listed = by_track.get(track, []) if track else []
        bug_ids = listed[(page - 1) * _PER_PAGE : page * _PER_PAGE]
        found = summaries(connection, bug_ids)
    bugs = [found[bug_id] for bug_id in bug_ids if bug_id in found]
    grids = [grid_of(bug, track, bug.originals) for bug in bugs] if track else []
    choices = {kind: sorted(filter(None, {*values, getattr(wanted, kind)})) for kind, values in choices.items()}
    choices["version"].sort(key=version_key, reverse=True)
    return visit.page(
        "matrix.html",
        wanted=wanted,
        ticked=ticked,
        is_filtered=is_filtered,
        choices=choices,
        track=track,
        tracks=[(each, len(by_track.get(each, ()))) for each in dict.fromkeys([*ranked, track]) if each],
        grids=grids,
        positions=positions_for(grids, known.get(track, ()) if track else ()),
        paging=(page, _PER_PAGE, len(listed)),
    )
