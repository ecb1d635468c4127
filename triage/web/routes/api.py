"""The JSON API, and /healthz."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import JSONResponse
from sqlalchemy import select

from triage.domain.places import Place
from triage.errors import TriageError
from triage.messages import Language
from triage.messages.markup import Markup
from triage.presentation.bug_json import bug_json
from triage.presentation.diff_json import comparison_json
from triage.presentation.reply_json import reply_json
from triage.presentation.service_json import public_board_json, request_json, status_json
from triage.presentation.support_json import support_table_json
from triage.store.derived import listing
from triage.store.derived.differences import known_places
from triage.store.derived.verdicts import views
from triage.store.records.trials import operator_list
from triage.store.service.boards import board_statuses
from triage.store.service.workers import service_status
from triage.web import schemas
from triage.web.finding import find_bug
from triage.web.routes.matrix import BugFilter
from triage.web.routes.requests import find_request, rerun_bug
from triage.web.visit import LARGEST_NUMBER, PageNumber, PathNumber, QueryText, Visit
from triage.workflows.answering.measuring import checked_chip
from triage.workflows.bugs.diff import compare
from triage.workflows.bugs.search import search
from triage.workflows.replies.reply import draft_reply
from triage.workflows.service.requests import request_add

router = APIRouter()
Limit = Annotated[int, Query(ge=1, le=200)]


@dataclass(frozen=True)
class NewPost:
    url: str = ""
    text: str = ""


# The JSON is the commands' own. The models in `schemas` only describe it, and a test holds the two together.
@router.get("/api/bugs", response_model=schemas.BugPage)
def list_bugs(visit: Visit, wanted: BugFilter, page: PageNumber = 1, per_page: Limit = 50) -> Response:
    """Bugs by number, a page at a time, with the matrix's filters."""
    with visit.database.read() as connection:
        total = listing.count_bugs(connection, wanted)
        bug_ids = listing.list_bugs(connection, wanted, (page - 1) * per_page, per_page)
        found = list(views(connection, bug_ids).values())
    bugs = list(map(bug_json, found))
    following = f"/api/bugs{visit.link(page=page + 1)}" if page * per_page < total else None
    return JSONResponse({"bugs": bugs, "total": total, "page": page, "per_page": per_page, "next": following})


@router.get("/api/bugs/{number}", response_model=schemas.Bug)
def show_bug(visit: Visit, number: PathNumber) -> Response:
    """What `triage show --json` prints. A merged bug gives the one that it is part of."""
    return JSONResponse(bug_json(find_bug(visit, number)))


@router.get("/api/bugs/{number}/reply", response_model=schemas.Reply)
def reply(
    visit: Visit,
    number: PathNumber,
    report: int | None = None,
    lang: Language | None = None,
    markup: Markup | None = None,
) -> Response:
    """The answer to one of a bug's reports, by default the newest."""
    found = draft_reply(visit.database, find_bug(visit, number).id, report, lang, markup)
    return JSONResponse({"bug_id": found.bug_id, "report_id": found.report_id, **reply_json(found)})


@router.get("/api/search", response_model=list[schemas.Found])
def search_words(visit: Visit, q: str, limit: Limit = 20) -> Response:
    """Bugs that match words, an operator or an error, the best first."""
    return JSONResponse([{**bug_json(bug), "match": match} for bug, match in search(visit.database, q, limit)])


@router.post("/api/search", response_model=list[schemas.Found])
def search_log(visit: Visit, q: Annotated[str, Body(embed=True)], limit: Limit = 20) -> Response:
    """The same, for a log that is too long for an address."""
    return search_words(visit, q, limit)


@router.get("/api/environments")
def environments(visit: Visit) -> list[str]:
    """Every environment that has been run in."""
    with visit.database.read() as connection:
        return list(map(str, known_places(connection)))


@router.get("/api/diff", response_model=dict[str, Any])
def diff(visit: Visit, before: QueryText, after: QueryText) -> Response:
    """What `triage diff --json` prints."""
    with visit.database.read() as connection:
        return JSONResponse(comparison_json(compare(connection, Place.parse(before), Place.parse(after))))


@router.get("/api/operators", response_model=dict[str, Any])
def operators(visit: Visit, chip: QueryText = "", lang: Language = "en") -> Response:
    """Every operator that has been measured for a chip, by release, as `triage supports --json` prints it."""
    chip = checked_chip(chip)
    with visit.database.read() as connection:
        return JSONResponse(support_table_json(operator_list(connection, chip), chip, lang))


@router.get("/api/runners")
def runners(visit: Visit) -> dict[str, Any]:
    """Workers, queues, last errors and boards."""
    with visit.database.read() as connection:
        boards = list(map(public_board_json, board_statuses(connection)))
        return {**status_json(service_status(connection)), "boards": boards}


@router.post("/api/reports", status_code=202)
def add(visit: Visit, post: NewPost) -> schemas.WorkRequest:
    """Hands a thread's address or a post's text to the worker."""
    return request(visit, request_add(visit.database, visit.user, post.url, post.text))


@router.post("/api/reruns", status_code=202)
def rerun(visit: Visit, bug: Annotated[int, Body(embed=True, ge=1, le=LARGEST_NUMBER)]) -> schemas.WorkRequest:
    """Asks the worker to run a bug again."""
    return request(visit, rerun_bug(visit, bug))


@router.get("/api/requests/{number}")
def request(visit: Visit, number: PathNumber) -> schemas.WorkRequest:
    """How far the worker has got with a request."""
    return schemas.WorkRequest(**request_json(find_request(visit, number)), worker_running=visit.is_worker_running())


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", responses={503: {"description": "The database does not answer."}})
def health(visit: Visit) -> Response:
    """Whether the database answers. It needs no login."""
    try:
        with visit.database.read() as connection:
            connection.execute(select(1))
    except TriageError:
        return JSONResponse({"status": "the database does not answer"}, 503)
    return JSONResponse({"status": "ok"})


@router.get("/api", include_in_schema=False)
def reference(visit: Visit) -> Response:
    return visit.page("api.html", paths=visit.request.app.openapi()["paths"])
