"""Chooses what to tell the poster of one report about one bug."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from triage.domain.answers import accuracy, mended
from triage.domain.answers.findings import Answer, Basis, Finding, Part
from triage.domain.answers.measured import Measured, Regression
from triage.domain.claims import Check
from triage.domain.products import PRODUCTS, TOOLKIT2, version_key
from triage.domain.report import ClaimKind, ReportKind
from triage.domain.reproduction import Match
from triage.domain.signature import MISMATCH
from triage.domain.status import Status
from triage.domain.views import BugView, ReportView
from triage.messages import CustomerMessage

# So many of the newest releases are not called old.
_CURRENT_RELEASES = 3


@dataclass(frozen=True)
class Addressee:
    report: ReportView
    # Someone whose own report is not stored. `report` then comes from `as_a_newcomers`.
    is_newcomer: bool = False
    # The bug's other threads on the same site, which this poster can read too.
    other_threads: Sequence[str] = ()
    # By version, for the releases that could be recommended.
    regressions: Mapping[str, Sequence[Regression]] = field(default_factory=dict)


def answer_to(bug: BugView, to: Addressee) -> Answer:
    measured = Measured(bug, to.report, to.is_newcomer)
    if bug.is_marked_not_a_bug:
        sentences = [Finding(Part.ANSWER, CustomerMessage("reply.not-a-bug"), Basis.SAID), *_causes(bug, to, measured)]
        return Answer(tuple(sentences + _measured(Part.REMEDY, measured.workarounds())))
    if to.is_newcomer:
        return Answer(tuple(dict.fromkeys(_about_the_bug(bug, to, measured))))
    report, match = to.report, to.report.reproduction.match
    found = [sentence for each in report.contributions for sentence in each.sentences]
    if report.reproduction.status is Status.NOT_A_BUG:
        sentences = found + [Finding(Part.ASKS, ask) for ask in report.missing if isinstance(ask, CustomerMessage)]
    elif match is Match.AS_REPORTED or (_is_diagnosed(measured) and not report.reported.needs_board):
        # What an error usually means is beside the point once we have seen what this one means.
        sentences = _about_the_bug(bug, to, measured) + [each for each in found if each.basis is Basis.MEASURED]
    elif any(each.part is Part.ANSWER and each.basis is Basis.MEASURED for each in found) and measured.is_their_model:
        sentences = found + _behind_the_answer(bug, to, measured)
    elif _health(to, measured):
        # What we have measured on their model goes first, and outdates "we cannot tell the cause".
        steps = (each for each in found if each.part is not Part.ANSWER or each.basis is not Basis.KNOWN)
        sentences = [*_about_the_bug(bug, to, measured), *steps]
    else:
        sentences = [*found, *_posters_regression(bug, report), *_about_the_bug(bug, to, measured)]
        sentences += _old_release(bug, report, sentences)
    if not any(each.part is Part.ANSWER for each in sentences):
        sentences.insert(0, Finding(Part.ANSWER, _acknowledgement(report, sentences)))
    return Answer(tuple(dict.fromkeys(sentences)))


def _about_the_bug(bug: BugView, to: Addressee, measured: Measured) -> list[Finding]:
    match = to.report.reproduction.match
    health = _health(to, measured)
    # "The problem has not shown" would be untrue of a loss that we have measured.
    is_explained = bool(health) and _is_diagnosed(measured) and to.report.reproduction.status is Status.NOT_REPRODUCED
    sentences = [*(() if is_explained else _opening(bug, to, measured)), *health]
    for original in measured.originals:
        is_theirs = measured.is_their_report and not original.stand_in
        if health or match not in (Match.NONE, Match.OTHER_VERSIONS):
            sentences += accuracy.diagnosis_of(original, bug.workarounds, is_theirs)
        sentences += accuracy.data_of(original) if is_theirs else ()
    # What we see on other releases neither confirms their report nor helps them.
    if match not in (Match.NONE, Match.OTHER_VERSIONS):
        mendings = () if to.is_newcomer else to.report.mendings
        several = list(mended.several_faults(mendings, measured.originals))
        sentences += _measured(Part.ANSWER, [*(several or measured.smallest()), *measured.releases()])
        has_their_weights = _has_their_file(measured)
        offers = list(mended.offers(mendings, to.report.reproduction.version, has_their_weights))
        if several:
            # A release or a change that mends this fault alone would leave their model broken.
            remedies = [*offers, *mended.good_releases(mendings), *([] if offers else mended.in_part(measured))]
        else:
            remedies = [*measured.upgrades(to.regressions), *measured.workarounds()]
            remedies += offers if has_their_weights else []
        sentences += _measured(Part.REMEDY, remedies)
    sentences += _company(bug, to, match)
    sentences += _causes(bug, to, measured if match is not Match.OTHER_VERSIONS else None)
    # A model of our own that passes where the fault cannot show tells them nothing.
    if to.is_newcomer or measured.is_their_model or to.report.reproduction.status is not Status.NEEDS_RUNNER:
        sentences += _measured(Part.EVIDENCE, [*measured.results(), *measured.guesses()])
    sentences += _claims(bug, to)
    asks = [] if is_explained else _asks(bug, to)
    if health and asks == [CustomerMessage("ask.exact-model")] and _has_their_file(measured):
        asks = [CustomerMessage("accuracy.ask-input")]
    return sentences + [Finding(Part.ASKS, ask) for ask in asks]


def _health(to: Addressee, measured: Measured) -> list[Finding]:
    told = to.report.reported
    if to.report.reproduction.match is not Match.NONE or not measured.is_their_report:
        return []
    is_about_results = to.report.kind is ReportKind.ACCURACY or any(each.kind == MISMATCH for each in told.signatures)
    own = (each for each in measured.originals if not each.stand_in)
    return [found for each in own for found in accuracy.health_of(each, told, is_about_results)]


def _is_diagnosed(measured: Measured) -> bool:
    return measured.is_their_model and any(each.diagnosis for each in measured.originals)


def _has_their_file(measured: Measured) -> bool:
    return all(each.code != "made-up.weights" for original in measured.originals for each in original.assumptions)


def _behind_the_answer(bug: BugView, to: Addressee, measured: Measured) -> list[Finding]:
    """Their model has been run and their question answered, so its other runs matter only if it fails in them."""
    if to.report.reproduction.match in (Match.NONE, Match.OTHER_VERSIONS):
        return []
    _, *rest = _about_the_bug(bug, to, measured)
    opening = Finding(Part.ANSWER, CustomerMessage("reply.fails-besides"), Basis.MEASURED)
    return [opening, *(each for each in rest if each.part is not Part.ASKS)]


def _acknowledgement(report: ReportView, sentences: list[Finding]) -> CustomerMessage:
    """For want of an answer. It claims nothing."""
    if report.kind is ReportKind.FEATURE_REQUEST:
        return CustomerMessage("reply.request-noted", title=report.title)
    return CustomerMessage("reply.thanks" if any(each.part is Part.ASKS for each in sentences) else "reply.to-a-person")


def _old_release(bug: BugView, report: ReportView, sentences: list[Finding]) -> list[Finding]:
    """For a fault that we have not seen, unless there is other advice or they have tried another release."""
    told, releases = report.reported, PRODUCTS[TOOLKIT2].releases
    is_old = told.product == TOOLKIT2 and told.version in releases[:-_CURRENT_RELEASES]
    tried = {each.claim.version for each in bug.claims if each.report_id == report.id} - {None, told.version}
    is_unexplained = report.reproduction.match is Match.NONE and not any(each.part is Part.REMEDY for each in sentences)
    if not (is_old and is_unexplained and told.signatures) or tried:
        return []
    advice = CustomerMessage("reply.old-release", version=str(told.version), newest=releases[-1])
    return [Finding(Part.REMEDY, advice, Basis.KNOWN)]


def _posters_regression(bug: BugView, report: ReportView) -> Iterator[Finding]:
    """They say themselves that an earlier release works, and our runs do not say otherwise."""
    told = report.reported
    own = [each for each in bug.claims if each.report_id == report.id and each.claim.post == 0]
    # A release that has troubles of its own is no way out.
    failing = {each.claim.version for each in own if each.claim.kind is ClaimKind.FAILS}
    said = (each.claim for each in own if each.claim.kind is ClaimKind.WORKS and each.check is not Check.CONTRADICTED)
    working = [claim.version for claim in said if claim.version and claim.version not in failing]
    earlier = [version for version in working if version_key(version) < version_key(told.version)]
    if not (earlier and told.version and report.reproduction.match is Match.NONE):
        return
    good = max(earlier, key=version_key)
    yield Finding(Part.ANSWER, CustomerMessage("reply.said-regressed", good=good, bad=told.version), Basis.SAID)
    if told.operators:
        code = "reply.said-operator-on-a-board" if told.needs_board else "reply.said-operator"
        yield Finding(Part.ANSWER, CustomerMessage(code, operator=told.operators[0]), Basis.SAID)
    yield Finding(Part.REMEDY, CustomerMessage("reply.keep-release", version=good), Basis.SAID)


def _measured(part: Part, messages: Iterable[CustomerMessage]) -> list[Finding]:
    return [Finding(part, message, Basis.MEASURED) for message in messages]


def _opening(bug: BugView, to: Addressee, measured: Measured) -> Iterator[Finding]:
    told, reproduction = to.report.reported, to.report.reproduction
    if to.is_newcomer or not (reproduction.are_its_own or reproduction.match is Match.OTHER_VERSIONS):
        yield Finding(Part.ANSWER, CustomerMessage("reply.looks-known", bug=bug.id), Basis.KNOWN)
        if reproduction.match is Match.OTHER_VERSIONS:
            yield _not_on_their_version(reproduction.version)
    elif reproduction.status is Status.NEEDS_INFO:
        return
    elif reproduction.status is Status.NEEDS_RUNNER:
        setting = " ".join(filter(None, [told.product, told.version, told.chip]))
        place = CustomerMessage("place.on-a-board", setting=setting) if told.needs_board else setting
        yield Finding(Part.ANSWER, CustomerMessage("reply.cannot-run", place=place))
    elif reproduction.match is Match.OTHER_VERSIONS:
        yield _not_on_their_version(reproduction.version)
    else:
        whose = "" if measured.is_their_model else "-with-stand-in"
        said = [CustomerMessage(f"reply.{reproduction.match}{whose}")]
        said += [CustomerMessage("reply.flaky")] if reproduction.status is Status.FLAKY else []
        yield from _measured(Part.ANSWER, said)


def _not_on_their_version(version: str | None) -> Finding:
    return Finding(Part.ANSWER, CustomerMessage("reply.other-versions", version=str(version)), Basis.MEASURED)


def _company(bug: BugView, to: Addressee, match: Match) -> Iterator[Finding]:
    others = [each for each in bug.reports if each.id != to.report.id]
    if others and not to.is_newcomer and match is not Match.OTHER_VERSIONS:
        if to.report.reproduction.are_its_own and bug.status is not Status.NEEDS_INFO:
            code = "reply.others-too" if any(each.is_from_a_person for each in others) else "reply.known-to-us"
            yield Finding(Part.ANSWER, CustomerMessage(code, bug=bug.id), Basis.KNOWN)
        if links := [CustomerMessage("trusted.link", address=each) for each in to.other_threads]:
            yield Finding(Part.ANSWER, CustomerMessage("reply.see-also", threads=links))


def _causes(bug: BugView, to: Addressee, measured: Measured | None) -> Iterator[Finding]:
    spoken_of = {each.id for each in measured.originals} if measured else set()
    for each in bug.explanations:
        what = each.explanation.message
        if each.reproducer_id in spoken_of:
            yield Finding(Part.CAUSE, CustomerMessage("reply.measured-cause", what=what), Basis.MEASURED)
        elif each.report_id == to.report.id and not to.is_newcomer:
            code = "reply.printed-setting" if each.points_to == "settings" else "reply.printed-cause"
            yield Finding(Part.CAUSE, CustomerMessage(code, what=what), Basis.SAID)


def _claims(bug: BugView, to: Addressee) -> Iterator[Finding]:
    claims = [each for each in bug.claims if each.claim.product == to.report.reported.product]
    said_fixed = {each.claim.version for each in claims if each.claim.tells_of_a_fix}
    for each in claims:
        claim, version, is_unverified = each.claim, each.claim.version or "", each.check is Check.UNVERIFIED
        if claim.tells_of_a_fix and each.check is Check.CONTRADICTED:
            yield Finding(Part.EVIDENCE, CustomerMessage("reply.contradicted", version=version), Basis.MEASURED)
        elif claim.tells_of_a_fix and version and is_unverified:
            said = CustomerMessage(f"reply.said-{claim.kind}", version=version)
            yield _said(CustomerMessage("reply.needs-driver", what=said) if claim.needs_driver else said)
        elif claim.kind is ClaimKind.FAILS and version in said_fixed and is_unverified:
            if claim.route:
                yield _said(CustomerMessage("reply.said-failing-by-route", version=version, route=claim.route))
            else:
                yield _said(CustomerMessage("reply.said-failing", version=version))
        # Words from one customer's thread are not carried into another's, nor the opening post read back to them.
        elif claim.kind is ClaimKind.WORKAROUND and claim.post and each.report_id == to.report.id:
            yield from () if to.is_newcomer else [_said(CustomerMessage("reply.said-workaround", quote=claim.quote))]


def _said(message: CustomerMessage) -> Finding:
    return Finding(Part.HEARSAY, message, Basis.SAID)


def _asks(bug: BugView, to: Addressee) -> list[CustomerMessage]:
    reproduction = to.report.reproduction
    asks = [each for each in to.report.missing if isinstance(each, CustomerMessage)]
    if asks and bug.missing and not to.is_newcomer:
        return asks
    is_unseen = reproduction.status is Status.NOT_REPRODUCED
    is_in_doubt = is_unseen or reproduction.match in (Match.OTHER_FAILURE, Match.OTHER_VERSIONS)
    return [CustomerMessage("ask.exact-model")] if to.is_newcomer or is_in_doubt else []
