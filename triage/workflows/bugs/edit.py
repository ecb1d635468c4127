"""Staff's word on a bug and its reports. Reading a report again never overwrites it."""

import math
from dataclasses import dataclass, field, replace

from packaging.version import Version
from sqlalchemy import Connection

from triage.domain.bug import Bug, Source
from triage.domain.corrections import Corrections
from triage.domain.doubts import doubt_about_driver, doubt_about_release
from triage.domain.products import PRODUCTS, Toolkit, full_version, product_of_chip
from triage.domain.report import Claim, ClaimKind, ReportKind, ReportState
from triage.domain.runs import Route
from triage.errors import InputError
from triage.messages import Message, verbatim
from triage.sources.text.decoding import tidy
from triage.store.database import Database
from triage.store.derived.differences import known_places
from triage.store.records import edits
from triage.store.records.actions import Action, record_action
from triage.store.records.bugs import load_bug
from triage.store.records.drafts import discard_undecided
from triage.store.records.filings import filed_under
from triage.store.records.merges import merged_under, root_of
from triage.store.records.reports import set_state
from triage.workflows.bugs.verdicts import conclude


@dataclass(frozen=True)
class Edit:
    author: str
    corrections: Corrections = field(default_factory=Corrections)
    title: str | None = None
    not_a_bug: bool | None = None
    note: str | None = None
    state: ReportState | None = None
    # Whose facts, claims and state it is about. None for every report that was filed under the bug's number.
    report: int | None = None
    # Each as "kind:version", such as "fixed:2.3.2", with "+driver" after it if it needs one.
    claims: tuple[str, ...] = ()
    dropped_claims: tuple[str, ...] = ()


def edit_bug(database: Database, bug_id: int, edit: Edit) -> int:
    """Returns the bug's number, which is another if it is, or now turns out to be, a duplicate."""
    with database.write() as connection:
        bug = load_bug(connection, bug_id)
        if edit.title:
            if not (title := " ".join(tidy(edit.title).split())):
                raise InputError("input.empty-title")
            edits.set_fields(connection, bug.id, title=verbatim(title), title_is_final=True)
            record_action(connection, edit.author, Action.RENAME, bug.id)
        if edit.not_a_bug is not None:
            edits.set_fields(connection, bug.id, not_a_bug=edit.not_a_bug)
            judged = Message("name.status-not-a-bug" if edit.not_a_bug else "desk.is-a-bug")
            record_action(connection, edit.author, Action.JUDGE, bug.id, detail=judged)
        if edit.note:
            edits.add_note(connection, bug.id, tidy(edit.note), edit.author)
            record_action(connection, edit.author, Action.NOTE, bug.id)
        sources = _sources_meant(connection, bug, bug_id, edit.report)
        report_ids = list(dict.fromkeys(source.report_id for source in sources))
        for report_id in report_ids:
            edits.correct(connection, report_id, bug.id, edit.corrections)
            if facts := [_fact(*each) for each in edit.corrections.to_json().items()]:
                detail = Message("common.verbatim", text=facts)
                record_action(connection, edit.author, Action.CORRECT, bug.id, report_id, detail)
            if edit.state:
                mark_report(connection, report_id, edit.state, edit.author)
        _edit_claims(connection, bug.id, sources, edit)
        conclude(connection, sorted({filed.bug_id for each in report_ids for filed in filed_under(connection, each)}))
        return root_of(connection, bug.id)


def mark_report(connection: Connection, report_id: int, state: ReportState, by: str) -> None:
    """One that was answered in another way has no use for a draft that nobody has approved."""
    set_state(connection, [report_id], state)
    if state is not ReportState.UNANSWERED:
        for draft in discard_undecided(connection, report_id, by):
            record_action(connection, by, Action.DISCARD, draft.bug_id, report_id)
    record_action(connection, by, Action.MARK, report_id=report_id, detail=Message(f"name.state-{state}"))


def _fact(name: str, value: object) -> Message:
    if isinstance(value, bool):
        said = Message("desk.yes" if value else "desk.no")
    else:
        said = Message(f"name.kind-{value}") if name == "kind" else verbatim(str(value))
    return Message("common.about", subject=Message(f"name.fact-{name}"), what=said)


def _sources_meant(connection: Connection, bug: Bug, number: int, report_id: int | None) -> list[Source]:
    """The number of a bug that has been merged into this one stands for the reports that it brought."""
    meant = edits.reports_filed_as(connection, [number, *merged_under(connection, [number])[number]])
    sources = [source for source in bug.sources if source.report_id in ({report_id} if report_id else meant)]
    if not sources:
        listed = list(dict.fromkeys(source.report_id for source in bug.sources))
        raise InputError("input.not-its-report", report=report_id or 0, bug=bug.id, reports=listed)
    return sources


def _edit_claims(connection: Connection, bug_id: int, sources: list[Source], edit: Edit) -> None:
    for text in edit.dropped_claims:
        kind, version, _ = _parse_claim(text)
        having = [each for each in sources if (kind, version) in [(c.kind, c.version) for c in each.claims]]
        if not having:
            raise InputError("input.no-claim", bug=bug_id, claim=text)
        for source in having:
            edits.strike_claims(connection, source.report_id, bug_id, kind, version)
            struck = Message("desk.claim-struck", claim=Message(f"name.claim-{kind}"), version=version or "")
            record_action(connection, edit.author, Action.CORRECT, bug_id, source.report_id, struck)
    for text in edit.claims:
        kind, version, needs_driver = _parse_claim(text)
        quote, product = f"Entered by {edit.author}.", sources[0].reported.product
        claim = Claim(kind, product, version, quote, needs_driver=needs_driver, by_staff=True)
        edits.add_claim(connection, sources[0].report_id, bug_id, claim)
        added = Message("desk.claim-added", claim=Message(f"name.claim-{kind}"), version=version or "")
        record_action(connection, edit.author, Action.CORRECT, bug_id, sources[0].report_id, added)


def checked(corrections: Corrections) -> Corrections:
    """Raises InputError for a product, chip or version that cannot be."""
    if corrections.product and corrections.product not in PRODUCTS:
        raise InputError("input.no-product", name=corrections.product, choices=list(PRODUCTS))
    chip = corrections.chip and corrections.chip.lower()
    if chip and not product_of_chip(chip):
        chips = [name for product in PRODUCTS.values() for name in product.chips]
        raise InputError("input.no-chip", name=str(corrections.chip), choices=chips)
    if corrections.std and not all(corrections.std):
        raise InputError("input.zero-std")
    if not all(map(math.isfinite, (*(corrections.mean or ()), *(corrections.std or ())))):
        raise InputError("input.not-finite")
    if any(size < 1 for shape in corrections.input_shapes or () for size in shape):
        raise InputError("input.empty-shape")
    if unknown := set(corrections.routes or ()) - {Route.ONNX, Route.PYTORCH}:
        raise InputError("input.no-route", name=unknown.pop())
    version, driver = (text and _version(text) for text in (corrections.version, corrections.driver))
    return replace(corrections, chip=chip, version=version, driver=driver)


def doubts_about(connection: Connection, facts: Corrections, product: str | None = None) -> list[Message]:
    """Of facts that have been `checked`. `product` is the report's, where they do not name one."""
    run_here = {Toolkit(place.product, place.version) for place in known_places(connection)}
    product = facts.product or product_of_chip(facts.chip) or product
    release = doubt_about_release(facts.version, product, run_here) if facts.version else None
    return list(filter(None, [release, doubt_about_driver(facts.driver) if facts.driver else None]))


def kind_named(name: str | None) -> ReportKind | None:
    if name and name not in list(ReportKind):
        raise InputError("input.no-kind", name=name, choices=list(ReportKind))
    return ReportKind(name) if name else None


def _parse_claim(text: str) -> tuple[ClaimKind, str | None, bool]:
    kind, _, version = text.removesuffix("+driver").partition(":")
    if kind not in list(ClaimKind) or not (version or kind == ClaimKind.WORKAROUND):
        raise InputError("input.not-a-claim", text=text, choices=list(ClaimKind))
    return ClaimKind(kind), _version(version) if version else None, text.endswith("+driver")


def _version(text: str) -> str:
    try:
        return full_version(Version(text))
    except ValueError:
        raise InputError("input.not-a-version", text=text) from None
