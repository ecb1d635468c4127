"""The home page, and search."""

import re
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from triage.domain.history import ChangeKind
from triage.domain.places import Place
from triage.domain.products import PRODUCTS, TOOLKIT1, version_key
from triage.errors import InputError
from triage.reading.prose.versions import logged_versions
from triage.store.derived import inbox, listing
from triage.store.derived.differences import known_places
from triage.store.derived.inbox import InboxFilter
from triage.store.derived.listing import Some
from triage.store.derived.verdicts import summaries
from triage.store.service.boards import board_statuses
from triage.store.service.workers import service_status
from triage.web.forms import Form
from triage.web.routes.release import newest_step
from triage.web.visit import Visit
from triage.workflows.bugs.search import matches

router = APIRouter()
_SHOWN, _OTHER_PLACES, _RESULTS = 5, 2, 20
# Anything longer stays out of addresses, and so out of the browser's history.
_LONGEST_IN_AN_ADDRESS = 200


@dataclass(frozen=True)
class Release:
    place: Place
    # Empty while it is the only one that has been run.
    changes: dict[str, Some]
    comparison: str


@router.get("/")
def home(visit: Visit) -> Response:
    with visit.database.read() as connection:
        return visit.page(
            "home.html",
            counts=listing.count_by_status(connection),
            releases=_newest_releases(connection),
            waiting=inbox.tally(connection, InboxFilter()).by_kind.total(),
            oldest=inbox.entries(connection, InboxFilter(), 0, _SHOWN),
            needs={need: listing.needing(connection, need, _SHOWN) for need in ("claim", "duplicate")},
            service=service_status(connection, errors=0),
            faulty_boards=[status for status in board_statuses(connection) if status.faults],
        )


@router.get("/search")
def search_words(visit: Visit, q: Annotated[str, Query()] = "") -> Response:
    if not q.strip():
        return RedirectResponse("/", 303)
    if number := re.fullmatch(r"(?:#|bug ?#?)?([1-9][0-9]{0,8})", q.strip(), re.IGNORECASE):
        with visit.database.read() as connection:
            if listing.briefs(connection, [int(number[1])]):
                return RedirectResponse(f"/bugs/{number[1]}", 303)
    with visit.database.read() as connection:
        try:
            best = matches(connection, q, _RESULTS)
        except InputError:
            best = {}
        known = summaries(connection, list(best))
    found = [(known[bug_id], match) for bug_id, match in best.items() if bug_id in known]
    logged = next((mention for mention, _ in logged_versions(q)), None) if found else None
    theirs = {"product": logged.product or TOOLKIT1, "version": logged.version} if logged else {}
    to_them = f"?{urlencode({'to': 'new', **theirs})}"
    return visit.page("search.html", query=q, found=found, to_them=to_them, is_cut=len(found) == _RESULTS)


@router.post("/search")
def search_pasted(visit: Visit, fields: Form) -> Response:
    text = fields["q"].strip()
    if len(text) <= _LONGEST_IN_AN_ADDRESS and "\n" not in text:
        return RedirectResponse(visit.here + visit.link(q=text, lang=visit.request.query_params.get("lang")), 303)
    return search_words(visit, text)


def _newest_releases(connection: Connection) -> list[Release]:
    """Of each product: on its main track, and on a few others if it has changed something there."""
    known, releases = known_places(connection), []
    for product in reversed(list(PRODUCTS)):
        places = [place for place in known if place.product == product]
        if step := newest_step(places):
            changed = listing.places_with_changes(connection, product, step[1].version) - {step[1]}
            others = [place for place in reversed(places) if place in changed][:_OTHER_PLACES]
            steps = [step, *filter(None, (newest_step([p for p in places if p.precedes(o)] + [o]) for o in others))]
            releases += [_release(connection, *each) for each in steps]
        elif places:
            releases.append(Release(max(places, key=lambda place: version_key(place.version)), {}, ""))
    return releases


def _release(connection: Connection, before: Place, after: Place) -> Release:
    kinds = ChangeKind.REGRESSED, ChangeKind.FIXED
    changes = {str(kind): listing.changed_in(connection, after, kind, _SHOWN) for kind in kinds}
    return Release(after, changes, f"/release?{urlencode({'before': before, 'after': after})}")
