"""`triage mend`: a model file in, a folder with a model that works out, and a bug for each fault on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import Connection

from triage.corpus.convert_script import CONVERT_FILE, mended_files
from triage.corpus.folders import refuse_to_overwrite, write_files
from triage.domain.bug import Role
from triage.domain.corrections import Corrections
from triage.domain.filing import Entry, Filing
from triage.domain.mending import MAX_MENDED_LOSS, Mending
from triage.domain.options import Options
from triage.domain.products import PRODUCTS, TOOLKIT2, chip_for
from triage.domain.report import Report, Reported
from triage.domain.reproducer import ONNX_FILE, digest
from triage.domain.results import Result
from triage.domain.runs import Environment, Route
from triage.domain.views import BugView
from triage.errors import InputError, ModelError
from triage.formats.building import RANDOM_INPUTS
from triage.formats.protocol import Hints
from triage.formats.registry import FORMATS
from triage.formats.samples import MAX_SAMPLES, calibrated, their_samples
from triage.messages import Message, verbatim
from triage.runners.judging import in_words
from triage.runners.protocol import Runner
from triage.sources.entry import read_source
from triage.sources.files.datasets import read_dataset
from triage.sources.files.kinds import suffix_of
from triage.store.derived.verdicts import views
from triage.store.records import reports
from triage.store.records.advice import change_advice
from triage.store.records.filings import file_report, filed_under, record_minimized
from triage.workflows.bugs.verdicts import conclude
from triage.workflows.mending.mender import Mended, Mender, Step, Trial
from triage.workflows.mending.recording import conclude_mending, known_cures, record, save_run, save_workaround
from triage.workflows.minimizing.minimize import minimize_pending
from triage.workflows.parallel import start_ahead
from triage.workflows.workspace import Workspace


@dataclass(frozen=True)
class MendedFile:
    mended: Mended
    place: Environment
    assumptions: tuple[Message, ...]
    bugs: tuple[BugView, ...]
    # Those of the bugs that were known from an earlier report.
    duplicates: frozenset[int]
    # Empty if nothing mends it.
    files: list[str]

    @property
    def obstacle(self) -> Message | None:
        if self.mended.works:
            return None
        if (loss := self.mended.loss) is not None:
            return Message("mending.too-lossy", loss=f"{loss:.0%}", limit=f"{MAX_MENDED_LOSS:.0%}")
        is_luck = any(step.comes_and_goes for step in self.mended.steps)
        code = "mending.comes-and-goes" if is_luck else "mending.no-cure"
        return Message(code, toolkit=f"{self.place.product}=={self.place.version}", how=in_words(self.mended.result))


def mend_file(
    workspace: Workspace, model: Path, runner: Runner, given: Corrections, folder: Path, dataset: Path | None = None
) -> MendedFile:
    product = runner.toolkit.product
    if product != TOOLKIT2:
        raise InputError("mending.other-product", product=product)
    if given.chip and given.chip not in PRODUCTS[product].chips:
        raise InputError("input.no-chip-of-product", product=product, name=given.chip, choices=PRODUCTS[product].chips)
    refuse_to_overwrite(folder, [ONNX_FILE, CONVERT_FILE], CONVERT_FILE)
    if (folder / ONNX_FILE).exists() and model.exists() and model.samefile(folder / ONNX_FILE):
        raise InputError("mending.over-itself", file=str(model))
    start_ahead([runner])
    given = replace(given, version=runner.toolkit.version, chip=chip_for(product, given.chip), quantize=bool(dataset))
    report = read_source(str(model.absolute()), (), workspace.settings)
    if report.posts or [suffix_of(name) for name in report.attachments] != [".onnx"]:
        raise InputError("mending.not-onnx", file=str(model))
    entry = _entry_of(workspace, report, given)
    entry = _quantized(workspace, entry, dataset) if dataset else entry
    # With other settings it is another report, as its faults may be others.
    key = digest(f"{entry.reproducer.id} {given.version} {given.chip}".encode())
    # Only the checked model is kept, as both may be large.
    attached = {entry.label: entry.reproducer.files[ONNX_FILE]}
    report = replace(report, key=f"content:{key}", given=given.to_json(), attachments=attached)
    runner.start()
    place = next(each for each in runner.environments({str(given.chip)}) if each.chip == given.chip)
    mender = Mender(workspace, runner, place.chip, known_cures(workspace), entry.reproducer)
    first = mender.run(entry.reproducer)
    mended = mender.mend(Mended((), entry.reproducer, first))
    files = []
    if mended.works:
        files = write_files(folder, mended_files(mended.model, place.chip, place.version, mended.changes), CONVERT_FILE)
    if not first.outcome.fails:
        return MendedFile(mended, place, entry.assumptions, (), frozenset(), files)
    report_id = _file(workspace, report, entry, place, first, mended)
    return MendedFile(mended, place, entry.assumptions, *_bugs_of(workspace, report_id, [runner]), files)


def _entry_of(workspace: Workspace, report: Report, given: Corrections) -> Entry:
    ((name, data),) = report.attachments.items()
    mean, std = ((tuple(each),) if each else () for each in (given.mean, given.std))
    hints = Hints(Options(mean, std), shapes=tuple(map(tuple, given.input_shapes or ())))
    try:
        (entry,) = FORMATS[Route.ONNX].from_file(workspace, name, data, hints)
    except ModelError as error:
        raise ModelError("work.unusable-model", file=name, why=error.message) from None
    if (mean or std) and not entry.reproducer.options.normalization(0):
        raise InputError("mending.mean-does-not-fit", shape=str(entry.reproducer.input_shapes[0]))
    return replace(entry, label=name)


def _quantized(workspace: Workspace, entry: Entry, dataset: Path) -> Entry:
    # The toolkit reads pictures as 0 to 255, whatever the mean and std.
    found = their_samples(workspace, entry.reproducer, read_dataset(dataset, 4 * MAX_SAMPLES), as_pixels=True)
    if not found.samples:
        raise InputError("mending.no-samples", file=str(dataset), why=found.notes)
    assumptions = (*(each for each in entry.assumptions if each != RANDOM_INPUTS), *found.notes)
    return replace(entry, reproducer=calibrated(workspace, entry.reproducer, found.samples), assumptions=assumptions)


def _file(workspace: Workspace, report: Report, entry: Entry, place: Environment, first: Result, mended: Mended) -> int:
    reported = Reported(place.product, version=place.version, chip=place.chip)
    with workspace.database.write() as connection:
        report_id = reports.save_report(connection, report)
        file_report(connection, report_id, [Filing(entry.label, verbatim(report.title), reported, (entry,))])
        reports.mark_read(connection, report_id)
        save_run(connection, entry.reproducer, place, first)
        mending = record(connection, Mending(entry.reproducer.id), place, mended)
        conclude_mending(connection, report_id, mending)
        if len(mending.faults) == 1 and (step := mended.steps[0]).nodes:
            _keep_progress(connection, filed_under(connection, report_id)[0].bug_id, entry, step)
            if step.trial and mended.works and len(mended.steps) == 1:
                save_workaround(
                    connection, entry.reproducer.id, place, Trial(step.trial.cure, mended.model, mended.result)
                )
    return report_id


def _keep_progress(connection: Connection, bug_id: int, whole: Entry, step: Step) -> None:
    """The reducer goes on from the piece, and need not find it again."""
    if step.piece is not whole.reproducer:
        piece = Entry(step.piece, Role.MINIMIZED, whole.label, whole.assumptions)
        record_minimized(connection, bug_id, whole.reproducer.id, piece)
        change_advice(connection, whole.reproducer.id, lambda advice: replace(advice, half_reduced=True))


def _bugs_of(
    workspace: Workspace, report_id: int, runners: Sequence[Runner]
) -> tuple[tuple[BugView, ...], frozenset[int]]:
    """Minimized, since that is how known bugs are recognised. Other releases are left to `rerun`."""
    with workspace.database.read() as connection:
        bug_ids = [each.bug_id for each in filed_under(connection, report_id)]
    try:
        minimize_pending(workspace, bug_ids, runners, set(), workspace.progress.note)
    finally:
        with workspace.database.write() as connection:
            conclude(connection, bug_ids)
    with workspace.database.read() as connection:
        filed = {each.bug_id: each.duplicate for each in filed_under(connection, report_id)}
        bugs = views(connection, list(filed))
    return tuple(bugs[each] for each in filed), frozenset(filter(filed.get, filed))
