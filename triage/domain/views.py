"""A bug with everything decided: what is stored as its verdict, and all that commands, pages and replies present."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

from triage.domain.advice import Boundary, Explanation, SideFinding, WorkaroundKind
from triage.domain.answers.findings import Contribution
from triage.domain.bug import Note, Role
from triage.domain.claims import Check
from triage.domain.diagnosis import Diagnosis
from triage.domain.history import ChangeKind
from triage.domain.mending import Mending
from triage.domain.places import Place
from triage.domain.report import Claim, Reported, ReportKind, ReportState
from triage.domain.reproduction import Reproduction
from triage.domain.runs import Outcome, Route, Track
from triage.domain.signature import Signature
from triage.domain.status import Status, Verdict
from triage.messages import Message


@dataclass(frozen=True)
class ChangeView:
    kind: ChangeKind
    before: Place
    # "toolkit", "driver" or "toolkit and driver".
    cause: str
    untested_between: tuple[str, ...]
    # The other packages that differ, each with its versions before and after.
    dependencies: dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class CellView:
    place: Place
    outcome: Outcome
    # The confirmed change that first shows here.
    change: ChangeView | None
    # It has had the runs to stand on one side of a change.
    confirmed: bool
    # False for a stand-in that has not failed as was reported: its failures are not this bug's.
    shows_bug: bool
    runs: int
    failures: int
    parents: int
    # The most frequent first.
    signatures: tuple[Signature, ...]
    conversion_only: bool
    reason: Message | None
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class ReproducerView:
    id: str
    label: str
    role: Role
    route: Route
    # It is the smallest form, of itself or of `original`.
    minimized: bool
    stand_in: bool
    ops: tuple[str, ...]
    input_shapes: tuple[tuple[int, ...], ...]
    assumptions: tuple[Message, ...]
    original: str | None = None
    history: tuple[CellView, ...] = ()
    # Of an original: what it shows by itself, on each track where it has said enough.
    verdicts: tuple[Verdict, ...] = ()
    diagnosis: Diagnosis | None = None

    @property
    def shows_bug(self) -> bool:
        """It has failed somewhere with this bug's failure."""
        return any(cell.failures and cell.shows_bug for cell in self.history)

    @property
    def regressed_on(self) -> list[Place]:
        """Where it fails, on or after a release in which it has regressed."""
        starts = [cell.place for cell in self.history if cell.change and cell.change.kind is ChangeKind.REGRESSED]
        failing = (cell.place for cell in self.history if cell.outcome.fails and cell.shows_bug)
        return [
            place
            for place in failing
            if any(each.track == place.track and each.position.toolkit <= place.position.toolkit for each in starts)
        ]

    @property
    def tracks(self) -> dict[Track, list[CellView]]:
        """The cells that say something, oldest first."""
        telling = (cell for cell in self.history if cell.outcome.says_something)
        return {track: list(cells) for track, cells in groupby(telling, key=lambda cell: cell.place.track)}


@dataclass(frozen=True)
class ClaimView:
    claim: Claim
    check: Check
    report_id: int


@dataclass(frozen=True)
class ReportView:
    id: int
    source: str
    title: str
    reported: Reported
    state: ReportState
    is_from_a_person: bool
    # What it still lacks.
    missing: tuple[Message, ...]
    reproduction: Reproduction
    kind: ReportKind
    contributions: tuple[Contribution, ...]
    mendings: tuple[Mending, ...] = ()

    @property
    def has_a_mended_model(self) -> bool:
        return any(each.working for each in self.mendings)


@dataclass(frozen=True)
class WorkaroundView:
    kind: WorkaroundKind | Literal["release", "reported"]
    summary: Message
    product: str
    # Where it mends every failure. Empty for one that was only reported.
    places: tuple[Place, ...] = ()
    reproducer_id: str | None = None
    # The reproducer with the change made.
    variant_id: str | None = None

    @property
    def passes_on(self) -> list[str]:
        return list(dict.fromkeys(place.version for place in self.places))


@dataclass(frozen=True)
class ExplanationView:
    explanation: Explanation
    # Either the reproducer on which it was measured, or the report that prints the values.
    reproducer_id: str | None = None
    report_id: int | None = None

    @property
    def points_to(self) -> Literal["settings", "precision", "toolkit"]:
        return self.explanation.points_to(measured=self.reproducer_id is not None)


class Transition(NamedTuple):
    # "status", "change" or "retraction".
    kind: str
    # A status, or the kind of change.
    value: str
    reproducer_id: str | None = None
    # The environment in which a change shows, in words.
    place: str | None = None


@dataclass(frozen=True)
class BugSummary:
    """As much of a view as a list of bugs shows. It is stored apart, as a bug may have hundreds of reports."""

    id: int
    title: Message
    verdict: Verdict
    # Each product, with the versions that the reports of it name.
    reported_on: dict[str, tuple[str, ...]]
    claims: tuple[ClaimView, ...]
    # The minimized ones first. A summary by itself has just the originals, without their verdicts and diagnoses.
    reproducers: tuple[ReproducerView, ...]
    workarounds: tuple[WorkaroundView, ...]

    @property
    def status(self) -> Status:
        return self.verdict.status

    @property
    def originals(self) -> list[ReproducerView]:
        return [each for each in self.reproducers if each.role is Role.ORIGINAL]

    @property
    def products(self) -> list[str]:
        """Those that it was reported on."""
        return list(self.reported_on)


@dataclass(frozen=True)
class BugView(BugSummary):
    # Of every track on which the originals have said enough.
    tracks: tuple[Verdict, ...]
    reports: tuple[ReportView, ...]
    description: Message | None
    # What stands in the way of a reproducer. Empty once there is one.
    missing: tuple[Message, ...]
    controls: tuple[ReproducerView, ...]
    explanations: tuple[ExplanationView, ...]
    boundary: Boundary | None
    side_findings: tuple[SideFinding, ...]
    notes: tuple[Note, ...]
    linked: tuple[int, ...]
    merged: tuple[int, ...]
    similar: tuple[tuple[int, Message], ...]
    is_marked_not_a_bug: bool
    # Each with its time, oldest first.
    transitions: tuple[tuple[str, Transition], ...] = ()

    @property
    def met_on(self) -> set[Track]:
        """Where it was reported or run."""
        measured = {cell.place.track for original in self.originals for cell in original.history}
        return measured | {report.reported.track for report in self.reports}

    @property
    def summary(self) -> BugSummary:
        originals = tuple(replace(each, verdicts=(), diagnosis=None) for each in self.originals)
        return BugSummary(self.id, self.title, self.verdict, self.reported_on, self.claims, originals, self.workarounds)

    def report(self, report_id: int) -> ReportView | None:
        return next((report for report in self.reports if report.id == report_id), None)


@dataclass(frozen=True)
class StatusChange:
    id: int
    # None for a bug that is new.
    was: str | None
    title: Message
    verdict: Verdict
