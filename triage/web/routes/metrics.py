"""The desk's score and the queues' health, for Prometheus. All are gauges, read from the database at each scrape."""

from collections import Counter
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import CollectorRegistry, Gauge
from prometheus_client.exposition import choose_encoder
from sqlalchemy import Connection

from triage.domain.report import ReportKind
from triage.domain.score import DAYS_SCORED, Fate, Score
from triage.store.database import now
from triage.store.derived import inbox
from triage.store.derived.score import scores
from triage.store.service.boards import board_statuses
from triage.store.service.workers import WorkerState, service_status
from triage.web.visit import Visit

router = APIRouter()


@router.get("/metrics")
def metrics(visit: Visit) -> Response:
    registry = CollectorRegistry()
    with visit.database.read() as connection:
        for measure in (_inbox, _score, _service):
            measure(connection, registry)
    encode, media_type = choose_encoder(visit.request.headers.get("accept", ""))
    return Response(encode(registry), media_type=media_type)


def _gauge(registry: CollectorRegistry, name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(name, meaning, labels, namespace="triage", registry=registry)


def _inbox(connection: Connection, registry: CollectorRegistry) -> None:
    tally = inbox.tally(connection, inbox.InboxFilter())
    waiting = _gauge(registry, "inbox_reports", "Reports that need a person.", "kind")
    for kind in ReportKind:
        waiting.labels(kind).set(tally.by_kind[kind])
    longest = 0 if tally.oldest is None else now(connection) - tally.oldest
    _gauge(registry, "inbox_longest_wait_seconds", "How long the oldest of them has waited.").set(longest)
    _gauge(registry, "replies_to_post", "Approved, and not posted yet.").set(inbox.count_being_sent(connection))


def _score(connection: Connection, registry: CollectorRegistry) -> None:
    by_kind, lately = scores(connection, DAYS_SCORED), f"in the last {DAYS_SCORED} days"
    answered = _gauge(registry, "first_answers", f"Reports that had their first reply {lately}.", "kind")
    within = _gauge(registry, "first_answer_seconds", "Within how long that share of them had it.", "kind", "share")
    drafts = _gauge(registry, "drafts", f"Drafts that were sent or discarded {lately}.", "kind", "fate")
    for kind in ReportKind:
        score = by_kind.get(kind, Score())
        answered.labels(kind).set(len(score.waits))
        for share in (0.5, 0.9):
            if (seconds := score.answered_within(share)) is not None:
                within.labels(kind, share).set(seconds)
        for fate in Fate:
            drafts.labels(kind, fate).set(score.fates[fate])


def _service(connection: Connection, registry: CollectorRegistry) -> None:
    service = service_status(connection, errors=0)
    jobs = _gauge(registry, "jobs", "Jobs in each queue. A resting one waits for its next try.", "queue", "state")
    served = _gauge(registry, "queue_served", "Whether a living worker takes the queue's jobs.", "queue")
    for each in service.queues:
        served.labels(each.queue).set(each.served)
        for state, count in {"queued": each.queued, "running": each.running, "resting": each.resting}.items():
            jobs.labels(each.queue, state).set(count)
    workers, states = _gauge(registry, "workers", "Workers.", "state"), Counter(w.state for w in service.workers)
    for state in get_args(WorkerState):
        workers.labels(state).set(states[state])
    sick = _gauge(registry, "board_sick", "Whether the board has failed its last check.", "board")
    for status in board_statuses(connection):
        sick.labels(status.board.name).set(bool(status.faults))
