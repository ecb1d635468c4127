"""Checking what a post says about a version against the runs on that version."""

from collections.abc import Iterator
from enum import StrEnum

from triage.domain.bug import Bug
from triage.domain.cells import Cell
from triage.domain.history import ChangeKind, History
from triage.domain.products import version_key
from triage.domain.report import Claim, ClaimKind
from triage.domain.runs import RunnerKind, Track
from triage.domain.signature import Signature


class Check(StrEnum):
    CONFIRMED = "confirmed"
    CONTRADICTED = "contradicted"
    UNVERIFIED = "unverified"


def check_claim(claim: Claim, bug: Bug) -> Check:
    reported = [signature for each in bug.reported for signature in each.signatures]
    checks = {_check_on(claim, history, cell, reported) for history, cell in _cells_it_speaks_of(claim, bug)}
    # One failure bears out "it fails", and one failure undoes any claim that all is well.
    first, second = Check.CONTRADICTED, Check.CONFIRMED
    if claim.kind is ClaimKind.FAILS:
        first, second = second, first
    return first if first in checks else second if second in checks else Check.UNVERIFIED


def _cells_it_speaks_of(claim: Claim, bug: Bug) -> Iterator[tuple[History, Cell]]:
    if claim.version is None or claim.kind is ClaimKind.WORKAROUND:
        return
    for member in bug.originals:
        if claim.route not in (None, member.route):
            continue
        for track in member.history.tracks:
            cells = member.history.telling(track)
            there = [cell for cell in cells if cell.environment.position[0] == version_key(claim.version)]
            if there and _can_speak(track, claim, bug, cells) and bug.is_shown_by(member, track):
                # Of several drivers the newest counts, as a claim that needs one asks.
                yield member.history, there[-1]


def _can_speak(track: Track, claim: Claim, bug: Bug, cells: list[Cell]) -> bool:
    if track.product != claim.product:
        return False
    if track.runner is RunnerKind.BOARD:
        return True
    board_only = all(reported.needs_board for reported in bug.reported)
    return not claim.needs_driver and (not board_only or any(cell.outcome.fails for cell in cells))


def _check_on(claim: Claim, history: History, cell: Cell, reported: list[Signature]) -> Check:
    here = cell.environment
    failing = [other for other in history.telling(here.track) if other.outcome.fails]
    if cell.outcome.fails:
        known = reported + [
            signature for other in failing if other.environment.precedes(here) for signature in other.signatures
        ]
        if claim.kind is not ClaimKind.WORKS and known and not cell.fails_like(known):
            return Check.UNVERIFIED
        return Check.CONFIRMED if claim.kind is ClaimKind.FAILS else Check.CONTRADICTED
    if claim.kind is ClaimKind.WORKS:
        return Check.CONFIRMED if not history.is_flaky or cell.is_confirmed(True) else Check.UNVERIFIED
    if claim.kind is ClaimKind.FAILS:
        # A reproducer that fails nowhere may simply have missed the poster's bug.
        return Check.CONTRADICTED if failing and cell.is_confirmed(history.is_flaky) else Check.UNVERIFIED
    fixes = [change.after for change in history.changes.values() if change.kind is ChangeKind.FIXED]
    fixed = any(fix.track == here.track and (fix == here or fix.precedes(here)) for fix in fixes)
    trusted = not history.is_flaky or cell.is_confirmed(True)
    return Check.CONFIRMED if fixed and trusted else Check.UNVERIFIED
