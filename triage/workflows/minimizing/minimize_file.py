"""The reducer alone: a model file in, a reproducer folder out."""

from dataclasses import dataclass
from pathlib import Path

from triage.corpus.folders import refuse_to_overwrite, write_files
from triage.corpus.repro_script import SCRIPT_FILE
from triage.domain.advice import Boundary
from triage.domain.bug import Role
from triage.domain.cells import CLEAN_STREAK
from triage.domain.filing import Entry
from triage.domain.options import Options
from triage.domain.products import PRODUCTS, chip_for
from triage.domain.report import Reported
from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.results import Result
from triage.domain.signature import Signature
from triage.domain.views import ReproducerView
from triage.errors import InputError, ModelError
from triage.formats.onnx import onnx_entry
from triage.messages import Message
from triage.runners.protocol import Runner
from triage.sources.files.disk import read_file
from triage.workflows.bugs.export_folder import folder_files, lowering_in
from triage.workflows.bugs.write_up import WRITE_UP_FILE, WriteUp
from triage.workflows.minimizing.boundary import boundary_of
from triage.workflows.minimizing.judge import Judge, NotFailing
from triage.workflows.minimizing.minimize import title_of
from triage.workflows.minimizing.reducing import Reduction
from triage.workflows.workspace import Workspace


@dataclass(frozen=True)
class Minimized:
    write_up: WriteUp
    failure: Result
    is_flaky: bool
    original_nodes: int
    checks: int
    is_finished: bool
    files: list[str]


def minimize_file(workspace: Workspace, model: Path, runner: Runner, chip: str | None, folder: Path) -> Minimized:
    """An interrupted run still writes the best that it has found."""
    product = runner.toolkit.product
    if chip and chip not in PRODUCTS[product].chips:
        raise InputError("input.no-chip-of-product", product=product, name=chip, choices=PRODUCTS[product].chips)
    refuse_to_overwrite(folder, [ONNX_FILE, SCRIPT_FILE, WRITE_UP_FILE])
    data = read_file(model)
    try:
        original = onnx_entry(workspace.reference, data, Options())
        runner.start()
        others = [each for each in workspace.simulators if each.toolkit.product == product and each is not runner]
        judge = Judge.of(original.reproducer, runner, chip_for(product, chip), workspace.settings.jobs, others[::-1])
    except ModelError as error:
        raise ModelError("work.unusable-model", file=str(model), why=error.message) from None
    except NotFailing as error:
        raise NotFailing("work.cannot-minimize", file=str(model), why=error.message) from None
    reduction, boundary = Reduction(workspace, original.reproducer, judge), None
    try:
        reduction.run()
        boundary = boundary_of(workspace, reduction.best, judge)
    finally:
        summary = _write(workspace, folder, original, reduction, boundary)
        if reduction.state == "interrupted":
            workspace.progress.note(Message("work.smallest-so-far", nodes=len(reduction.best.ops), folder=str(folder)))
    return summary


def _write(
    workspace: Workspace, folder: Path, original: Entry, reduction: Reduction, boundary: Boundary | None
) -> Minimized:
    judge, small = reduction.judge, reduction.best
    toolkit, assumptions = judge.runner.toolkit, (*original.assumptions, *reduction.caveats)

    def files_of(reproducer: Reproducer, signature: Signature, is_minimal: bool) -> dict[str, bytes]:
        entry = Entry(reproducer, assumptions=assumptions, is_minimal=is_minimal)
        reported = Reported(toolkit.product, version=toolkit.version, chip=judge.chip, signatures=(signature,))
        title, runs = str(title_of(reproducer, signature) or signature), CLEAN_STREAK.runs if judge.tries > 1 else 1
        description = f"Fails on {toolkit}: {signature}."
        return folder_files(
            entry, title, description, reported, workspace.settings.run_timeout, runs, lowering_in(workspace)
        )

    is_flaky, is_finished, how = judge.tries > 1, reduction.state == "finished", judge.signature.described
    summary = Message(
        "work.fails-at-times-on" if is_flaky else "work.fails-on", toolkit=str(toolkit), chip=judge.chip, how=how
    )
    shapes = tuple(map(tuple, small.input_shapes))
    shown = ReproducerView(small.id, "", Role.MINIMIZED, small.route, True, False, small.ops, shapes, assumptions)
    page = WriteUp(title_of(small, judge.signature) or how, summary, shown, judge.failure.log, boundary, judge.findings)
    files = {**files_of(small, judge.signature, is_finished), WRITE_UP_FILE: page.markdown().encode()}
    for signature, reproducer in list(judge.side_findings.items()):
        place = f"side-findings/{reproducer.id[:12]}"
        files |= {f"{place}/{name}": data for name, data in files_of(reproducer, signature, False).items()}
    nodes, written = len(original.reproducer.ops), write_files(folder, files)
    return Minimized(page, judge.failure, is_flaky, nodes, reduction.checks, is_finished, written)
