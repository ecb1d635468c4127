"""The reducer alone: a model file in, a reproducer folder out."""

from pathlib import Path

from triage.corpus.repro_script import SCRIPT_FILE
from triage.domain.filing import Entry
from triage.domain.options import Options
from triage.domain.products import PRODUCTS, chip_for
from triage.domain.report import Reported
from triage.domain.reproducer import ONNX_FILE
from triage.errors import InputError, ModelError
from triage.runners.protocol import Runner
from triage.sources.files import read_file
from triage.store.verdicts import Document
from triage.workflows.export import refuse_to_overwrite, write_folder
from triage.workflows.lab import Lab
from triage.workflows.minimize import NotFailing, minimize, title_of
from triage.workflows.onnx_intake import onnx_entry


def minimize_file(lab: Lab, model: Path, runner: Runner, chip: str | None, folder: Path) -> Document:
    product = runner.toolkit.product
    if chip and chip not in PRODUCTS[product].chips:
        raise InputError(f"{product} has no chip {chip!r}. Choose from {', '.join(PRODUCTS[product].chips)}.")
    refuse_to_overwrite(folder, [ONNX_FILE, SCRIPT_FILE])
    try:
        original = onnx_entry(lab.reference, read_file(model), Options())
        reduction = minimize(lab, original.reproducer, runner, chip_for(product, chip))
    except ModelError as error:
        raise ModelError(f"{model} is not a usable model: {error}.") from None
    except NotFailing as error:
        raise NotFailing(f"{model} cannot be minimized: {error}.") from None
    small, signature = reduction.reproducer, reduction.result.signature
    title = title_of(small, signature) or str(signature)
    reported = Reported(product, version=runner.toolkit.version, chip=chip, signatures=tuple(filter(None, [signature])))
    entry = Entry(small, assumptions=original.assumptions, is_minimal=reduction.finished)
    files = write_folder(lab, folder, entry, title, f"Fails on {runner.toolkit}: {signature}.", reported)
    return {
        "title": title,
        "outcome": reduction.result.outcome,
        "signature": str(signature),
        "original_nodes": len(original.reproducer.ops),
        "ops": small.ops,
        "input_shapes": small.input_shapes,
        "checks": reduction.checks,
        "finished": reduction.finished,
        "files": files,
    }
