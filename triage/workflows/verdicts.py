"""Bringing stored verdicts up to date with the runs."""

import json
from collections.abc import Sequence

from sqlalchemy import Connection

from triage.domain.bug import Bug
from triage.store.bugs import load_bugs
from triage.store.database import Database, batches
from triage.store.search import texts_of_reports
from triage.store.verdicts import Document, Transition, append_transitions, documents, load_transitions, save_document
from triage.workflows.documents import bug_document, words_of


def refresh(database: Database, bug_ids: Sequence[int]) -> None:
    for batch in batches(bug_ids):
        with database.write() as connection:
            refresh_in(connection, batch)


def refresh_in(connection: Connection, bug_ids: Sequence[int]) -> None:
    """Writes nothing for a bug whose verdict stands."""
    bugs = load_bugs(connection, bug_ids)
    fresh = {bug.id: bug_document(bug) for bug in bugs}
    logs = load_transitions(connection, bug_ids)
    for bug in bugs:
        log = [transition for _, transition in logs[bug.id]]
        append_transitions(connection, bug.id, _news(bug, fresh[bug.id], log))
    logs, stored = load_transitions(connection, bug_ids), documents(connection, bug_ids)
    stale = {}
    for bug_id, document in fresh.items():
        document["transitions"] = [{"at": at, **transition._asdict()} for at, transition in logs[bug_id]]
        if json.loads(json.dumps(document)) != stored.get(bug_id):
            stale[bug_id] = document
    for bug_id, said in texts_of_reports(connection, list(stale)).items():
        save_document(connection, stale[bug_id], *words_of(stale[bug_id], said))


def _news(bug: Bug, document: Document, log: list[Transition]) -> list[Transition]:
    standing: dict[Transition, None] = {}
    for transition in log:
        if transition.kind == "change":
            standing[transition] = None
        elif transition.kind == "retraction":
            standing.pop(transition._replace(kind="change"), None)
    now = [
        Transition("change", change.kind, member.reproducer_id, f"{change.after.label}, {change.after.track}")
        for member in bug.originals
        for change in member.history.changes.values()
    ]
    news = [old._replace(kind="retraction") for old in standing if old not in now]
    news += [new for new in now if new not in standing]
    statuses = [transition.value for transition in log if transition.kind == "status"]
    return news + ([] if statuses[-1:] == [document["status"]] else [Transition("status", document["status"])])
