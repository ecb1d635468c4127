"""Finding operator types in messages, node names and prose."""

import re
from functools import cache

import onnx.defs

# Operators that are also plain words. They count only where something marks them as operators.
_PLAIN_WORDS = frozenset(
    "Add And Attention Cast Compress Constant Equal Expand Greater Identity If Less Log Loop Max Mean Min "
    "Not Optional Or Range Round Scan Shape Sign Size Split Sum Unique Where".split()
)
_WORD = re.compile(r"(?<![A-Za-z])(?:aten::\w+|[A-Z][A-Za-z]+)(?![A-Za-z])", re.ASCII)
_MARK_BEFORE = re.compile(r"(?:/|::|\b(?:op|operator|node|type|layer)\b\W{0,4})$", re.IGNORECASE)
_MARK_AFTER = re.compile(r"_|\(|:\S|\s?(?:op\b|operator|node|layer|算子|层|节点)")


@cache
def onnx_operators() -> frozenset[str]:
    return frozenset(schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain)


def operators_in(text: str) -> tuple[str, ...]:
    """ONNX operator types and `aten::` names, in order of first mention."""
    found = []
    for match in _WORD.finditer(text):
        word = match.group()
        if word in _PLAIN_WORDS:
            before = text[max(0, match.start() - 16) : match.start()]
            if not (_MARK_BEFORE.search(before) or _MARK_AFTER.match(text, match.end())):
                continue
        if word in onnx_operators() or word.startswith("aten::"):
            found.append(word)
    return tuple(dict.fromkeys(found))
