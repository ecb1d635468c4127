"""Writes a reproducer out as a folder that runs by itself and can be imported again."""

import math
from pathlib import Path

from sqlalchemy import Connection

from triage.advise.write_up import WRITE_UP_FILE, write_up
from triage.corpus.folders import write_files
from triage.corpus.manifest import (
    FORMAT,
    MANIFEST_FILE,
    Manifest,
    ReportedPart,
    ReproducerPart,
    as_text,
    manifest_text,
    options_part,
)
from triage.corpus.repro_script import SCRIPT_FILE, repro_script
from triage.corpus.toolkit1_folders import Lower, toolkit1_folders
from triage.domain.bug import Bug, Member, Role
from triage.domain.cells import CLEAN_STREAK
from triage.domain.filing import Entry
from triage.domain.history import History
from triage.domain.products import TOOLKIT1, TOOLKIT2, Toolkit, chip_for
from triage.domain.report import Reported
from triage.domain.reproducer import ONNX_FILE, SOURCE_FILE, WEIGHTS_FILE, Reproducer
from triage.domain.runs import Route
from triage.domain.signature import MISMATCH
from triage.domain.tensorflow_models import ENDS_FILE, MODEL_FILES
from triage.domain.tensors import numbered
from triage.errors import InputError, TriageError
from triage.runners.dialect import calibration_files, conversion_of
from triage.runners.model_files import ModelFiles
from triage.store.bugs import load_bug
from triage.store.database import Database
from triage.store.failures import last_failure
from triage.store.reproducers import load_reproducer
from triage.store.runs import load_runs
from triage.workflows.documents import bug_document, member_document
from triage.workflows.lab import Lab


def export_bug(lab: Lab, bug_id: int, folder: Path, reproducer_id: str | None = None) -> list[str]:
    """Returns the names of the files written."""
    files = export_files(lab.database, bug_id, lab.settings.run_timeout, reproducer_id, lowering_in(lab))
    return write_files(folder, files)


def lowering_in(lab: Lab) -> Lower:
    def lower(reproducer: Reproducer, version: str) -> bytes:
        files = ModelFiles(Toolkit(TOOLKIT1, version), lab.reference.sandbox, lab.reference, lab.settings.run_timeout)
        return files.of(reproducer).data

    return lower


def export_files(
    database: Database, bug_id: int, run_timeout: float, reproducer_id: str | None = None, lower: Lower | None = None
) -> dict[str, bytes]:
    with database.read() as connection:
        bug = load_bug(connection, bug_id)
        member = _named(connection, bug, reproducer_id) if reproducer_id else _smallest(bug)
        reproducer = load_reproducer(connection, member.reproducer_id)
        failing = [cell for cell in member.history.cells if cell.failures]
        log = last_failure(connection, member.reproducer_id, failing[-1]).log if failing else ""
    minimal = member.role is Role.MINIMIZED or member.minimized_id == member.reproducer_id
    role = Role.CONTROL if member.role is Role.CONTROL else Role.ORIGINAL
    entry = Entry(reproducer, role, member.label, member.assumptions, minimal, member.stand_in)
    runs = CLEAN_STREAK.runs if member.history.is_flaky else 1
    document = bug_document(bug)
    files = folder_files(entry, bug.title, document["summary"], bug.reported[0], run_timeout, runs, lower)
    listed = (each for each in document["reproducers"] + document["controls"] if each["id"] == member.reproducer_id)
    return {**files, WRITE_UP_FILE: write_up(document, next(listed, member_document(member)), log).encode()}


def folder_files(
    entry: Entry,
    title: str,
    description: str,
    reported: Reported,
    run_timeout: float,
    runs: int = 1,
    lower: Lower | None = None,
) -> dict[str, bytes]:
    reproducer = entry.reproducer
    inputs, expected = numbered("input", reproducer.inputs), numbered("expected", reproducer.expected)
    traced = reproducer.route is Route.PYTORCH
    part = ReproducerPart(
        label=as_text(entry.label),
        control=entry.role is Role.CONTROL,
        minimal=entry.is_minimal,
        stand_in=entry.stand_in,
        route=reproducer.route,
        model=ONNX_FILE if ONNX_FILE in reproducer.files else MODEL_FILES.get(reproducer.route),
        ends=ENDS_FILE if ENDS_FILE in reproducer.files else None,
        inputs=list(inputs),
        source=SOURCE_FILE if traced else None,
        weights=WEIGHTS_FILE if traced else None,
        expected=list(expected) if traced else [],
        assumptions=list(map(as_text, entry.assumptions)),
        options=options_part(reproducer.options),
    )
    manifest = Manifest(
        format=FORMAT,
        title=as_text(title),
        description=as_text(description),
        reported=_reported_part(reported),
        reproducers=[part],
    )
    chip, quantized = chip_for(TOOLKIT2, reported.chip), reproducer.options.quantize
    script = repro_script(reproducer, title, chip, runs, run_timeout)
    return {
        **reproducer.files,
        **inputs,
        **expected,
        **(calibration_files(conversion_of(reproducer, chip, True).calibration) if quantized else {}),
        **(toolkit1_folders(reproducer, reported.track.chip, lower) if reported.product == TOOLKIT1 else {}),
        MANIFEST_FILE: manifest_text(manifest).encode(),
        SCRIPT_FILE: script.encode(),
    }


def _reported_part(reported: Reported) -> ReportedPart:
    mismatch = any(signature.kind == MISMATCH for signature in reported.signatures)
    return ReportedPart(
        toolkit=reported.product,
        version=reported.version,
        driver=reported.driver,
        chip=reported.chip,
        needs_board=reported.needs_board,
        symptom="crash" if reported.is_crash else "mismatch" if mismatch else None,
    )


def _smallest(bug: Bug) -> Member:
    """Among those that still fail, or else that have failed: the script must tell whether the bug is there."""

    def preference(member: Member) -> tuple[bool, bool, bool, int, int]:
        history = member.history
        newest = [history.telling(track)[-1] for track in history.tracks]
        still_fails = any(cell.outcome.fails for cell in newest)
        has_failed = any(cell.outcome.fails for cell in history.cells)
        elements = sum(map(math.prod, member.input_shapes))
        return not still_fails, not has_failed, member.route is not Route.ONNX, len(member.ops), elements

    if not bug.originals:
        raise TriageError(f"Bug {bug.id} has no reproducer to export.")
    original = min(bug.originals, key=preference)
    small = next((member for member in bug.members if member.reproducer_id == original.minimized_id), original)
    # A minimized form that has parted ways with its original no longer stands for it.
    outcomes = {cell.environment: cell.outcome.fails for cell in original.history.cells if cell.telling}
    newest = [small.history.telling(track)[-1] for track in small.history.tracks]
    agrees = all(outcomes.get(cell.environment, cell.outcome.fails) == cell.outcome.fails for cell in newest)
    return small if agrees else original


def _named(connection: Connection, bug: Bug, prefix: str) -> Member:
    """One of its reproducers, side findings or workarounds."""
    members = {member.reproducer_id: member for member in bug.members}
    advice = [member.advised.advice for member in bug.originals]
    others = {each.reproducer_id for found in advice for each in found.side_findings}
    others |= {each.reproducer_id for found in advice for each in found.workarounds}
    matches = [each for each in members.keys() | others if each.startswith(prefix)]
    if len(matches) != 1:
        raise InputError(f"{len(matches)} reproducers of bug {bug.id} have an id that starts with {prefix!r}.")
    if matches[0] in members:
        return members[matches[0]]
    other, history = load_reproducer(connection, matches[0]), History(load_runs(connection, matches)[matches[0]])
    return Member(other.id, Role.ORIGINAL, other.route, history, "", other.ops, tuple(map(tuple, other.input_shapes)))
