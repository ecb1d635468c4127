"""Translates the commonest of the texts that other parts of triage write, and store, in English."""

import re
from collections.abc import Callable
from functools import cache

from triage.web.language import translatable

_TEXTS = (
    # Failures.
    translatable("wrong values"),
    translatable("wrong output shape"),
    translatable("wrong number of outputs"),
    translatable("NaN or infinite values"),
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
    translatable("input shape"),
    # Why two bugs may be one.
    translatable("the same model"),
    translatable("%(what)s fails in a like way: %(other)s"),
    translatable("the same failure, but on other releases: %(what)s"),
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
    translatable("bug %(number)d"),
    translatable("pasted text"),
)
_LONGEST = 400


def translated(_: Callable[[str], str], text: str) -> str:
    """Any other text stays as it is."""
    for template, pattern in _patterns() if len(text) <= _LONGEST else ():
        if match := pattern.fullmatch(text):
            parts = match.groupdict().items()
            return _(template) % {k: int(part) if f"({k})d" in template else translated(_, part) for k, part in parts}
    return text


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    def group(placeholder: re.Match[str]) -> str:
        return f"(?P<{placeholder[1]}>{'.+?' if placeholder[2] == 's' else '[0-9]+'})"

    return [(text, re.compile(re.sub(r"%\\\((\w+)\\\)([sd])", group, re.escape(text)))) for text in _TEXTS]
