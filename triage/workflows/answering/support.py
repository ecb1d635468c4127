"""Answers "is it supported?" and "why is it slow?" by measuring."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from triage.domain.answers.findings import Basis, Contribution, Finding, Part
from triage.domain.answers.supported import ONLY_A_BOARD, about_chip, about_operator, about_their_model, layers_on_cpu
from triage.domain.bug import Role
from triage.domain.operators import onnx_name, operators_spoken_of
from triage.domain.placement import fallbacks_in, layers_in
from triage.domain.products import TOOLKIT2
from triage.domain.report import ReportKind
from triage.domain.runs import Outcome
from triage.domain.support import Fate, SupportTable, is_chip
from triage.errors import ModelError, RunnerError
from triage.messages import CustomerMessage, Message
from triage.reading.result import Reading
from triage.runners.protocol import Runner
from triage.workflows.answering.answerer import Inquiry
from triage.workflows.answering.measuring import environment_of, is_measuring, measurable_name, measure
from triage.workflows.parallel import in_parallel
from triage.workflows.posted_models import posted_models
from triage.workflows.workspace import Workspace

# More would make neither a quick answer nor a short one.
_MAX_NAMES = 3

# In a compiler's line, such as "height(256) * width(2560)".
_SIZES = re.compile(r"[(\[]\d")

name = "support"


def stamp(workspace: Workspace, runners: Sequence[Runner]) -> str:
    places = (environment_of(each, None) for each in runners if is_measuring(each))
    return " ".join(sorted(f"{each.version}:{each.build[:12]}" for each in places))


def answer(workspace: Workspace, inquiry: Inquiry, runners: Sequence[Runner]) -> Contribution | None:
    found = _whole_answer(workspace, inquiry, runners)
    if not found or not any(each.part is Part.ANSWER for said in inquiry.earlier for each in said.sentences):
        return found
    # The trouble has been explained already, and the usual advice given. Only what was run adds to that.
    measured = [each for each in found.sentences if each.basis is Basis.MEASURED or each.part is Part.EVIDENCE]
    return replace(found, sentences=tuple(measured)) if measured else None


def _whole_answer(workspace: Workspace, inquiry: Inquiry, runners: Sequence[Runner]) -> Contribution | None:
    reading = inquiry.reading
    if reading.kind is ReportKind.PERFORMANCE and reading.reported.product == TOOLKIT2:
        return _slow_model(workspace, inquiry, runners) or _slow_by_its_log(workspace, inquiry, runners)
    if reading.kind is ReportKind.UNSUPPORTED:
        return _is_it_supported(workspace, reading, reading.asked_about, runners)
    if reading.kind is ReportKind.FEATURE_REQUEST:
        # What is wished for may be there already. A chip in a wish is mostly just its setting.
        operators = [name for name in reading.asked_about if not is_chip(name)]
        return _is_it_supported(workspace, reading, operators, runners)
    return None


def _is_it_supported(
    workspace: Workspace, reading: Reading, asked: Sequence[str], runners: Sequence[Runner]
) -> Contribution | None:
    table = _measured(workspace, reading, asked, runners)
    operators = {name: supports for name, supports in table.items() if not is_chip(name)}
    sentences = [each for chip in filter(is_chip, asked[:_MAX_NAMES]) for each in about_chip(chip, table.get(chip, ()))]
    sentences += _about_operators(operators, reading)
    for name, supports in operators.items():
        # It works for us on the release on which it fails for them, so their use of it must differ.
        theirs = [each for each in supports if each.environment.version == reading.reported.version]
        if reading.failures and theirs and theirs[0].fate is Fate.NPU:
            sentences.append(_ask_for_shape(name))
    if any(each.fate.works for supports in table.values() for each in supports):
        sentences.append(ONLY_A_BOARD)
    is_whole = len(table) == len(asked) or all(map(is_chip, asked))
    return Contribution(tuple(dict.fromkeys(sentences)), settles=is_whole) if sentences else None


def _measured(workspace: Workspace, reading: Reading, asked: Sequence[str], runners: Sequence[Runner]) -> SupportTable:
    if reading.reported.product != TOOLKIT2 or not asked:
        return {}
    names = list(dict.fromkeys(map(measurable_name, asked[:_MAX_NAMES])))
    table = measure(workspace, names, reading.reported.chip, runners)
    # Where we cannot call a PyTorch operator, the ONNX operator that it is exported as still tells something.
    twins = [onnx_name(name) for name in names if name not in table and name.startswith("aten::")]
    return {**table, **measure(workspace, list(filter(None, twins)), reading.reported.chip, runners)}


def _about_operators(table: SupportTable, reading: Reading) -> Iterator[Finding]:
    for name, supports in table.items():
        is_about_speed = reading.kind is ReportKind.PERFORMANCE
        yield from about_operator(name, supports, reading.reported.version, len(table) > 1, is_about_speed)


def _slow_model(workspace: Workspace, inquiry: Inquiry, runners: Sequence[Runner]) -> Contribution | None:
    """On the poster's release and on the newest, since a whole network takes long to build."""
    reported = inquiry.reading.reported
    usable = sorted(filter(is_measuring, runners), key=lambda each: each.toolkit.order)
    if not usable or not (inquiry.report.attachments or inquiry.reading.candidates):
        return None
    try:
        models = posted_models(workspace, inquiry.report, inquiry.reading).models
    except ModelError:
        return None
    theirs = [each for entries in models.values() for each in entries if each.role is Role.ORIGINAL]
    if not theirs:
        return None
    chosen = [each for each in usable if each is usable[-1] or each.toolkit.version == reported.version]
    places = {runner: environment_of(runner, reported.chip) for runner in chosen}
    with workspace.progress.task(Message("operators.placing", label=theirs[0].label)):
        results = in_parallel(
            lambda each: each.run(theirs[0].reproducer, places[each].chip, verbose=True),
            chosen,
            workspace.settings.jobs,
        )
    if broken := next((each for each in results if each.outcome is Outcome.INFRA), None):
        raise RunnerError(broken.reason or Message("run.runner-failed"))
    logs = [
        (place, result.log) for place, result in zip(places.values(), results, strict=True) if layers_in(result.log)
    ]
    if not logs:
        return None
    guesses = [each for each in theirs[0].assumptions if isinstance(each, CustomerMessage) and "shape" in each.code]
    sentences = [*about_their_model(theirs[0].label, logs), *(Finding(Part.EVIDENCE, each) for each in guesses)]
    return Contribution((*sentences, ONLY_A_BOARD), settles=not any(each.outcome.fails for each in results))


def _slow_by_its_log(workspace: Workspace, inquiry: Inquiry, runners: Sequence[Runner]) -> Contribution | None:
    reading = inquiry.reading
    lines, on_cpu = fallbacks_in(reading.prose), layers_on_cpu(reading.prose)
    names = list(dict.fromkeys(name for line in lines for name in operators_spoken_of(line)[:1]))
    if lines:
        said = CustomerMessage("support.fallback", name=names) if names else CustomerMessage("support.fallback-unnamed")
        sentences = [Finding(Part.ANSWER, said, Basis.KNOWN)]
    elif on_cpu:
        sentences = [
            Finding(Part.ANSWER, CustomerMessage("support.their-table", layers=on_cpu), Basis.SAID),
            Finding(Part.REMEDY, CustomerMessage("support.move-layers"), Basis.KNOWN),
        ]
    else:
        # The poster's own word that an operator is slow, or on the CPU.
        on_the_cpu = reading.reported.operators if "cpu" in reading.prose.lower() else ()
        sentences, names = [], list(operators_spoken_of(inquiry.report.title) or on_the_cpu)
    table = _measured(workspace, reading, names, runners)
    sentences += _about_operators(table, reading)
    on_npu = [each.environment for supports in table.values() for each in supports if each.fate is Fate.NPU]
    if on_npu and not (lines or on_cpu):
        sentences.append(Finding(Part.REMEDY, CustomerMessage("support.find-the-reason"), Basis.KNOWN))
    if lines:
        sentences.append(Finding(Part.REMEDY, CustomerMessage("support.meet-the-limit"), Basis.KNOWN))
    if on_npu and not reading.reported.version:
        newest = max(on_npu, key=lambda each: each.position).version
        sentences.append(Finding(Part.REMEDY, CustomerMessage("support.try-current", version=newest), Basis.KNOWN))
    if not sentences:
        return None
    sentences += [ONLY_A_BOARD] if table else []
    sentences += map(_ask_for_shape, () if reading.shapes or any(map(_SIZES.search, lines)) else names[:_MAX_NAMES])
    return Contribution(tuple(dict.fromkeys(sentences)), settles=True)


def _ask_for_shape(name: str) -> Finding:
    return Finding(Part.ASKS, CustomerMessage("support.ask-shape", name=name))
