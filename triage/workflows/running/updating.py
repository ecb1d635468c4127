"""Brings bugs up to date: runs what is missing, minimizes what fails, and stores the verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from triage.domain.filing import Entry, Filing
from triage.domain.report import Reported
from triage.domain.runs import RunnerKind
from triage.messages import Message
from triage.runners.protocol import Runner
from triage.store.database import batches
from triage.store.records.bugs import load_bugs
from triage.store.records.filings import bug_with_original, file_new_bug
from triage.store.records.merges import note_likeness
from triage.store.records.reproducers import load_reproducer
from triage.workflows.accuracy.diagnosing import diagnose_pending
from triage.workflows.advice.advising import advise_pending, explain_reports
from triage.workflows.answering.answerers import answer_again
from triage.workflows.bugs.verdicts import conclude
from triage.workflows.mending.pending import mend_pending
from triage.workflows.minimizing.minimize import minimize_pending
from triage.workflows.running.campaign import Campaign
from triage.workflows.running.pending import bugs_with_work, survivors
from triage.workflows.workspace import Workspace


@dataclass(frozen=True)
class Update:
    # Those asked for, and any that were split off them.
    bug_ids: tuple[int, ...]
    runs: int
    # What could not be done.
    faults: tuple[Message, ...]


def bring_up_to_date(
    workspace: Workspace,
    bug_ids: Sequence[int],
    runners: Sequence[Runner],
    force: bool = False,
    minimize: bool = True,
    tells_first_runs: bool = False,
) -> Update:
    campaign = Campaign(workspace, runners, tells_first_runs)
    bug_ids = list(bug_ids)
    try:
        with workspace.database.read() as connection:
            busy = list(bug_ids) if force else bugs_with_work(connection, bug_ids, runners)
        # Minimizing comes between the first look and the repeats, so that both forms share new parents.
        campaign.run(busy, first_look_only=True, force=force)
        with workspace.database.read() as connection:
            # Most are settled by that, and every later step would read them again.
            busy = bugs_with_work(connection, busy, campaign.runners)
        tried: set[str] = set()
        if minimize:
            # Before the reducer, which would keep all of a model's faults to keep its history.
            further = mend_pending(workspace, busy, campaign.runners, campaign.note_fault)
            busy, bug_ids = busy + further, bug_ids + further
            campaign.run(busy, first_look_only=True)
            minimize_pending(workspace, busy, campaign.runners, tried, campaign.note_fault)
        campaign.run(busy)
        if minimize and minimize_pending(workspace, busy, campaign.runners, tried, campaign.note_fault):
            campaign.run(busy)
        offshoots = _split_off_survivors(workspace, busy)
        campaign.run(offshoots)
        busy, bug_ids = busy + offshoots, bug_ids + offshoots
        explain_reports(workspace, bug_ids)
        answer_again(workspace, bug_ids, campaign.runners, campaign.note_fault)
        if minimize:
            diagnose_pending(workspace, busy, campaign.runners, campaign.note_fault)
            advise_pending(workspace, busy, campaign.runners, campaign.note_fault)
    finally:
        for batch in batches(bug_ids):
            with workspace.database.write() as connection:
                conclude(connection, batch)
    return Update(tuple(bug_ids), campaign.runs_made, tuple(campaign.faults))


def _split_off_survivors(workspace: Workspace, bug_ids: Sequence[int]) -> list[int]:
    """Each shows a fault of its own."""
    with workspace.database.read() as connection:
        found = [(bug, *each) for bug in load_bugs(connection, bug_ids) for each in survivors(bug)]
    new_ids = []
    for bug, member, track in found:
        with workspace.database.write() as connection:
            if bug_with_original(connection, member.reproducer_id):
                continue
            entry = Entry(load_reproducer(connection, member.reproducer_id), is_minimal=True)
            entry = replace(entry, label=member.label, assumptions=member.assumptions)
            reported = Reported(track.product, chip=track.chip, needs_board=track.runner is RunnerKind.BOARD)
            title = Message("title.split-off", title=bug.title, bug=bug.id)
            filing = Filing(f"minimized {member.reproducer_id} on {track}", title, reported, (entry,))
            new_ids.append(file_new_bug(connection, bug.sources[0].report_id, filing, split_from=bug.id))
            note_likeness(connection, bug.id, new_ids[-1], Message("verdict.split-off"), parted=True)
    return new_ids
