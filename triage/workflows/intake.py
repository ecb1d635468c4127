"""From a report to its filings: builds each candidate, and gives each bug what was said about it."""

from dataclasses import dataclass, field, replace

from triage.domain.bug import Role
from triage.domain.filing import Entry, Filing
from triage.domain.graphs import parse_model, structure_of
from triage.domain.report import Report
from triage.domain.reproducer import ONNX_FILE
from triage.errors import ModelError, RunnerError
from triage.extract.asks import what_to_ask
from triage.extract.attribution import Subject, share_of
from triage.extract.reading import Reading, read
from triage.workflows.lab import Lab
from triage.workflows.onnx_intake import onnx_entry
from triage.workflows.snippet_intake import snippet_entries


@dataclass
class Intake:
    filings: list[Filing] = field(default_factory=list)
    # Why some model could not be built yet, through no fault of the report's.
    obstacle: RunnerError | None = None


def take_in(lab: Lab, report: Report) -> Intake:
    """Raises ModelError for a report that is nothing but an unusable model."""
    reading = read(report)
    intake = Intake()
    models: dict[str, list[Entry]] = {}
    problems = []
    options = reading.conversion.options
    for name, data in report.attachments.items():
        if name.lower().endswith(".onnx"):
            try:
                models[name] = [onnx_entry(lab.reference, data, options, shapes=reading.shapes)]
            except ModelError as error:
                if not report.posts:
                    raise ModelError(f"{name} is not a usable model: {error}.") from None
                problems.append(f"A model that onnxruntime can run. {name} is not: {error}")
    for candidate in reading.candidates:
        try:
            with lab.progress.task(f"Building {candidate.label}"):
                entries = snippet_entries(lab, candidate, options, reading.reported)
        except ModelError as error:
            problems.append(f"Code that builds {candidate.label}. As posted it does not: {error}")
        except RunnerError as error:
            intake.obstacle = error
        else:
            role = Role.CONTROL if candidate.is_control else Role.ORIGINAL
            models[candidate.label] = [replace(entry, role=role) for entry in entries]
    intake.filings = _filings(report, reading, _distinct(models), problems, intake.obstacle)
    return intake


def _distinct(models: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
    """A model that is posted twice, or both exported and traced, is one model."""
    by_structure: dict[tuple[str, Role], tuple[str, list[Entry]]] = {}
    for label, entries in models.items():
        first = entries[0].reproducer
        structure = structure_of(parse_model(first.files[ONNX_FILE])) if ONNX_FILE in first.files else first.id
        _, kept = by_structure.setdefault((structure, entries[0].role), (label, []))
        kept += [each for each in entries if each.reproducer.route not in [k.reproducer.route for k in kept]]
    return dict(by_structure.values())


def _filings(
    report: Report, reading: Reading, models: dict[str, list[Entry]], problems: list[str], obstacle: RunnerError | None
) -> list[Filing]:
    shared = reading.conversion.assumptions
    labelled = {
        label: [replace(each, label=label, assumptions=(*each.assumptions, *shared)) for each in entries]
        for label, entries in models.items()
    }
    controls = [each for entries in labelled.values() for each in entries if each.role is Role.CONTROL]
    originals = {label: entries for label, entries in labelled.items() if entries[0].role is Role.ORIGINAL}
    if not originals:
        missing = [f"Nothing from the poster yet. {obstacle}"] if obstacle else what_to_ask(reading, problems)
        return [Filing("", report.title, reading.reported, tuple(controls), reading.claims, tuple(missing))]
    subjects = [Subject(label, frozenset(entries[0].reproducer.ops)) for label, entries in labelled.items()]
    filings = []
    for subject in (subject for subject in subjects if subject.label in originals):
        reported, claims = share_of(subject, subjects, reading)
        title = report.title if len(originals) == 1 else f"{report.title} ({subject.label})"
        entries = (*originals[subject.label], *controls)
        filings.append(Filing(subject.label, title, reported, entries, claims, tuple(problems)))
    return filings
