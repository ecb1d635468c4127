"""Which bugs these runners have work for, so that the others are read once and left alone."""

from collections.abc import Sequence

from sqlalchemy import Connection

from triage.domain.bug import Bug, Member, Role
from triage.domain.runs import Track
from triage.domain.schedule import shortfalls
from triage.domain.status import Status, verdict_on
from triage.runners.protocol import Runner
from triage.store.database import batches
from triage.store.records.bugs import load_bugs
from triage.workflows.accuracy.diagnosing import where_to_diagnose
from triage.workflows.advice.advising import where_to_advise
from triage.workflows.mending.pending import where_to_mend
from triage.workflows.minimizing.minimize import where_to_reduce


def bugs_with_work(connection: Connection, bug_ids: Sequence[int], runners: Sequence[Runner]) -> list[int]:
    """With those that share a reproducer with one, since its new runs may give them work too."""
    held: dict[int, set[str]] = {}
    busy: set[int] = set()
    for batch in batches(bug_ids):
        for bug in load_bugs(connection, batch):
            held[bug.id] = {member.reproducer_id for member in bug.members}
            if lacks_runs(bug, runners) or lacks_advice(bug, runners) or _lacks_mending(bug, runners) or survivors(bug):
                busy.add(bug.id)
    touched = {reproducer_id for bug_id in busy for reproducer_id in held[bug_id]}
    return [bug_id for bug_id in held if bug_id in busy or held[bug_id] & touched]


def lacks_runs(bug: Bug, runners: Sequence[Runner]) -> bool:
    chips = {reported.chip for reported in bug.reported if reported.chip}
    offered = [runner.environments(chips) for runner in runners]
    places = [place for each in offered for place in each]
    lacking = (shortfalls(each.history, places, bug.role_in_runs(each), bug.reported_as_crash) for each in bug.members)
    # A board that is out has no environment to ask about.
    return not all(offered) or (bool(places) and any(lacking))


def lacks_advice(bug: Bug, runners: Sequence[Runner]) -> bool:
    steps = (where_to_reduce, where_to_diagnose, where_to_advise)
    return any(where(bug, member, runners) for member in bug.originals for where in steps)


def _lacks_mending(bug: Bug, runners: Sequence[Runner]) -> bool:
    return any(where_to_mend(bug, source, member, runners) for source in bug.sources for member in bug.originals)


def survivors(bug: Bug) -> list[tuple[Member, Track]]:
    """The minimized reproducers that still fail after their originals are fixed."""
    minimized = {member.reproducer_id: member for member in bug.members if member.role is Role.MINIMIZED}
    found = []
    for original in bug.originals:
        small = minimized.get(original.minimized_id or "")
        for track in original.history.tracks if small else ():
            verdict = verdict_on(original.history, track)
            newest = original.history.telling(track)[-1].environment
            cells = small.history.telling(track) if small else []
            still_fails = any(cell.environment == newest and cell.outcome.fails for cell in cells)
            if small and still_fails and verdict and verdict.status is Status.FIXED:
                found.append((small, track))
    return found
