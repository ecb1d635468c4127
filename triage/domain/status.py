"""A bug's status, from the runs of its original reproducers and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from triage.domain.bug import Bug, Member
from triage.domain.cells import CLEAN_STREAK, CRASH_HUNT_RUNS, Cell
from triage.domain.history import Change, ChangeKind, History
from triage.domain.report import Reported
from triage.domain.runs import Outcome, RunnerKind, Track


class Status(StrEnum):
    """From FLAKY on, the worst comes first."""

    NOT_A_BUG = "not-a-bug"
    NEEDS_INFO = "needs-info"
    NEEDS_RUNNER = "needs-runner"
    FLAKY = "flaky"
    REGRESSED = "regressed"
    OPEN = "open"
    PARTLY_FIXED = "partly-fixed"
    FIXED = "fixed"
    NOT_REPRODUCED = "not-reproduced"


_ORDER = list(Status)


@dataclass(frozen=True)
class Verdict:
    status: Status
    summary: str
    track: Track | None = None


def verdict_of(bug: Bug) -> Verdict:
    if bug.not_a_bug:
        return Verdict(Status.NOT_A_BUG, "Staff marked this as not a bug.")
    if not bug.originals:
        return Verdict(Status.NEEDS_INFO, "There is no reproducer yet.")
    by_track = track_verdicts(bug)
    measured = [by_track[track] for reported in bug.reported for track in _home_tracks(reported, by_track)]
    if any(claim.needs_driver for claim in bug.claims):
        # A fix that is said to take a driver is not there while a board still fails.
        products = {reported.product for reported in bug.reported}
        boards = [track for track in by_track if track.runner is RunnerKind.BOARD and track.product in products]
        measured += [by_track[track] for track in boards]
    if measured:
        return min(measured, key=lambda verdict: (_ORDER.index(verdict.status), verdict.track))
    return Verdict(Status.NEEDS_RUNNER, _what_is_lacking(bug))


def track_verdicts(bug: Bug) -> dict[Track, Verdict]:
    """A verdict for every track on which the originals have said enough."""
    verdicts = {}
    for track in sorted({track for member in bug.originals for track in member.history.tracks}):
        findings = [_finding_of(member, track, bug) for member in bug.originals]
        if known := [finding for finding in findings if finding]:
            verdicts[track] = _combine(known)
    return verdicts


def _finding_of(member: Member, track: Track, bug: Bug) -> Verdict | None:
    finding = finding_on(member.history, track, bug.reported_as_crash)
    if finding is None or bug.is_shown_by(member, track):
        return finding
    how = "passes" if finding.status is Status.NOT_REPRODUCED else "fails in another way"
    summary = f"The poster's model is missing, and a stand-in {how} on {_labels(member.history.telling(track))}."
    return Verdict(Status.NOT_REPRODUCED, f"{summary} [{track}]", track)


def finding_on(history: History, track: Track, reported_as_crash: bool = False) -> Verdict | None:
    """What one reproducer shows on one track. None while it has not said enough."""
    cells = history.telling(track)
    if not cells:
        return None
    newest = cells[-1]
    failing = [cell for cell in cells if cell.outcome.fails]
    changes = [change for change in history.changes.values() if change.after.track == track]

    def found(status: Status, summary: str) -> Verdict:
        return Verdict(status, f"{summary} [{track}]", track)

    if not failing:
        if reported_as_crash and len(newest.telling) < CRASH_HUNT_RUNS:
            return None
        return found(Status.NOT_REPRODUCED, f"Passes on {_labels(cells)}; it has not failed here.")
    fix = _standing_fix(cells, changes)
    if history.is_flaky and not (fix or _fails_steadily(cells)):
        return found(Status.FLAKY, _flaky_summary(failing))
    if fix:
        return found(Status.FIXED, f"Fixed {_where(fix)}; fails on {_labels(failing)}.")
    if not newest.outcome.fails:
        return found(Status.OPEN, f"Fails on {_labels(failing)}; the pass on {_labels([newest])} is unconfirmed.")
    how = newest.signatures[0] if newest.signatures else newest.outcome
    if regression := _standing_regression(cells, changes):
        return found(Status.REGRESSED, f"Regressed {_where(regression)}: {how}.")
    return found(Status.OPEN, f"Fails on {_labels(failing)}: {how}.")


def _standing_fix(cells: Sequence[Cell], changes: Sequence[Change]) -> Change | None:
    return _standing(ChangeKind.FIXED, cells, changes, undone_by_failure=True)


def _standing_regression(cells: Sequence[Cell], changes: Sequence[Change]) -> Change | None:
    return _standing(ChangeKind.REGRESSED, cells, changes, undone_by_failure=False)


def _standing(
    kind: ChangeKind, cells: Sequence[Cell], changes: Sequence[Change], undone_by_failure: bool
) -> Change | None:
    """The first change of this kind that leads up to the newest cell and that no later cell goes against."""
    newest = cells[-1].environment
    against = [cell.environment for cell in cells if cell.outcome.fails == undone_by_failure]
    for change in changes:
        leads_up = change.after == newest or change.after.precedes(newest)
        if change.kind is kind and leads_up and not any(change.after.precedes(other) for other in against):
            return change
    return None


def _fails_steadily(cells: Sequence[Cell]) -> bool:
    """Of a flaky reproducer: the newest cell always fails, and no pass is still short of its runs."""
    newest = cells[-1]
    settled = [newest, *(cell for cell in cells if cell.outcome is Outcome.PASS)]
    steady = newest.outcome not in (Outcome.PASS, Outcome.FLAKY)
    return steady and all(cell.is_confirmed(reproducer_is_flaky=True) for cell in settled)


def _combine(findings: Sequence[Verdict]) -> Verdict:
    worst = min(findings, key=lambda finding: (_ORDER.index(finding.status), finding.summary))
    fixed = sorted(finding.summary for finding in findings if finding.status is Status.FIXED)
    if worst.status is Status.OPEN and fixed:
        one = fixed[0].removesuffix(f" [{worst.track}]")
        return Verdict(Status.PARTLY_FIXED, f"One reproducer: {one} Another: {worst.summary}", worst.track)
    return worst


def _home_tracks(reported: Reported, by_track: dict[Track, Verdict]) -> list[Track]:
    """The track it was reported on, or else the nearest ones of the same product."""
    if reported.track in by_track:
        return [reported.track]
    usable = [
        track
        for track, verdict in by_track.items()
        if track.product == reported.product
        # Passing without a board says nothing of a bug that needs one.
        and (track.runner == reported.track.runner or not reported.needs_board or _has_failed(verdict))
    ]
    return [track for track in usable if track.chip == reported.track.chip] or usable


def _has_failed(verdict: Verdict) -> bool:
    return verdict.status is not Status.NOT_REPRODUCED


def _what_is_lacking(bug: Bug) -> str:
    products = sorted({reported.product for reported in bug.reported})
    cells = [cell for member in bug.originals for cell in member.history.cells]
    own = [cell for cell in cells if cell.environment.product in products]
    if not own:
        if not cells:
            return f"Not run yet. It takes an installed {' or '.join(products)}, and `triage rerun`."
        return f"Not run on {' or '.join(products)}, where it was reported. Other products decide nothing."
    if not any(cell.telling for cell in own):
        reasons = sorted({f"{run.outcome}: {run.reason}" for cell in own for run in cell.runs})
        return f"No run has said anything yet ({'; '.join(reasons[:3])})."
    if any(reported.needs_board for reported in bug.reported):
        return "Reported on a board, and no failure shows without one."
    return f"A reported crash gets {CRASH_HUNT_RUNS} runs, and has not had them yet: `triage rerun`."


def _flaky_summary(failing: Sequence[Cell]) -> str:
    rates = ", ".join(f"{len(cell.failures)} of {len(cell.telling)} on {_labels([cell])}" for cell in failing)
    return f"Fails in some runs only ({rates}). A pass counts after {CLEAN_STREAK.runs} clean runs."


def _where(change: Change) -> str:
    cause = "" if change.cause == "toolkit" else f" (changed: {change.cause})"
    if change.untested_between:
        untested = ", ".join(change.untested_between)
        return f"after {change.before.label} and by {change.after.label} ({untested} untested){cause}"
    return f"in {change.after.label}{cause}"


def _labels(cells: Sequence[Cell]) -> str:
    return ", ".join(cell.environment.label for cell in cells)
