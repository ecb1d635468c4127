"""What a comparison says nothing about, and why."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection

from triage.domain.places import Place
from triage.domain.runs import Outcome
from triage.domain.status import Status
from triage.domain.views import BugSummary
from triage.messages import Message
from triage.store.derived import coverage
from triage.store.derived.verdicts import summaries


class Cause(StrEnum):
    """Of several, the first is given."""

    # A reproducer that passes in the earlier environment has no answer from the later one, so it may have regressed.
    UNCHECKED = "unchecked"
    NEEDS_RUNNER = "needs-runner"
    ELSEWHERE = "elsewhere"
    NOT_RUN = "not-run"
    NEEDS_INFO = "needs-info"


@dataclass(frozen=True)
class Omission:
    bug: int
    title: Message
    status: str
    cause: Cause
    why: Message


class Coverage:
    def __init__(self, connection: Connection, pairs: Sequence[tuple[Place, Place]]) -> None:
        self._connection, self._places = connection, [place for pair in pairs for place in pair]
        # By bug: each reproducer and place that says nothing, with its outcome if it has one.
        self._silent: dict[int, list[tuple[str, Place, str | None]]] = defaultdict(list)
        unchecked = []
        for pair in pairs:
            for bug, reproducer, *outcomes in coverage.unpaired_cells(connection, *pair):
                sides = zip(pair, outcomes, strict=True)
                self._silent[bug] += [(reproducer, *side) for side in sides if not _says_something(side[1])]
                unchecked += [bug] * (outcomes[0] == Outcome.PASS)
        found = {
            Cause.UNCHECKED: unchecked,
            Cause.NEEDS_RUNNER: coverage.bugs_with_status(connection, Status.NEEDS_RUNNER),
            Cause.ELSEWHERE: coverage.bugs_failing_only_elsewhere(connection, self._places),
            Cause.NEEDS_INFO: coverage.bugs_with_status(connection, Status.NEEDS_INFO),
            Cause.NOT_RUN: [*self._silent, *coverage.bugs_without_cells(connection, self._places)],
        }
        self.causes: dict[int, Cause] = {}
        for cause, bug_ids in found.items():
            for bug in bug_ids:
                self.causes.setdefault(bug, cause)
        # What happens here to these bugs' reproducers is not what their reporters saw.
        self.out_of_reach = {*found[Cause.NEEDS_RUNNER], *found[Cause.ELSEWHERE]}

    def omissions(self, most: int | None) -> list[Omission]:
        shown = sorted(self.causes, key=lambda bug: (list(Cause).index(self.causes[bug]), bug))[:most]
        with_reasons = [bug for bug in shown if bug in self.out_of_reach or any(each[2] for each in self._silent[bug])]
        known, headings = summaries(self._connection, with_reasons), coverage.headings(self._connection, shown)
        return [
            Omission(bug, headings[bug].title, headings[bug].status, self.causes[bug], self._why(bug, known.get(bug)))
            for bug in shown
            if bug in headings
        ]

    def _why(self, bug: int, view: BugSummary | None) -> Message:
        cause = self.causes[bug]
        if cause is Cause.NEEDS_INFO:
            return Message("release.no-reproducer")
        if view and cause is Cause.NEEDS_RUNNER:
            return view.verdict.summary
        if view and cause is Cause.ELSEWHERE:
            cells = (cell for each in view.originals for cell in each.history if cell.failures and cell.shows_bug)
            return Message("release.fails-elsewhere", tracks=sorted({str(cell.place.track) for cell in cells}))
        said = dict.fromkeys(_silence(view, *each) for each in self._silent[bug])
        return Message("common.verbatim", text=list(said)) if said else Message("release.run-in-neither")


def _says_something(outcome: str | None) -> bool:
    return outcome is not None and Outcome(outcome).says_something


def _silence(view: BugSummary | None, reproducer: str, place: Place, outcome: str | None) -> Message:
    if view is None or outcome is None:
        return Message("release.not-run", place=str(place))
    cells = (cell for each in view.originals if each.id == reproducer for cell in each.history if cell.place == place)
    why = next((cell.reason for cell in cells), None)
    said = Message("run.outcome", outcome=outcome, why=why) if why else outcome
    return Message("release.says-nothing", place=str(place), outcome=said)
