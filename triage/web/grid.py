"""Cells and claims, laid out by toolkit and driver version: across for the matrix, and down for a bug's timeline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from triage.domain.bug import Role
from triage.domain.claims import Check
from triage.domain.products import version_key
from triage.domain.report import Claim, ClaimKind
from triage.domain.runs import Track
from triage.domain.views import BugSummary, BugView, CellView, ReproducerView
from triage.store.derived.listing import Position


@dataclass(frozen=True)
class Grid:
    """One bug on one track."""

    bug: BugSummary
    track: Track
    lines: list[tuple[ReproducerView, dict[Position, CellView]]]
    # By version. The version that a report is about counts as a claim that it fails there, and has no check.
    claims: dict[str, list[tuple[Claim, Check | None]]]


def grid_of(bug: BugSummary, track: Track, reproducers: Iterable[ReproducerView]) -> Grid:
    lines = [
        (each, {Position(c.place.version, c.place.driver): c for c in each.history if c.place.track == track})
        for each in reproducers
    ]
    return Grid(bug, track, lines, _claims_by_version(bug, track.product))


def timelines_of(bug: BugView) -> list[tuple[Grid, list[Position]]]:
    """A grid for each track that the bug was run or reported on. The one that decides its status comes first."""
    reproducers = bug.reproducers + bug.controls
    tracks = {cell.place.track for each in reproducers for cell in each.history}
    reported = {report.reported.product: report.reported.track for report in bug.reports}
    tracks |= {reported[product] for product in reported.keys() - {track.product for track in tracks}}
    outcomes = {each.id: [cell.outcome for cell in each.history] for each in reproducers}
    # Where room is short, a minimized one is shown only if its outcomes differ from its original's.
    shown = [r for r in reproducers if len(outcomes) <= 2 or outcomes[r.id] != outcomes.get(r.original or "")]
    shown.sort(key=lambda each: each.role is not Role.ORIGINAL)
    in_order = sorted(tracks, key=lambda track: (track != bug.verdict.track, track.product not in reported, track))
    grids = (grid_of(bug, track, shown) for track in in_order)
    return [(grid, positions) for grid in grids if (positions := positions_for([grid]))]


def positions_for(grids: Sequence[Grid], known: Iterable[Position] = ()) -> list[Position]:
    """Where anything was run, and the versions that were only spoken of."""
    positions = {*known, *(position for grid in grids for _, cells in grid.lines for position in cells)}
    run_on = {position.version for position in positions}
    positions |= {Position(version, "") for grid in grids for version in grid.claims if version not in run_on}
    return sorted(positions, key=lambda position: (*map(version_key, position), position))


def _claims_by_version(bug: BugSummary, product: str) -> dict[str, list[tuple[Claim, Check | None]]]:
    claims: dict[str, list[tuple[Claim, Check | None]]] = defaultdict(list)
    for each in bug.claims:
        if each.claim.product == product and each.claim.version and each.claim.kind is not ClaimKind.WORKAROUND:
            claims[each.claim.version].append((each.claim, each.check))
    for version in bug.reported_on.get(product, ()):
        if not any(claim.kind is ClaimKind.FAILS for claim, _ in claims[version]):
            claims[version].insert(0, (Claim(ClaimKind.FAILS, product, version, ""), None))
    return dict(claims)
