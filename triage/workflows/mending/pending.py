"""Mends the models that people have posted, on each release where they fail."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from triage.domain.bug import Bug, Member, Source
from triage.domain.cells import Cell
from triage.domain.losses import WORSE_QUANTIZED
from triage.domain.mending import Mending
from triage.domain.places import Place
from triage.domain.products import TOOLKIT2
from triage.domain.runs import Outcome, Route, RunnerKind
from triage.errors import ModelError, RunnerError
from triage.messages import Message
from triage.runners.protocol import Runner
from triage.store.records.bugs import load_bugs
from triage.store.records.failures import last_failure
from triage.store.records.reproducers import load_reproducer
from triage.workflows.mending.mender import Mended, Mender
from triage.workflows.mending.recording import conclude_mending, known_cures, record
from triage.workflows.minimizing.minimize import runner_for
from triage.workflows.workspace import Workspace


def mend_pending(
    workspace: Workspace, bug_ids: Sequence[int], runners: Sequence[Runner], on_fault: Callable[[Message], None]
) -> list[int]:
    """Returns the bugs that it has filed for a model's further faults."""
    with workspace.database.read() as connection:
        bugs = load_bugs(connection, bug_ids)
    new_ids = []
    held = [(bug, source, member) for bug in bugs for source in bug.sources for member in bug.originals]
    for bug, source, member in held:
        if places := where_to_mend(bug, source, member, runners):
            try:
                new_ids += _mend(workspace, source, member, places)
            except ModelError as error:
                workspace.progress.note(Message("mending.stopped", bug=bug.id, why=error.message))
            except RunnerError as error:
                on_fault(Message("mending.stopped", bug=bug.id, why=error.message))
    return new_ids


def where_to_mend(bug: Bug, source: Source, member: Member, runners: Sequence[Runner]) -> list[tuple[Runner, Cell]]:
    """The poster's release first, and then the newest."""
    track, earlier = source.reported.track._replace(runner=RunnerKind.SIMULATOR), _earlier(source, member)
    is_theirs = source.is_from_a_person and member.reproducer_id in source.reproducer_ids and not member.stand_in
    is_piece = any(member.reproducer_id in each.reproducer_ids - {each.original_id} for each in source.mendings)
    # A variant of a flaky model may pass by luck.
    if not is_theirs or is_piece or bug.not_a_bug or member.history.is_flaky:
        return []
    if member.route is not Route.ONNX or track.product != TOOLKIT2:
        return []
    tried = {each.place for each in earlier.models}
    cells = [cell for cell in reversed(member.history.telling(track)) if Place.of(cell.environment) not in tried]
    failing = [cell for cell in cells if cell.outcome.fails and cell.outcome is not Outcome.TIMEOUT]
    # A loss that is only worse than another release's has nothing to be cured.
    failing = [cell for cell in failing if all(each.message != WORSE_QUANTIZED for each in cell.signatures)]
    failing.sort(key=lambda cell: cell.environment.version != source.reported.version)
    return [(runner, cell) for cell in failing if (runner := runner_for(cell.environment, runners))]


def _earlier(source: Source, member: Member) -> Mending:
    found = (each for each in source.mendings if each.original_id == member.reproducer_id)
    return next(found, Mending(member.reproducer_id))


def _mend(workspace: Workspace, source: Source, member: Member, places: list[tuple[Runner, Cell]]) -> list[int]:
    passing = (cell for cell in member.history.telling(places[0][1].environment.track) if cell.outcome is Outcome.PASS)
    mending = replace(_earlier(source, member), passes_on=tuple(cell.environment.version for cell in passing))
    with workspace.database.read() as connection:
        original = load_reproducer(connection, member.reproducer_id)
    known, best = known_cures(workspace), None
    for runner, cell in places:
        mender = Mender(workspace, runner, cell.environment.chip, known, original)
        # What works on one release mostly works on the next, or is at least rid of the faults that they share.
        mended = mender.mend(replace(best, result=mender.run(best.model))) if best else None
        if not (mended and (mended.works or mended.steps[-1].is_the_originals)):
            with workspace.database.read() as connection:
                mended = mender.mend(Mended((), original, last_failure(connection, original.id, cell)))
        with workspace.database.write() as connection:
            mending = record(connection, mending, cell.environment, mended, best.steps if best else ())
        best = mended if mended.works else best
    with workspace.database.write() as connection:
        return conclude_mending(connection, source.report_id, mending)
