"""A bug's status, from the runs of its original reproducers and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from triage.domain.bug import Bug, Member
from triage.domain.cells import CLEAN_STREAK, CRASH_HUNT_RUNS, Cell
from triage.domain.history import Change, ChangeKind, History
from triage.domain.losses import only_loses_precision
from triage.domain.places import Place
from triage.domain.report import Reported
from triage.domain.runs import Outcome, RunnerKind, Track
from triage.messages import Argument, Message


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
_MOST_RELEASES_NAMED = 6


@dataclass(frozen=True)
class Verdict:
    status: Status
    summary: Message
    track: Track | None = None
    # Of `fixed` and `regressed`: where the change that still stands first shows.
    changed_at: Place | None = None


def verdict_of(bug: Bug) -> Verdict:
    if bug.not_a_bug:
        return Verdict(Status.NOT_A_BUG, Message("verdict.not-a-bug"))
    if bug.is_no_fault:
        return Verdict(Status.NOT_A_BUG, Message(f"verdict.kind-{bug.sources[0].kind}"))
    if not bug.originals:
        return Verdict(Status.NEEDS_INFO, Message("verdict.needs-info"))
    by_track = track_verdicts(bug)
    measured = [by_track[track] for reported in bug.reported for track in _home_tracks(reported, by_track)]
    if any(claim.needs_driver for claim in bug.claims):
        # A fix that is said to take a driver is not there while a board still fails.
        products = {reported.product for reported in bug.reported}
        boards = [track for track in by_track if track.runner is RunnerKind.BOARD and track.product in products]
        measured += [by_track[track] for track in boards]
    if measured:
        return min(measured, key=lambda verdict: (_ORDER.index(verdict.status), verdict.track))
    return _only_imprecise(bug) or Verdict(Status.NEEDS_RUNNER, _what_is_lacking(bug))


def _only_imprecise(bug: Bug) -> Verdict | None:
    """Where it was reported, it runs, and all that differs is precision. No other runner would say more."""
    homes = {each.track for each in bug.reported}
    cells = [cell for member in bug.originals for cell in member.history.cells if cell.environment.track in homes]
    if cells := [cell for cell in cells if any(only_loses_precision(run.reason) for run in cell.runs)]:
        summary = Message("quantized.only-precision", versions=_releases(cells))
        return Verdict(Status.NOT_REPRODUCED, summary, cells[-1].environment.track)
    return None


def track_verdicts(bug: Bug) -> dict[Track, Verdict]:
    """A verdict for every track on which the originals have said enough."""
    verdicts = {}
    for track in sorted({track for member in bug.originals for track in member.history.tracks}):
        found = [_verdict_of_member(member, track, bug) for member in bug.originals]
        if known := list(filter(None, found)):
            verdicts[track] = _combine(known)
    return verdicts


def _verdict_of_member(member: Member, track: Track, bug: Bug) -> Verdict | None:
    verdict = verdict_on(member.history, track, bug.reported_as_crash)
    if verdict is None or bug.is_shown_by(member, track):
        return verdict
    cells = member.history.telling(track)
    failing = [cell for cell in cells if cell.outcome.fails]
    code = "verdict.stand-in-fails-otherwise" if failing else "verdict.stand-in-passes"
    return Verdict(Status.NOT_REPRODUCED, Message(code, versions=_releases(failing or cells)), track)


def verdict_on(history: History, track: Track, reported_as_crash: bool = False) -> Verdict | None:
    """What one reproducer shows on one track. None while it has not said enough."""
    cells = history.telling(track)
    if not cells:
        return None
    newest = cells[-1]
    failing = [cell for cell in cells if cell.outcome.fails]
    changes = [change for change in history.changes.values() if change.after.track == track]
    if not failing:
        if reported_as_crash and len(newest.telling) < CRASH_HUNT_RUNS:
            return None
        return Verdict(Status.NOT_REPRODUCED, Message("verdict.passes", versions=_releases(cells)), track)
    fix, fails_on = _standing(ChangeKind.FIXED, cells, changes), _releases(failing)
    if history.is_flaky and not (fix or _fails_steadily(cells)):
        return Verdict(Status.FLAKY, _flaky_summary(failing), track)
    if fix:
        summary = Message("verdict.fixed", where=_where(fix), versions=fails_on)
        return Verdict(Status.FIXED, summary, track, Place.of(fix.after))
    if not newest.outcome.fails:
        return Verdict(
            Status.OPEN, Message("verdict.unconfirmed", versions=fails_on, version=_releases([newest])), track
        )
    how = newest.signatures[0].described if newest.signatures else newest.outcome
    if regression := _standing(ChangeKind.REGRESSED, cells, changes):
        summary = Message("verdict.regressed", where=_where(regression), how=how)
        return Verdict(Status.REGRESSED, summary, track, Place.of(regression.after))
    return Verdict(Status.OPEN, Message("verdict.open", versions=fails_on, how=how), track)


def _standing(kind: ChangeKind, cells: Sequence[Cell], changes: Sequence[Change]) -> Change | None:
    """The first change of this kind that leads up to the newest cell and that no later cell goes against."""
    newest = cells[-1].environment
    against = [cell.environment for cell in cells if cell.outcome.fails == (kind is ChangeKind.FIXED)]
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


def _combine(verdicts: Sequence[Verdict]) -> Verdict:
    """Of several fixes the latest counts: only from there on does it hold for all the reproducers."""
    changed = sorted(verdicts, key=lambda each: each.changed_at.position if each.changed_at else (), reverse=True)
    worst = min(changed, key=lambda each: _ORDER.index(each.status))
    fixed = next((each for each in changed if each.status is Status.FIXED), None)
    if worst.status is Status.OPEN and fixed:
        summary = Message("verdict.partly-fixed", one=fixed.summary, another=worst.summary)
        return Verdict(Status.PARTLY_FIXED, summary, worst.track)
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


def _what_is_lacking(bug: Bug) -> Message:
    products = sorted({reported.product for reported in bug.reported})
    cells = [cell for member in bug.originals for cell in member.history.cells]
    own = [cell for cell in cells if cell.environment.product in products]
    if not own:
        return Message("verdict.other-product-only" if cells else "verdict.not-run", product=products)
    if not any(cell.telling for cell in own):
        runs = (run for cell in own for run in cell.runs)
        reasons = {Message("common.about", subject=run.outcome, what=run.reason or "") for run in runs}
        return Message("verdict.nothing-said", reasons=sorted(reasons, key=str)[:3])
    if any(reported.needs_board for reported in bug.reported):
        return Message("verdict.needs-board")
    return Message("verdict.needs-more-runs", runs=CRASH_HUNT_RUNS)


def _flaky_summary(failing: Sequence[Cell]) -> Message:
    rates = [
        Message("verdict.rate", failures=len(cell.failures), runs=len(cell.telling), version=_releases([cell]))
        for cell in failing
    ]
    return Message("verdict.flaky", rates=rates, runs=CLEAN_STREAK.runs)


def _where(change: Change) -> Message:
    before, after = Place.of(change.before).release, Place.of(change.after).release
    where = Message("verdict.in", version=after)
    if untested := change.untested_between:
        where = Message("verdict.between", before=before, after=after, untested=untested)
    if change.cause == "toolkit":
        return where
    return Message("verdict.by-driver" if change.cause == "driver" else "verdict.by-both", where=where)


def _releases(cells: Sequence[Cell]) -> Argument:
    named = [Place.of(cell.environment).release for cell in cells]
    if len(named) <= _MOST_RELEASES_NAMED:
        return named
    return Message("verdict.and-earlier", versions=named[-3:], count=len(named) - 3)
