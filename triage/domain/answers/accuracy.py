"""What to tell a poster about their model's accuracy: whether it is healthy, where it is lost, what wins it back."""

from collections.abc import Iterator, Sequence

from triage.domain.answers.findings import Basis, Finding, Part
from triage.domain.diagnosis import Diagnosis, Tried, percent
from triage.domain.losses import only_loses_precision, quantized_error
from triage.domain.report import Reported
from triage.domain.runs import Outcome, RunnerKind
from triage.domain.views import CellView, ReproducerView, WorkaroundView
from triage.messages import CustomerMessage, Message

# Beyond this, a model is of little use, and its loss is not called ordinary.
_HEAVY_LOSS = 0.3


def health_of(original: ReproducerView, told: Reported, is_about_results: bool) -> list[Finding]:
    """Of the poster's own model, where it has never failed. Empty where that is all that there is to say."""
    cells = [each for each in original.history if each.place.product == told.product]
    cells = [each for each in cells if each.outcome is Outcome.PASS or only_loses_precision(each.reason)]
    errors = [error for each in cells if (error := quantized_error(each.reason)) is not None]
    versions = list(dict.fromkeys(each.place.version for each in cells))
    lossy = [each for each in cells if each.outcome is not Outcome.PASS]
    if diagnosis := original.diagnosis:
        code = "accuracy.heavy-loss" if diagnosis.quantized.error > _HEAVY_LOSS else "accuracy.loss"
        said = CustomerMessage(code, quantized=diagnosis.quantized.in_words)
    elif errors:
        said = CustomerMessage("accuracy.some-loss" if lossy else "accuracy.close", error=percent(max(errors)))
    elif lossy:
        said = CustomerMessage("accuracy.touchy" if any(map(_is_rounding, lossy)) else "accuracy.unjudged-loss")
    elif cells and is_about_results:
        said = CustomerMessage("accuracy.healthy")
    else:
        return []
    ran = [CustomerMessage("accuracy.ran-on", toolkit=told.product, versions=versions)] if lossy else []
    if lossy and diagnosis and CustomerMessage("made-up.pictures") in original.assumptions:
        ran.append(CustomerMessage("accuracy.on-our-pictures"))
    if all(each.place.track.runner is RunnerKind.SIMULATOR for each in cells):
        ran += [CustomerMessage("reply.simulator-only")] if lossy else []
        said = CustomerMessage("accuracy.on-the-simulator", what=said) if told.needs_board else said
    return [_measured(Part.ANSWER, said), *(_measured(Part.EVIDENCE, each) for each in ran)]


def diagnosis_of(original: ReproducerView, workarounds: Sequence[WorkaroundView], is_theirs: bool) -> Iterator[Finding]:
    """A model that is not the poster's is spoken of without its names, which would be no use, or another customer's."""
    diagnosis = original.diagnosis
    if diagnosis is None:
        return
    yield from (_measured(Part.ANSWER, each) for each in diagnosis.sentences(is_theirs))
    passes_on = {each.variant_id: each.passes_on for each in workarounds}
    for tried in diagnosis.remedies:
        line = _remedy(tried, diagnosis, is_theirs)
        if not tried.helps:
            yield _measured(Part.EVIDENCE, CustomerMessage("accuracy.little-help", what=line))
            continue
        line = CustomerMessage(
            "reply.verified", what=line, versions=passes_on.get(tried.variant_id) or [diagnosis.version]
        )
        yield _measured(Part.REMEDY, line if is_theirs else CustomerMessage("reply.on-another-model", what=line))
    if diagnosis.float16:
        is_cheaper = any(each.helps for each in diagnosis.remedies) and diagnosis.is_collapse
        code, part = ("accuracy.in-float16", Part.EVIDENCE) if is_cheaper else ("accuracy.use-float16", Part.REMEDY)
        yield _measured(part, CustomerMessage(code, accuracy=diagnosis.float16.in_words))
    yield _measured(
        Part.EVIDENCE,
        CustomerMessage("accuracy.method", samples=diagnosis.quantized.samples, version=diagnosis.version),
    )


def data_of(original: ReproducerView) -> Iterator[Finding]:
    """Which of the poster's files were used, and which could not be."""
    for each in original.assumptions:
        if isinstance(each, CustomerMessage) and is_about_data(each):
            yield _measured(Part.EVIDENCE, CustomerMessage("accuracy.data", notes=each))


def is_about_data(assumption: Message) -> bool:
    return assumption.code.startswith("samples.")


def _remedy(tried: Tried, diagnosis: Diagnosis, is_theirs: bool) -> CustomerMessage:
    what = tried.summary
    if not is_theirs and what.code != "remedy.setting":
        what = CustomerMessage(f"{what.code}-in-general")
    if tried.accuracy is None:
        return CustomerMessage("accuracy.not-converted", what=what)
    return CustomerMessage(
        "accuracy.after", what=what, before=percent(diagnosis.quantized.error), after=tried.accuracy.in_words
    )


def _is_rounding(cell: CellView) -> bool:
    return cell.reason is not None and cell.reason.code == "run.rounding"


def _measured(part: Part, message: CustomerMessage) -> Finding:
    return Finding(part, message, Basis.MEASURED)
