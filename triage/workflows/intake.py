"""From a report to its filings: builds each model, and gives each bug what was said about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from triage.domain.bug import Role
from triage.domain.filing import Entry, Filing
from triage.domain.logs import Failure
from triage.domain.report import ClaimKind, Report, Reported
from triage.domain.runs import Route
from triage.errors import ModelError, RunnerError
from triage.extract.asks import what_to_ask
from triage.extract.attribution import Subject, foreign_failures, share_of
from triage.extract.reading import Reading, read
from triage.runners.protocol import Runner
from triage.standins.dumps import dumps_in
from triage.workflows.attachment_intake import attachment_entries, is_model
from triage.workflows.lab import Lab
from triage.workflows.snippet_intake import snippet_entries
from triage.workflows.standin_intake import StandIns
from triage.workflows.tensorflow_intake import tensorflow_snippet_entries

_MAX_FURTHER_BUGS = 6


@dataclass(frozen=True)
class Intake:
    filings: list[Filing]
    # Why some model could not be built yet, through no fault of the report's.
    obstacle: RunnerError | None
    # The product whose runner could still find a better stand-in.
    waits_for: str | None


def take_in(lab: Lab, report: Report, runners: Sequence[Runner]) -> Intake:
    """Raises ModelError for a report that is nothing but an unusable model."""
    return _Reader(lab, report, runners).intake()


class _Reader:
    def __init__(self, lab: Lab, report: Report, runners: Sequence[Runner]) -> None:
        self._lab, self._report = lab, report
        self._reading = read(report)
        self._stand_ins = StandIns(lab, runners, self._reading.conversion.options)
        self._problems: list[str] = []
        self._obstacle: RunnerError | None = None

    def intake(self) -> Intake:
        models = self._posted_models()
        controls = [each for entries in models.values() for each in entries if each.role is Role.CONTROL]
        originals = {label: entries for label, entries in models.items() if entries[0].role is Role.ORIGINAL}
        ops = {op for entries in originals.values() for entry in entries for op in entry.reproducer.ops}
        foreign = foreign_failures(self._reading, ops)
        reading = _without(self._reading, foreign)
        if originals:
            subjects = [Subject(label, frozenset(entries[0].reproducer.ops)) for label, entries in models.items()]
            filings = [
                self._filing(subject, subjects, reading, (*originals[subject.label], *controls), len(originals) > 1)
                for subject in subjects
                if subject.label in originals
            ]
        else:
            filings = [self._filing_without_model(reading, controls)]
        # Another error in a reply is that poster's own matter.
        further = [failure for failure in foreign if failure.position <= reading.opening_length]
        filings += {each.label: each for each in map(self._filing_of_failure, further[:_MAX_FURTHER_BUGS])}.values()
        return Intake(filings, self._obstacle, self._stand_ins.waits_for)

    def _posted_models(self) -> dict[str, list[Entry]]:
        """A model that is posted twice, or both exported and traced, is one model."""
        lab, reading, files = self._lab, self._reading, self._report.attachments
        models = {}
        for name in filter(is_model, files):
            models[name] = self._built(name, partial(attachment_entries, lab, name, files, reading), is_file=True)
        # Where the model itself came, a script beside it only shows how it was made.
        for candidate in () if any(models.values()) else reading.candidates:
            build = partial(snippet_entries, lab, candidate, reading.conversion.options, reading.reported)
            if candidate.snippet.framework == "tensorflow":
                build = partial(tensorflow_snippet_entries, lab, candidate, reading)
            role = Role.CONTROL if candidate.is_control else Role.ORIGINAL
            entries = self._built(candidate.label, build, is_file=False)
            models[candidate.label] = [replace(entry, role=role, is_random=True) for entry in entries]
        if self._problems and not (self._report.posts or any(models.values())):
            raise ModelError(self._problems[0])
        distinct: dict[object, tuple[str, dict[Route, Entry]]] = {}
        for label, entries in models.items():
            for entry in entries:
                first = entries[0]
                key = replace(first.reproducer, route=Route.ONNX).structure if first.is_random else first.reproducer.id
                label, routes = distinct.setdefault((key, entry.role), (label, {}))
                assumptions = (*entry.assumptions, *reading.conversion.assumptions)
                routes.setdefault(entry.reproducer.route, replace(entry, label=label, assumptions=assumptions))
        return {label: list(routes.values()) for label, routes in distinct.values()}

    def _built(self, label: str, build: Callable[[], list[Entry]], is_file: bool) -> list[Entry]:
        try:
            with self._lab.progress.task(f"Building {label}"):
                return build()
        except ModelError as error:
            fault = f"{label} is not a usable model" if is_file else f"The code of {label} gives no model"
            self._problems.append(f"{fault}: {error}")
        except RunnerError as error:
            self._obstacle = error
        return []

    def _filing(
        self, subject: Subject, everyone: list[Subject], reading: Reading, entries: tuple[Entry, ...], one_of_many: bool
    ) -> Filing:
        reported, claims = share_of(subject, everyone, reading)
        title = f"{self._report.title} ({subject.label})" if one_of_many else self._report.title
        return Filing(subject.label, title, reported, entries, claims, tuple(self._problems))

    def _filing_without_model(self, reading: Reading, controls: list[Entry]) -> Filing:
        reported = reading.reported
        if self._obstacle:
            missing = [f"Nothing yet. {self._obstacle}"]
            return Filing("", self._report.title, reported, tuple(controls), reading.claims, tuple(missing))
        dumps = dumps_in(reading.prose)
        entry = self._found(lambda: self._stand_ins.rebuilt(dumps, reported))
        entry = entry or self._found(lambda: self._stand_ins.probe(reported.operators, reported))
        missing = what_to_ask(reading, self._problems, self._report.unfetched)
        entries = (*filter(None, [entry]), *controls)
        return Filing("", self._report.title, reported, entries, reading.claims, tuple(missing))

    def _filing_of_failure(self, failure: Failure) -> Filing:
        signature, label = failure.signature, failure.signature.ops[0]
        reported: Reported = replace(self._reading.reported, signatures=(signature,), operators=signature.ops)
        entry = self._found(lambda: self._stand_ins.probe(signature.ops, reported))
        claims = tuple(each for each in self._reading.claims if each.kind is ClaimKind.FAILS and each.post == 0)
        missing = (f"A model in which {label} fails",)
        title = f"{label}: {signature.kind or 'error'} ({self._report.title})"
        return Filing(label, title, reported, tuple(filter(None, [entry])), claims, missing)

    def _found(self, search: Callable[[], Entry | None]) -> Entry | None:
        try:
            return search()
        except RunnerError as error:
            self._obstacle = error
            return None


def _without(reading: Reading, failures: list[Failure]) -> Reading:
    gone = [failure.signature for failure in failures]
    reported = replace(reading.reported, signatures=tuple(s for s in reading.reported.signatures if s not in gone))
    return replace(
        reading, reported=reported, failures=tuple(each for each in reading.failures if each not in failures)
    )
