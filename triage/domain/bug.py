"""A bug, with everything that its verdict is made from."""

from dataclasses import dataclass, field
from enum import StrEnum

from triage.domain.advice import Advised, Explanation
from triage.domain.answers.findings import Contribution
from triage.domain.cells import Cell
from triage.domain.history import History
from triage.domain.mending import Mending
from triage.domain.report import Claim, Reported, ReportKind, ReportState
from triage.domain.runs import Route, Track
from triage.domain.signature import Signature
from triage.messages import Message


class Role(StrEnum):
    ORIGINAL = "original"
    MINIMIZED = "minimized"
    # A model that its poster calls good.
    CONTROL = "control"


@dataclass(frozen=True)
class Member:
    """A reproducer as one bug holds it."""

    reproducer_id: str
    role: Role
    route: Route
    history: History
    label: str = ""
    ops: tuple[str, ...] = ()
    input_shapes: tuple[tuple[int, ...], ...] = ()
    assumptions: tuple[Message, ...] = ()
    # Of an original: its smallest form, which may be itself. None until it has been reduced.
    minimized_id: str | None = None
    # Not the poster's model, but one rebuilt from a log or taken from the probe library.
    stand_in: bool = False
    structure: str = ""
    advised: Advised = field(default_factory=Advised)


@dataclass(frozen=True)
class Source:
    """A report that tells of the bug, with staff's corrections applied."""

    reported: Reported
    report_id: int = 0
    name: str = ""
    title: str = ""
    missing: tuple[Message, ...] = ()
    # Without those that staff have struck out.
    claims: tuple[Claim, ...] = ()
    # The originals that came with it.
    reproducer_ids: frozenset[str] = frozenset()
    is_from_a_person: bool = True
    version_is_corrected: bool = False
    kind: ReportKind = ReportKind.BUG
    kind_is_corrected: bool = False
    contributions: tuple[Contribution, ...] = ()
    state: ReportState = ReportState.UNANSWERED
    # Of the tensors that it prints.
    explanations: tuple[Explanation, ...] = ()
    # Of the models that these originals are, or were cut from.
    mendings: tuple[Mending, ...] = ()

    @property
    def tells_of_no_fault(self) -> bool:
        """It is a question, a request, or a problem that has its answer."""
        return not self.kind.may_be_a_fault or any(each.settles for each in self.contributions)


@dataclass(frozen=True)
class Note:
    text: str
    author: str
    written_at: str


@dataclass(frozen=True)
class Bug:
    id: int
    title: Message
    sources: tuple[Source, ...]
    members: tuple[Member, ...] = ()
    not_a_bug: bool = False
    description: Message | None = None
    # Bugs that were split off this one, or that it was split off.
    linked: tuple[int, ...] = ()
    # Bugs that were merged into this one.
    merged: tuple[int, ...] = ()
    # Bugs that may be the same one, each with the reason.
    similar: tuple[tuple[int, Message], ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def reported(self) -> list[Reported]:
        return [source.reported for source in self.sources]

    @property
    def claims(self) -> list[Claim]:
        return [claim for source in self.sources for claim in source.claims]

    @property
    def originals(self) -> list[Member]:
        return [member for member in self.members if member.role is Role.ORIGINAL]

    @property
    def reported_as_crash(self) -> bool:
        return any(reported.is_crash for reported in self.reported)

    @property
    def is_no_fault(self) -> bool:
        """A model that is seen to fail outweighs how its report was read, though not what staff have said of it."""
        if not all(source.tells_of_no_fault for source in self.sources):
            return False
        is_staffs_word = all(source.kind_is_corrected and not source.kind.may_be_a_fault for source in self.sources)
        return is_staffs_word or not any(self.failing_cells(member) for member in self.originals)

    def is_shown_by(self, member: Member, track: Track) -> bool:
        """Whether the member's failures on that track are this bug's. A stand-in has to earn that."""
        if not member.stand_in:
            return True
        return any(_stands_in(member.history, track, reported) for reported in self.reported)

    def counts(self, member: Member) -> bool:
        """Whether it is a reproducer of this bug. A stand-in is none until it has failed as was reported."""
        return not member.stand_in or any(self.is_shown_by(member, track) for track in member.history.tracks)

    def role_in_runs(self, member: Member) -> Role:
        """A stand-in that shows something else is not worth repeats, unless the reported crash may be a rare one."""
        is_beside_the_point = member.role is Role.ORIGINAL and not (self.counts(member) or self.reported_as_crash)
        return Role.CONTROL if is_beside_the_point else member.role

    def failing_cells(self, member: Member) -> list[Cell]:
        """Those of the member's failures that are this bug's."""
        shown_on = {track for track in member.history.tracks if self.is_shown_by(member, track)}
        return [cell for cell in member.history.cells if cell.outcome.fails and cell.environment.track in shown_on]


def _stands_in(history: History, track: Track, reported: Reported) -> bool:
    cells = history.telling(track)
    failing = {
        cell.environment.version
        for cell in cells
        if any(fails_as_reported(run.signature, reported) for run in cell.failures)
    }
    # Wrong values in one release are no sign of the wrong values that were reported of another.
    passed_over = reported.version in {cell.environment.version for cell in cells} - failing
    return bool(failing) and (not passed_over or history.is_flaky or is_telling(reported))


def is_telling(reported: Reported) -> bool:
    """Whether a failure like the reported one is the same bug in whichever release it shows."""
    return any(signature.rule or not signature.is_generic for signature in reported.signatures)


def fails_as_reported(signature: Signature | None, reported: Reported) -> bool:
    """Never, for a report that tells of no failure."""
    # A poster may leave a crash's last words out, but a run here does not.
    heard = (each for each in reported.signatures if signature and (signature.words or not each.words))
    return signature is not None and any(map(signature.bears_out, heard))
