"""Brings a batch of bugs up to date for one queue, and records how far each has got."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from triage.domain.backoff import backoff
from triage.errors import ConfinementError, TriageError
from triage.messages import Message
from triage.runners.protocol import Runner
from triage.store.database import DatabaseUnavailable, now
from triage.store.records.bugs import load_bugs
from triage.store.service.checkpoints import Checkpoint, load_checkpoints, save_checkpoints, stamps
from triage.workflows.replies.drafting import draft_replies
from triage.workflows.running.campaign import Campaign
from triage.workflows.running.pending import lacks_advice, lacks_runs
from triage.workflows.running.updating import bring_up_to_date
from triage.workflows.service.faults import cause_of
from triage.workflows.workspace import Workspace


@dataclass
class BatchUpdater:
    workspace: Workspace
    runners: Sequence[Runner]
    queue: str
    # Of the queue's environments.
    fingerprint: str
    # Called with each error that triage has no words for.
    on_unexpected_error: Callable[[Exception], None]
    runs: int = 0
    faults: list[Message] = field(default_factory=list)

    def run_once(self, bug_ids: Sequence[int]) -> None:
        """One round of runs, all from the parents that are warm. Confirming needs new ones, so it is done later."""

        def run(some: Sequence[int]) -> None:
            campaign = Campaign(self.workspace, self.runners)
            campaign.run(some, first_look_only=True)
            self.runs += campaign.runs_made
            self.faults += campaign.faults
            with self.workspace.database.write() as connection:
                save_checkpoints(connection, self.queue, dict.fromkeys(some, Checkpoint(self.fingerprint)))

        self._isolating_failures(run, bug_ids)

    def update(self, bug_ids: Sequence[int]) -> None:
        """Runs, confirms, minimizes and drafts whatever the bugs lack. Those that a fault holds up are put off."""
        self._isolating_failures(self._update, bug_ids)

    def _update(self, bug_ids: Sequence[int]) -> None:
        # The stamp from before, so that a change made meanwhile, by anyone, brings the bug back again.
        with self.workspace.database.read() as connection:
            before = stamps(connection, bug_ids)
        update = bring_up_to_date(self.workspace, list(before), self.runners)
        self.runs += update.runs
        self.faults += update.faults
        draft_replies(self.workspace.database, update.bug_ids)
        with self.workspace.database.read() as connection:
            loaded = load_bugs(connection, list(before)) if update.faults else []
        lacking = {bug.id for bug in loaded if lacks_runs(bug, self.runners) or lacks_advice(bug, self.runners)}
        done = {
            bug_id: Checkpoint(self.fingerprint, stamp) for bug_id, stamp in before.items() if bug_id not in lacking
        }
        with self.workspace.database.write() as connection:
            save_checkpoints(connection, self.queue, done)
            postpone(connection, self.queue, self.fingerprint, sorted(lacking), self.workspace.settings.retry_after)

    def _isolating_failures(self, work: Callable[[Sequence[int]], None], bug_ids: Sequence[int]) -> None:
        """A bug that makes triage itself fail is found by halving, and holds up no other."""
        try:
            work(bug_ids)
        except (DatabaseUnavailable, ConfinementError):
            raise
        except Exception as error:
            if half := len(bug_ids) // 2:
                self._isolating_failures(work, bug_ids[:half])
                self._isolating_failures(work, bug_ids[half:])
                return
            if not isinstance(error, TriageError):
                self.on_unexpected_error(error)
            self.faults.append(Message("job.bug-failed", bug=bug_ids[0], why=cause_of(error)))
            with self.workspace.database.write() as connection:
                postpone(connection, self.queue, self.fingerprint, bug_ids, self.workspace.settings.retry_after)


def postpone(connection: Connection, queue: str, fingerprint: str, bug_ids: Sequence[int], retry_after: float) -> None:
    """Puts those bugs off, for longer with each failure in the same environments."""
    earlier, moment, later = load_checkpoints(connection, queue, bug_ids), now(connection), {}
    for bug_id in bug_ids:
        failures = earlier[bug_id].failures if bug_id in earlier and earlier[bug_id].fingerprint == fingerprint else 0
        later[bug_id] = Checkpoint(fingerprint, "", failures + 1, moment + backoff(retry_after, failures))
    save_checkpoints(connection, queue, later)
