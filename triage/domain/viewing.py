"""Applies the rules of evidence to a bug, once, and gives the view that everything else presents."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from triage.domain.advice import Explanation
from triage.domain.bug import Bug, Member, Role, Source
from triage.domain.cells import Cell
from triage.domain.claims import check_claim
from triage.domain.history import Change, History
from triage.domain.places import Place
from triage.domain.report import ClaimKind, ReportKind
from triage.domain.reproduction import reproduction_of
from triage.domain.runs import Environment, Outcome
from triage.domain.signature import MISMATCH
from triage.domain.status import Verdict, track_verdicts, verdict_of, verdict_on
from triage.domain.views import (
    BugView,
    CellView,
    ChangeView,
    ClaimView,
    ExplanationView,
    ReportView,
    ReproducerView,
    WorkaroundView,
)
from triage.messages import CustomerMessage, verbatim

_MAX_WARNINGS = 10
_NEED_NOTHING = (ReportKind.QUESTION, ReportKind.FEATURE_REQUEST)


def view_of(bug: Bug) -> BugView:
    verdict, has_reproducer = verdict_of(bug), any(map(bug.counts, bug.originals))
    reports = tuple(_report(bug, source, verdict, has_reproducer) for source in bug.sources)
    members = [reproducer_view(bug, each) for each in sorted(bug.members, key=lambda m: m.role is not Role.MINIMIZED)]
    advice = [member.advised.advice for member in bug.originals]
    return BugView(
        id=bug.id,
        title=bug.title,
        description=bug.description,
        verdict=verdict,
        tracks=tuple(track_verdicts(bug).values()),
        reports=reports,
        reported_on=_versions_by_product(reports),
        claims=tuple(ClaimView(c, check_claim(c, bug), each.report_id) for each in bug.sources for c in each.claims),
        missing=() if has_reproducer else tuple(dict.fromkeys(ask for report in reports for ask in report.missing)),
        reproducers=tuple(each for each in members if each.role is not Role.CONTROL),
        controls=tuple(each for each in members if each.role is Role.CONTROL),
        workarounds=tuple(_workarounds(bug)),
        explanations=tuple(_explanations(bug)),
        boundary=next((each.boundary for each in advice if each.boundary), None),
        side_findings=tuple(finding for each in advice for finding in each.side_findings),
        notes=bug.notes,
        linked=bug.linked,
        merged=bug.merged,
        similar=bug.similar,
        is_marked_not_a_bug=bug.not_a_bug,
    )


def _versions_by_product(reports: Sequence[ReportView]) -> dict[str, tuple[str, ...]]:
    told = [report.reported for report in reports]
    return {
        product: tuple(sorted({each.version for each in told if each.product == product and each.version}))
        for product in sorted({each.product for each in told})
    }


def _report(bug: Bug, source: Source, verdict: Verdict, has_reproducer: bool) -> ReportView:
    told = source.reported
    supplied = {"ask.version": told.version, "ask.chip": told.chip, "ask.driver": told.driver}
    # Nothing more is needed from the poster once a stand-in fails as their model did.
    is_served = has_reproducer and any(member.stand_in for member in bug.members)
    is_served |= any(each.settles for each in source.contributions) or source.kind in _NEED_NOTHING
    missing = () if is_served else tuple(ask for ask in source.missing if not supplied.get(ask.code))
    contributions = tuple(
        replace(each, sentences=tuple(said for said in each.sentences if not supplied.get(said.message.code)))
        for each in source.contributions
    )
    return ReportView(
        id=source.report_id,
        source=source.name,
        title=source.title,
        reported=told,
        state=source.state,
        is_from_a_person=source.is_from_a_person,
        missing=missing,
        reproduction=reproduction_of(bug, source.report_id, verdict),
        kind=source.kind,
        contributions=contributions,
        mendings=source.mendings,
    )


def reproducer_view(bug: Bug, member: Member) -> ReproducerView:
    history = member.history
    shown = {track: bug.is_shown_by(member, track) for track in history.tracks}
    fallbacks = sorted({each for cell in history.cells for run in cell.runs for each in run.fallbacks}, key=str)
    reduced = (each.reproducer_id for each in bug.originals if each.minimized_id == member.reproducer_id)
    verdicts = (verdict_on(history, track, bug.reported_as_crash) for track in history.tracks)
    return ReproducerView(
        id=member.reproducer_id,
        label=member.label,
        role=member.role,
        route=member.route,
        minimized=member.role is Role.MINIMIZED or member.minimized_id == member.reproducer_id,
        stand_in=member.stand_in,
        ops=member.ops,
        input_shapes=member.input_shapes,
        assumptions=(*member.assumptions, *fallbacks),
        original=next(reduced, None) if member.role is Role.MINIMIZED else None,
        history=tuple(_cell(c, history, shown.get(c.environment.track, not member.stand_in)) for c in history.cells),
        verdicts=tuple(filter(None, verdicts)) if member.role is Role.ORIGINAL else (),
        diagnosis=member.advised.advice.diagnosis,
    )


def _cell(cell: Cell, history: History, shows_bug: bool) -> CellView:
    change = history.changes.get(cell.environment)
    reasons = {run.reason for run in cell.runs if run.reason and run.outcome is cell.outcome}
    return CellView(
        place=Place.of(cell.environment),
        outcome=cell.outcome,
        change=_change(change) if change else None,
        confirmed=cell.is_confirmed(history.is_flaky),
        shows_bug=shows_bug,
        runs=len(cell.telling or cell.runs),
        failures=len(cell.failures),
        parents=len({run.parent for run in cell.telling}),
        signatures=cell.signatures,
        conversion_only=any(run.is_conversion_only for run in cell.runs),
        reason=min(reasons, key=str, default=None),
        warnings=tuple(sorted({text for run in cell.runs for text in run.warnings})[:_MAX_WARNINGS]),
    )


def _change(change: Change) -> ChangeView:
    return ChangeView(change.kind, Place.of(change.before), change.cause, change.untested_between, change.dependencies)


def _workarounds(bug: Bug) -> Iterator[WorkaroundView]:
    for member in bug.originals:
        failures = [cell.environment for cell in bug.failing_cells(member)]
        for product in dict.fromkeys(place.product for place in failures):
            yield from _verified(bug, member, [place for place in failures if place.product == product])
    for claim in bug.claims:
        if claim.kind is ClaimKind.WORKAROUND:
            yield WorkaroundView("reported", verbatim(claim.quote), claim.product)


def _verified(bug: Bug, member: Member, failing: list[Environment]) -> Iterator[WorkaroundView]:
    product, own_id = failing[0].product, member.reproducer_id
    for workaround, passes in () if member.history.is_flaky else member.advised.passes.items():
        # A pass counts on a chip and runner only, so a release is named where it mends every failure there.
        unmended = {place.version for place in failing if place not in passes}
        if places := tuple(Place.of(place) for place in failing if place.version not in unmended):
            yield WorkaroundView(workaround.kind, workaround.summary, product, places, own_id, workaround.reproducer_id)
    if good := _nearest_good_release(bug, member, failing):
        summary = CustomerMessage("workaround.release", toolkit=product, version=good.release)
        yield WorkaroundView("release", summary, product, (good,), own_id, own_id)


def _nearest_good_release(bug: Bug, member: Member, failing: list[Environment]) -> Place | None:
    """The fix that stands. Without one, the first pass after the reported failure, or else the last before it."""

    def nearness(place: Environment) -> tuple[bool, bool]:
        return any(r.track == place.track for r in bug.reported), any(r.version == place.version for r in bug.reported)

    bad, history = sorted(failing, key=nearness)[-1], member.history
    passing = [cell for cell in history.telling(bad.track) if cell.outcome is Outcome.PASS]
    good = [cell.environment for cell in passing if cell.is_confirmed(history.is_flaky)]
    later, earlier = [each for each in good if bad.precedes(each)], [each for each in good if each.precedes(bad)]
    lasting = [each for each in later if not any(each.precedes(p) for p in failing if p.track == bad.track)]
    return next(map(Place.of, [*lasting, *later, *reversed(earlier)]), None)


def _explanations(bug: Bug) -> Iterator[ExplanationView]:
    for member in bug.originals:
        yield from (ExplanationView(each, member.reproducer_id) for each in member.advised.advice.explanations)
        is_lossy = any(run.is_quantization_loss for cell in member.history.cells for run in cell.runs)
        if is_lossy and not member.advised.advice.diagnosis:
            yield ExplanationView(Explanation("quantization"), member.reproducer_id)
    for source in bug.sources:
        # A report's printed outputs say nothing of another bug in it that never gets as far as outputs.
        kinds = {signature.kind for signature in source.reported.signatures}
        if MISMATCH in kinds or not kinds:
            yield from (ExplanationView(each, report_id=source.report_id) for each in source.explanations)
