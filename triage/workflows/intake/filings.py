"""From a report to its filings: one for each fault, with its models and what was said about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from triage.domain.bug import Role
from triage.domain.filing import Entry, Filing
from triage.domain.logs import Failure
from triage.domain.report import Claim, ClaimKind, Report, ReportKind
from triage.domain.signature import REFUSED
from triage.errors import RunnerError
from triage.messages import CustomerMessage, Message, verbatim
from triage.reading.asks import PICTURE, is_of_another_format, what_to_ask
from triage.reading.attribution import Subject, asides_beyond, foreign_failures, share_of, without_failures
from triage.reading.result import Reading
from triage.runners.protocol import Runner
from triage.standins.dumps import dumps_in
from triage.workflows.answering.answerers import Answered, ask_answerers
from triage.workflows.answering.second_reading import LanguageModel
from triage.workflows.intake.detector_heads import detector_head
from triage.workflows.intake.named_networks import can_show_it, network_entry, network_worth_building
from triage.workflows.intake.stand_ins import StandIns
from triage.workflows.intake.written_models import written_model
from triage.workflows.parallel import start_ahead
from triage.workflows.posted_models import posted_models
from triage.workflows.workspace import Workspace

_MAX_FURTHER_BUGS = 6
_TOLD_BY_A_STAND_IN = (ReportKind.BUG, ReportKind.ACCURACY, ReportKind.UNSUPPORTED)


@dataclass(frozen=True)
class Intake:
    filings: list[Filing]
    # Why some model could not be built yet, through no fault of the report's.
    obstacle: RunnerError | None
    # The product whose runner could still find a better stand-in.
    waits_for: str | None
    # As it was read, and what the answerers have made of it.
    reading: Reading
    answered: Answered


def take_in(workspace: Workspace, report: Report, runners: Sequence[Runner]) -> Intake:
    """Raises ModelError for a report that is nothing but an unusable model."""
    return _Filer(workspace, report, runners).intake()


class _Filer:
    def __init__(self, workspace: Workspace, report: Report, runners: Sequence[Runner]) -> None:
        self._workspace, self._report, self._runners = workspace, report, runners
        self._waits_for: str | None = None
        self._language_model = LanguageModel(workspace, report)
        self._as_read = self._language_model.reading()
        self._answered = ask_answerers(workspace, report, self._as_read, runners)
        self._reading = reading = self._answered.reading
        # A model that we build could not change the answer to any other.
        self._wants_stand_ins = reading.kind in _TOLD_BY_A_STAND_IN and not self._answered.is_settled
        text = f"{report.title}\n{reading.prose}"
        self._stand_ins = StandIns(workspace, runners, reading.conversion.options, text, reading.shapes)
        if reading.candidates and self._wants_stand_ins:
            # Building the post's model takes one toolkit, and running it takes all.
            start_ahead(runners, workspace.settings.jobs)
        self._posted = posted_models(workspace, report, reading)
        self._obstacle = self._posted.obstacle

    def intake(self) -> Intake:
        models = self._posted.models
        entries = [entry for routes in models.values() for entry in routes]
        controls = [entry for entry in entries if entry.role is Role.CONTROL]
        ops = {op for entry in entries if entry.role is Role.ORIGINAL for op in entry.reproducer.ops}
        foreign = foreign_failures(self._reading, ops)
        # Another error in a reply is that poster's own matter.
        further = [
            failure for failure in foreign if self._wants_stand_ins and self._reading.post_at(failure.position) == 0
        ]
        reading = asides_beyond(without_failures(self._reading, foreign), ops, further)
        filings = self._filings_of_models(reading, controls) or [self._filing_without_model(reading, controls)]
        filings += {each.label: each for each in map(self._filing_of_failure, further[:_MAX_FURTHER_BUGS])}.values()
        filings = [replace(filing, claims=_said_once(filing.claims)) for filing in filings]
        waits_for = self._stand_ins.waits_for or self._waits_for
        return Intake(filings, self._obstacle, waits_for, self._as_read, self._answered)

    def _filings_of_models(self, reading: Reading, controls: list[Entry]) -> list[Filing]:
        models = self._posted.models
        originals = {label: list(entries) for label, entries in models.items() if entries[0].role is Role.ORIGINAL}
        for label in [label for label in list(originals)[1:] if label in self._posted.echoes]:
            next(iter(originals.values())).extend(originals.pop(label))
        everyone = [
            Subject(label, frozenset(entries[0].reproducer.ops))
            for label, entries in models.items()
            if label in originals or entries[0].role is Role.CONTROL
        ]
        filings = []
        for subject in (each for each in everyone if each.label in originals):
            reported, claims = share_of(subject, everyone, reading)
            title = f"{self._report.title} ({subject.label})" if len(originals) > 1 else self._report.title
            entries = (*originals[subject.label], *controls)
            filings.append(
                Filing(subject.label, verbatim(title), reported, entries, claims, tuple(self._posted.problems))
            )
        return filings

    def _filing_without_model(self, reading: Reading, controls: list[Entry]) -> Filing:
        reported, title = reading.reported, verbatim(self._report.title)
        if self._obstacle:
            why = Message("work.nothing-yet", why=self._obstacle.message)
            return Filing("", title, reported, tuple(controls), reading.claims, (why,))
        entry = (self._stand_in(reading) or self._named_network(reading)) if self._wants_stand_ins else None
        may_be_written = self._wants_stand_ins and self._language_model.is_available
        if may_be_written and not (entry and self._found(lambda: self._stand_ins.confirmed(entry, reported))):
            arguments = self._workspace, self._language_model, self._report, reading, self._runners
            entry = self._found(lambda: written_model(*arguments)) or entry
        missing = what_to_ask(reading, self._posted.problems, self._report.unfetched)
        entries = (*filter(None, [entry]), *controls)
        return Filing("", title, reported, entries, reading.claims, tuple(missing))

    def _stand_in(self, reading: Reading) -> Entry | None:
        reported = reading.reported
        entry = self._found(lambda: self._stand_ins.rebuilt(dumps_in(reading.prose), reported))
        entry = entry or self._found(lambda: detector_head(self._workspace, self._report, reading))
        # An operator's name alone gives a probe, which can bear out only a failure, and no whole network's accuracy.
        is_described = reading.nodes or reading.layer
        may_probe = reported.signatures and reading.kind is not ReportKind.ACCURACY and not self._is_unseen(reading)
        if entry or not (is_described or may_probe):
            return entry
        return self._found(lambda: self._stand_ins.described(reading.nodes, reading.layer, reported))

    def _is_unseen(self, reading: Reading) -> bool:
        """The error is in a picture that we lack, or from another loader. A probe's own error would pass for it."""
        is_vague = all(each.kind == REFUSED for each in reading.reported.signatures)
        return is_vague and (bool(PICTURE.search(reading.prose)) or is_of_another_format(reading.prose))

    def _named_network(self, reading: Reading) -> Entry | None:
        opening = "\n".join([self._report.title, *(post.text for post in self._report.posts[:1])])
        network = network_worth_building(reading, opening)
        if network and can_show_it(reading, self._runners):
            return self._found(lambda: network_entry(self._workspace, network, reading))
        if network and all(each.toolkit.product != reading.reported.product for each in self._runners):
            self._waits_for = reading.reported.product
        return None

    def _filing_of_failure(self, failure: Failure) -> Filing:
        signature, label = failure.signature, failure.signature.ops[0]
        reported = replace(self._reading.reported, signatures=(signature,), operators=signature.ops, asides=())
        entry = self._found(lambda: self._stand_ins.probe(signature.ops, reported))
        own = (claim for claim in self._reading.claims if claim.post == 0 and claim.route is None)
        claims = tuple(claim for claim in own if claim.kind is ClaimKind.FAILS)
        missing = (CustomerMessage("ask.model-with-operator", operator=label),)
        title = f"{label}: {signature.kind or 'error'} ({self._report.title})"
        return Filing(label, verbatim(title), reported, tuple(filter(None, [entry])), claims, missing)

    def _found(self, search: Callable[[], Entry | None]) -> Entry | None:
        try:
            return search()
        except RunnerError as error:
            self._obstacle = error
            return None


def _said_once(claims: Sequence[Claim]) -> tuple[Claim, ...]:
    """A post's title and its text often say the same of a version."""
    first: dict[Claim, Claim] = {}
    for claim in claims:
        first.setdefault(replace(claim, quote="") if claim.version else claim, claim)
    return tuple(first.values())
