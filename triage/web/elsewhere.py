"""Translates the commonest of the texts that other parts of triage write, and store, in English."""

import re
from collections.abc import Callable
from functools import cache

from triage.web.language import translatable

_MISMATCHES = (
    translatable("wrong values"),
    translatable("wrong output shape"),
    translatable("wrong number of outputs"),
    translatable("NaN or infinite values"),
)
TEXTS = (
    *_MISMATCHES,
    translatable("quantization loss"),
    # Assumptions.
    translatable("the inputs are random values"),
    translatable("the weights are random values"),
    translatable("exported by %(what)s"),
    translatable("input shape %(what)s, from the text"),
    translatable("%(what)s, from the text"),
    translatable("a statement that failed was left out: %(what)s"),
    translatable("the dynamic input %(what)s is given the shape %(other)s"),
    translatable("IR version lowered from %(what)s to %(other)s"),
    translatable("%(product)s has no %(what)s: %(other)s was used"),
    translatable("input shape %(what)s, a guess"),
    translatable("%(what)s, a guess"),
    translatable("a line that is not Python was left out: %(what)s"),
    translatable("the code had lost its indentation, which was guessed"),
    translatable("the report is too long to be read in full"),
    translatable("rebuilt from the printed module, whose layers are taken to run one after another"),
    translatable("%(what)s is taken to be a plain nn.Module"),
    translatable("%(what)s is built without its trained weights"),
    translatable("dropout is left out, as for inference"),
    translatable("config() arguments that are not carried over: %(what)s"),
    translatable("calibrated on the test input and shuffles of it"),
    translatable("opset %(what)s: the post names none"),
    translatable("built by TensorFlow %(what)s with %(other)s"),
    translatable("no attached array fits the input %(what)s, so none of them is used"),
    translatable("mean and std are left out for input %(what)s, whose shape is %(other)s"),
    translatable("the expected outputs hold NaN or infinity, and those places are not compared"),
    translatable("a stand-in, rebuilt from %(what)s"),
    translatable("a stand-in: ONNX's conformance case %(what)s, with every input but the first made constant"),
    translatable("the constants are made up"),
    translatable("minimizing was interrupted, so a smaller model may fail too"),
    translatable("minimizing ran out of time, so a smaller model may fail too"),
    translatable("input shape"),
    # Why two bugs may be one.
    translatable("the same model"),
    translatable("%(what)s fails in a like way: %(other)s"),
    translatable("the same failure, but on other releases: %(what)s"),
    translatable("the same failure: %(what)s"),
    translatable("switching off %(what)s mends both"),
    # Progress.
    translatable("%(what)s: %(done)d/%(total)d"),
    translatable("Running"),
    translatable("%(runs)d runs so far"),
    translatable("Waiting for its turn"),
    translatable("Running and confirming"),
    translatable("Building %(what)s"),
    translatable("Minimizing %(what)s on %(other)s"),
    translatable("Looking for a model that fails as reported"),
    translatable("Looking for workarounds for bug %(what)s"),
    translatable("Trying its neighbours and the other chips"),
    translatable("Reading the post"),
    translatable("Polling %(what)s"),
    translatable("a PyTorch module"),
    translatable("bug %(number)d"),
    translatable("pasted text"),
)
# Matching is slow on a long text, and none of these is long.
_LONGEST = 400
# As a bug is titled once it is minimized. A poster's own title does not fit this.
_TITLE = re.compile(
    r"(?P<operators>[\w(), ]+?)(?: by the (?P<route>\w+) route)?: "
    rf"(?:(?P<mismatch>{'|'.join(_MISMATCHES)})|(?P<kind>\w+) at (?P<stage>config|load|build|init_runtime|inference))",
    re.ASCII,
)


def translated(_: Callable[[str], str], text: str) -> str:
    """Any other text stays as it is."""
    for template, pattern in _patterns() if len(text) <= _LONGEST else ():
        if match := pattern.fullmatch(text):
            parts = match.groupdict().items()
            return _(template) % {k: int(part) if f"({k})d" in template else translated(_, part) for k, part in parts}
    return text


def translated_title(_: Callable[[str], str], title: str) -> str:
    """Any title but one that triage has made stays as it is."""
    match = _TITLE.fullmatch(title) if len(title) <= _LONGEST else None
    if match is None:
        return title
    parts = match.groupdict()
    operators = _("%(operators)s by the %(route)s route") % parts if parts["route"] else parts["operators"]
    symptom = _(parts["mismatch"]) if parts["mismatch"] else _("%(kind)s at %(stage)s") % parts
    return _("%(operators)s: %(symptom)s") % {"operators": operators, "symptom": symptom}


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    def group(placeholder: re.Match[str]) -> str:
        return f"(?P<{placeholder[1]}>{'.+?' if placeholder[2] == 's' else '[0-9]+'})"

    return [(text, re.compile(re.sub(r"%\\\((\w+)\\\)([sd])", group, re.escape(text)))) for text in TEXTS]
