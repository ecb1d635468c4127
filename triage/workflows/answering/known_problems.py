"""Answers a report that shows a known problem, without running anything."""

from collections.abc import Iterator, Sequence
from typing import cast

from triage.domain.answers.findings import Basis, Contribution, Finding, Part
from triage.domain.products import TOOLKIT1, TOOLKIT2
from triage.domain.report import ReportKind
from triage.domain.signature import MISMATCH
from triage.known.examples import by_example
from triage.known.first_aid import with_useful_steps
from triage.known.problem import Facts, ProductName, Trouble
from triage.known.recognition import Recognised, Way, failing_lines, recognise
from triage.known.wording import answer_to
from triage.messages import CustomerMessage
from triage.reading.asks import is_of_another_format
from triage.reading.readers import opening_with_logs
from triage.reading.result import Reading
from triage.reading.rules import NO_MODEL
from triage.reading.screenshots import is_pictured, text_of_screenshots
from triage.runners.protocol import Runner
from triage.standins.dumps import dumps_in
from triage.workflows.answering.answerer import Inquiry
from triage.workflows.known.entries import entries_digest, load_entries
from triage.workflows.replies.reply import PLAIN_ADDRESS
from triage.workflows.workspace import Workspace

name = "known-problems"

_FACT_ASKS = {
    "version": CustomerMessage("ask.version"),
    "runtime": CustomerMessage("known.ask-runtime"),
    "driver": CustomerMessage("ask.driver"),
    "chip": CustomerMessage("ask.chip"),
}


def stamp(workspace: Workspace, runners: Sequence[Runner]) -> str:
    with workspace.database.read() as connection:
        return entries_digest(connection)


def answer(workspace: Workspace, inquiry: Inquiry, runners: Sequence[Runner]) -> Contribution | None:
    if not inquiry.report.posts or inquiry.earlier:
        return None
    reading, facts = inquiry.reading, _stated_facts(inquiry)
    with workspace.database.read() as connection:
        entries = {each.problem.id: each for each in load_entries(connection) if each.is_given_for(facts)}
    text, pictured = opening_with_logs(inquiry.report), text_of_screenshots(inquiry.report)
    matches = recognise((each.problem for each in entries.values()), text, facts, pictured)
    proposed = (each for each in reading.facts if each.name == "known_problem" and each.value in entries)
    if all(each.problem.first_aid for each in matches):
        matches[:0] = filter(None, (by_example(entries[each.value].problem, each.quote, facts) for each in proposed))
    if reading.kind is ReportKind.FEATURE_REQUEST:
        matches = [each for each in matches if not each.problem.first_aid]
    takes_onnx = not is_of_another_format(reading.prose)
    matches = [narrowed for each in matches if (narrowed := with_useful_steps(each, text, takes_onnx))]
    if not matches:
        return None
    # Staff's own answer to an error line goes before a shipped one.
    found = next((each for each in matches if each.way is Way.LINE and entries[each.problem.id].added_by), matches[0])
    sentences = tuple(_sentences(found, inquiry, entries[found.problem.id].holds_on))
    if found.way is Way.LINE and is_pictured(found.quotation, pictured):
        sentences += (Finding(Part.EVIDENCE, CustomerMessage("sent.line-from-picture"), Basis.KNOWN),)
    if reading.kind is ReportKind.FEATURE_REQUEST and found.way is not Way.LINE:
        # How things stand today does not dispose of a wish to change them.
        return Contribution((*sentences, Finding(Part.ANSWER, CustomerMessage("reply.request-besides"))))
    if _settles(found, _has_model(inquiry) or _is_worth_a_search(workspace, reading)):
        return Contribution(sentences, found.problem.kind, settles=True)
    return Contribution(sentences)


def _stated_facts(inquiry: Inquiry) -> Facts:
    reading, told = inquiry.reading, inquiry.reading.reported
    product = cast(ProductName | None, None if told.product_assumed else told.product)
    # A model that we can run is worth more than the usual checks, and a reply's error may be someone else's.
    is_a_replys = reading.failures and not failing_lines(opening_with_logs(inquiry.report))
    trouble = None if _has_model(inquiry) or is_a_replys else _trouble_of(reading)
    operator = told.operators[0] if len(told.operators) == 1 else None
    return Facts(product, told.version, reading.runtime, told.driver, told.chip, operator, trouble)


def _trouble_of(reading: Reading) -> Trouble | None:
    told, kind = reading.reported, reading.kind
    if kind is ReportKind.BUG and reading.failures:
        stage = reading.failures[0].signature.stage
        return "conversion" if stage in ("load", "build") else "board" if told.needs_board else None
    if kind is ReportKind.ACCURACY:
        return "results"
    # Whoever names an operator is past the first checks.
    if told.operators:
        return None
    if kind is ReportKind.PERFORMANCE:
        return "speed"
    return "results" if kind is ReportKind.BUG and any(each.kind == MISMATCH for each in told.signatures) else None


def _settles(found: Recognised, may_be_reproduced: bool) -> bool:
    """Only the error line of a mistake outweighs a run that could show a fault. Advice on a fault never settles."""
    kind, is_by_line = found.problem.kind, found.way is Way.LINE
    if found.problem.first_aid:
        return False
    if not kind.may_be_a_fault:
        return is_by_line or not may_be_reproduced
    return is_by_line and not may_be_reproduced and kind in (ReportKind.PERFORMANCE, ReportKind.UNSUPPORTED)


def _has_model(inquiry: Inquiry) -> bool:
    files = inquiry.report.attachments
    return bool(inquiry.reading.candidates) or any(not file.lower().endswith(NO_MODEL) for file in files)


def _is_worth_a_search(workspace: Workspace, reading: Reading) -> bool:
    told = reading.reported
    if not reading.kind.may_be_a_fault or reading.kind is ReportKind.PERFORMANCE:
        return False
    is_described = told.signatures or reading.nodes or reading.layer or dumps_in(reading.prose)
    return bool(is_described and (workspace.boards or not told.needs_board))


def _sentences(found: Recognised, inquiry: Inquiry, checked_on: Sequence[str]) -> Iterator[Finding]:
    problem, words = found.problem, answer_to(found)
    yield Finding(Part.ANSWER, words.cause, Basis.KNOWN)
    yield from (Finding(Part.REMEDY, step, Basis.KNOWN) for step in words.steps)
    if (recipe := problem.recipe) and checked_on and not recipe.imitation:
        code = "known.checked-calls" if not recipe.cause else "known.checked" if recipe.cure else "known.checked-cause"
        yield Finding(Part.EVIDENCE, CustomerMessage(code, versions=checked_on), Basis.KNOWN)
    sources = [each for each in problem.sources if PLAIN_ADDRESS.fullmatch(each)]
    if inquiry.reading.reported.product == TOOLKIT1 and problem.first_aid:
        # The steps hold for both products, but a manual is for one.
        sources = [each for each in sources if TOOLKIT2 not in each]
    if address := next(iter(sources), None):
        yield Finding(Part.SOURCE, CustomerMessage("trusted.link", address=address))
    given = {"model": _has_model(inquiry), "shape": bool(inquiry.reading.shapes), None: False}
    if words.ask and not given[problem.ask_unless]:
        yield Finding(Part.ASKS, words.ask)
    yield from (Finding(Part.ASKS, _FACT_ASKS[fact]) for fact in found.missing_facts)
