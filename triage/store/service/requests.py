"""What people ask the worker to do: add a post, or rerun bugs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import sqlalchemy as sa

from triage.domain.corrections import Corrections
from triage.domain.status import Status
from triage.errors import InputError
from triage.messages import Message, verbatim
from triage.store.columns import StoredJSON, StoredMessage, decode, encode
from triage.store.database import Row, insert, now, storable, storable_message
from triage.store.tables import metadata

_NO_PROGRESS = verbatim("")


class RequestKind(StrEnum):
    ADD = "add"
    RERUN = "rerun"


class RequestState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True)
class RequestArguments:
    # To add: the thread's address, unless the post is among the files, and the facts that staff gave with it.
    url: str = ""
    given: Corrections = field(default_factory=Corrections)
    # To rerun: one bug, or all for None, and whether to run again what has been run.
    bug: int | None = None
    force: bool = False
    # To add the files to a report that is stored, and no post.
    report: int | None = None


@dataclass(frozen=True)
class AddResult:
    report: int
    # What to ask the poster for.
    missing: tuple[Message, ...]
    bugs: tuple[int, ...]


@dataclass(frozen=True)
class ChangedBug:
    id: int
    was: str | None
    status: Status
    title: Message
    summary: Message


@dataclass(frozen=True)
class RerunResult:
    """It grows as the request's jobs end."""

    runs: int = 0
    bugs: int = 0
    changed: tuple[ChangedBug, ...] = ()
    faults: tuple[Message, ...] = ()
    # The newest run when the request was begun. A cell with a later one has been run again, whichever job did it.
    after_run: int = 0


@dataclass(frozen=True)
class Request:
    id: int
    kind: str
    # The asker's own words: a post's first line, its address or its files' names.
    summary: str
    arguments: RequestArguments
    asked_by: str
    state: str
    progress: Message
    error: Message | None
    result: AddResult | RerunResult | None
    asked_at: float
    finished_at: float | None

    @property
    def title(self) -> Message:
        if self.kind == RequestKind.ADD:
            return verbatim(self.summary)
        return Message("request.one-bug", bug=self.arguments.bug) if self.arguments.bug else Message("request.all-bugs")


requests = sa.Table(
    "requests",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("arguments", StoredJSON(RequestArguments), nullable=False),
    sa.Column("asked_by", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("progress", StoredMessage, nullable=False),
    sa.Column("error", StoredMessage),
    # Its type follows from the kind.
    sa.Column("result", StoredJSON(dict)),
    sa.Column("asked_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
)

# The post first, then its attachments. They stay until a report holds them, or for a week if none does.
request_files = sa.Table(
    "request_files",
    metadata,
    sa.Column("request_id", sa.Integer, sa.ForeignKey("requests.id"), primary_key=True),
    sa.Column("place", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

_OPEN = requests.c.state.in_([RequestState.QUEUED, RequestState.RUNNING])


def save_request(
    connection: sa.Connection,
    kind: RequestKind,
    summary: str,
    arguments: RequestArguments,
    asked_by: str,
    files: Sequence[tuple[str, bytes]] = (),
) -> int:
    texts = {"summary": storable(summary, 200), "asked_by": storable(asked_by, 200), "progress": _NO_PROGRESS}
    asked = {"kind": kind, "arguments": arguments, "state": RequestState.QUEUED, "asked_at": now(connection)}
    request_id = insert(connection, requests, **asked, **texts)
    for place, (name, data) in enumerate(files):
        connection.execute(request_files.insert().values(request_id=request_id, place=place, name=name, data=data))
    return request_id


def load_request(connection: sa.Connection, request_id: int) -> Request:
    row = connection.execute(sa.select(requests).filter_by(id=request_id)).first()
    if row is None:
        raise InputError("request.unknown", number=request_id)
    return _request(row)


def list_requests(connection: sa.Connection, limit: int = 50) -> list[Request]:
    """The newest first."""
    return list(map(_request, connection.execute(sa.select(requests).order_by(requests.c.id.desc()).limit(limit))))


def last_request_id(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(requests.c.id))) or 0


def open_requests(connection: sa.Connection) -> list[Request]:
    return list(map(_request, connection.execute(sa.select(requests).where(_OPEN).order_by(requests.c.id))))


def unfulfilled_for(connection: sa.Connection, report_id: int) -> list[Request]:
    """Those that are to add files to it, or have failed to."""
    states = [RequestState.QUEUED, RequestState.RUNNING, RequestState.FAILED]
    theirs = sa.type_coerce(requests.c.arguments, sa.JSON)["report"].as_integer() == report_id
    query = sa.select(requests).where(requests.c.state.in_(states), theirs).order_by(requests.c.id)
    return list(map(_request, connection.execute(query)))


def files_of_request(connection: sa.Connection, request_id: int) -> list[tuple[str, bytes]]:
    query = sa.select(request_files).filter_by(request_id=request_id).order_by(request_files.c.place)
    return [(row.name, bytes(row.data)) for row in connection.execute(query)]


def note_progress(connection: sa.Connection, request_id: int, step: Message, result: RerunResult | None = None) -> None:
    fields = {"state": RequestState.RUNNING, "progress": storable_message(step, 500)}
    still_open = requests.update().where(requests.c.id == request_id, _OPEN)
    connection.execute(still_open, {**fields, "result": result} if result else fields)


def queue_again(connection: sa.Connection, request_ids: Collection[int]) -> None:
    connection.execute(requests.update().where(requests.c.id.in_(request_ids), _OPEN), {"state": RequestState.QUEUED})


def finish_request(
    connection: sa.Connection, request_id: int, result: AddResult | RerunResult | None, error: Message | None = None
) -> None:
    """With a result it is done, though an error may tell of a part that is not. Without one it has failed."""
    fields = {
        "state": RequestState.DONE if result else RequestState.FAILED,
        "progress": _NO_PROGRESS,
        "result": result,
        "error": error and storable_message(error),
        "finished_at": now(connection),
    }
    if connection.execute(requests.update().where(requests.c.id == request_id, _OPEN), fields).rowcount and result:
        connection.execute(request_files.delete().filter_by(request_id=request_id))


def _request(row: Row) -> Request:
    result = row.result and decode(encode(row.result), AddResult if row.kind == RequestKind.ADD else RerunResult)
    return Request(**{**row._asdict(), "result": result})
