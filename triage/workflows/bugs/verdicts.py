"""Stores each bug's view, and everything that is derived from it, after its runs or its reports have changed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from triage.domain.claims import Check
from triage.domain.operators import onnx_name
from triage.domain.places import Place
from triage.domain.reproducer import digest
from triage.domain.runs import Outcome
from triage.domain.status import Status
from triage.domain.viewing import view_of
from triage.domain.views import BugView, ReproducerView, Transition
from triage.store.database import Database, batches
from triage.store.derived import inbox, search
from triage.store.derived.cells import MAX_SIGNATURE, cells, facets, replace_rows
from triage.store.derived.verdicts import append_transitions, load_transitions, save_views
from triage.store.records.bugs import load_bugs
from triage.workflows.bugs.duplicates import merge_duplicates
from triage.workflows.bugs.search_terms import signatures_of, terms_of_bug, texts_of
from triage.workflows.replies.drafting import revise_stale_drafts


def conclude(connection: Connection, bug_ids: Sequence[int]) -> None:
    """The last step of any change that could make these bugs duplicates of others."""
    store_verdicts(connection, sorted(merge_duplicates(connection, bug_ids)))


def refresh(database: Database, bug_ids: Sequence[int]) -> None:
    for batch in batches(bug_ids):
        with database.write() as connection:
            store_verdicts(connection, batch)


def store_verdicts(connection: Connection, bug_ids: Sequence[int]) -> None:
    """Writes nothing for a bug whose verdict stands."""
    bugs = list(map(view_of, load_bugs(connection, bug_ids)))
    logs = load_transitions(connection, bug_ids)
    for bug in bugs:
        append_transitions(connection, bug.id, _news(bug, [transition for _, transition in logs[bug.id]]))
    logs = load_transitions(connection, bug_ids)
    save_views(connection, [replace(bug, transitions=tuple(logs[bug.id])) for bug in bugs])
    _index(connection, bugs)
    replace_rows(connection, cells, bug_ids, [row for bug in bugs for row in _cells_of(bug)])
    replace_rows(connection, facets, bug_ids, [facet for bug in bugs for facet in _facets_of(bug)])
    inbox.save_kinds(connection, bugs)
    revise_stale_drafts(connection, bugs)


def _index(connection: Connection, bugs: Sequence[BugView]) -> None:
    bug_ids = [bug.id for bug in bugs]
    said, indexed = search.texts_of_reports(connection, bug_ids), search.digests(connection, bug_ids)
    for bug in bugs:
        signatures = signatures_of(bug)
        texts = texts_of(bug, signatures, said[bug.id])
        content = digest(ascii((texts, signatures)).encode())
        if content != indexed.get(bug.id):
            search.save_entry(connection, bug.id, content, terms_of_bug(texts, signatures), signatures)


def _cells_of(bug: BugView) -> Iterator[dict[str, object]]:
    # What is not a bug stays out of the figures for a release.
    for original in bug.originals if bug.status is not Status.NOT_A_BUG else ():
        for cell in original.history:
            yield {
                "bug_id": bug.id,
                "reproducer_id": original.id,
                **vars(cell.place),
                "outcome": cell.outcome,
                "change": cell.change.kind if cell.change else None,
                "confirmed": cell.confirmed,
                "shows_bug": cell.shows_bug,
                "runs": cell.runs,
                "failures": cell.failures,
                "signature": str(cell.signatures[0])[:MAX_SIGNATURE] if cell.signatures else None,
                "signatures": cell.signatures,
            }


def operator_facet(name: str) -> str:
    """One name for an operator, however it is spelled. Of any length, it must fit in an index."""
    return (name if name.startswith("aten::") else onnx_name(name) or name)[:100]


def _facets_of(bug: BugView) -> list[dict[str, object]]:
    told = [report.reported for report in bug.reports]
    # A whole network has most operators, so it counts only until it has been reduced.
    telling = [each for each in bug.reproducers if each.minimized] or bug.reproducers
    operators = {op for each in telling for op in each.ops} | {op for each in told for op in each.operators}
    measured = (cell for original in bug.originals for cell in original.history)
    failing = [cell.place for cell in measured if cell.failures and cell.shows_bug]
    at_the_edge = {chip for chip, outcome in (bug.boundary.chips if bug.boundary else ()) if Outcome(outcome).fails}
    values: dict[str, Collection[str | None]] = {
        "operator": set(map(operator_facet, operators)),
        "track": set(map("/".join, bug.met_on)),
        # Where it fails, by measure or by report.
        "chip": {place.chip for place in failing} | at_the_edge | {each.chip for each in told},
        "version": {place.version for place in failing} | {each.version for each in told},
        "claim": {claim.check for claim in bug.claims} & {Check.CONTRADICTED},
    }
    if bug.status is not Status.NOT_A_BUG:
        values["fails-with"] = {f"{place.product} {place.runner}" for place in failing}
        broken = (place for original in bug.originals for place in original.regressed_on)
        values["regressed-on"] = {f"{place.product} {place.version}" for place in broken}
    pairs = ((kind, value) for kind, found in values.items() for value in sorted(filter(None, found)))
    return [{"kind": kind, "value": value, "bug_id": bug.id} for kind, value in pairs]


def place_in_transition(place: Place) -> str:
    return f"{place.release}, {place.track}"


def changes_of(reproducer: ReproducerView) -> list[Transition]:
    return [
        Transition("change", cell.change.kind, reproducer.id, place_in_transition(cell.place))
        for cell in reproducer.history
        if cell.change
    ]


def _news(bug: BugView, log: list[Transition]) -> list[Transition]:
    standing: dict[Transition, None] = {}
    for transition in log:
        if transition.kind == "change":
            standing[transition] = None
        elif transition.kind == "retraction":
            standing.pop(transition._replace(kind="change"), None)
    now = [change for original in bug.originals for change in changes_of(original)]
    news = [old._replace(kind="retraction") for old in standing if old not in now]
    news += [new for new in now if new not in standing]
    statuses = [transition.value for transition in log if transition.kind == "status"]
    return news + ([] if statuses[-1:] == [bug.status] else [Transition("status", bug.status)])
