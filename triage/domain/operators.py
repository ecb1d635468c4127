"""Finding operator types in messages, node names and prose."""

import builtins
import re
from functools import cache

import onnx.defs

# Operators that are also plain words. They count only where something marks them as operators.
_PLAIN_WORDS = frozenset(
    "Add And Attention Cast Compress Constant Equal Expand Greater Identity If Less Log Loop Max Mean Min "
    "Not Optional Or Range Round Scan Shape Sign Size Split Sum Unique Where".split()
)
# In lower case, these are everyday words too.
_EVERYDAY = frozenset(
    "abs ceil clip cos det div floor gather mod pad resize round scatter shrink slice sub tile".split()
)
_NEVER_IN_LOWER_CASE = ("and", "or", "not", "if")
_WORD = re.compile(r"(?<![A-Za-z])(?:aten::\w+|[A-Z][A-Za-z]+)(?![A-Za-z])", re.ASCII)
_ANY_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_]*", re.ASCII)
_MARK_BEFORE = re.compile(r"(?:/|::|\b(?:op|operator|node|type|layer)\b\W{0,4}|\b(?:F|nn|torch)\.|算子\W?)$", re.I)
_MARK_AFTER = re.compile(
    r"_|\(|:\S|\s?(?:ops?\b|operat|node|layer|算子|层|節點|节点|操作)|:? \(?(?:axis|axes|keepdims)\b"
)
_NAME_AMID_CHINESE = re.compile(r"[A-Z][a-z]+ ?[\u4e00-\u9fff]")
# What people and PyTorch call an operator, in lower case and without underscores or "2d".
_OTHER_NAMES = {
    **dict.fromkeys(("deconv", "deconvolution", "反卷积", "转置卷积"), "ConvTranspose"),
    **dict.fromkeys(("upsample", "interpolate", "upsamplebilinear", "upsamplenearest", "上采样"), "Resize"),
    **dict.fromkeys(("constantpadnd", "zeropad", "reflectionpad", "replicationpad"), "Pad"),
    **dict.fromkeys(("select", "indexselect", "embedding"), "Gather"),
    **dict.fromkeys(("linear", "addmm"), "Gemm"),
    "layernorm": "LayerNormalization",
    "batchnorm": "BatchNormalization",
    "instancenorm": "InstanceNormalization",
    "groupnorm": "GroupNormalization",
    "avgpool": "AveragePool",
    "adaptiveavgpool": "GlobalAveragePool",
    "convolution": "Conv",
    "pixelshuffle": "DepthToSpace",
    "gridsampler": "GridSample",
    "permute": "Transpose",
    "cat": "Concat",
    "clamp": "Clip",
}
_ONLY_IN_CODE = ("select", "embedding", "linear", "cat", "convolution")
# The runtime's own matrix product, which takes no model.
_MATMUL_API = re.compile(
    r"rknn_matmul|matmul.?(?:api|demo|example)|RKNN_[A-Z0-9]{1,9}_MM_|矩阵乘法? ?(?:api|接口|demo)", re.IGNORECASE
)
# Operators of other frameworks, which only the words around them give away.
_UNSUPPORTED = re.compile(
    r"(?:不支持的?(?:算子|操作|op)|[Uu]nsupported (?:op|operator|layer))\W{1,3}([A-Z]\w{2,60})", re.ASCII
)


@cache
def onnx_operators() -> frozenset[str]:
    return frozenset(schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain)


def onnx_name(word: str) -> str | None:
    """The ONNX operator that a word such as `aten::layer_norm` or `MaxPool3d` stands for."""
    plain = re.sub(r"[123]d$", "", word.removeprefix("aten::").replace("_", "").lower())
    return _by_plain_name().get(plain)


def operators_in(text: str) -> tuple[str, ...]:
    """ONNX operator types and `aten::` names, spelled exactly, in order of first mention."""
    words = (m.group() for m in _WORD.finditer(text) if m.group() not in _PLAIN_WORDS or _is_marked(m))
    exact = [word for word in words if word in onnx_operators() or word.startswith("aten::")]
    return tuple(dict.fromkeys([*(op for op, spaced in _spaced_names() if spaced in text), *exact]))


def operators_spoken_of(text: str) -> tuple[str, ...]:
    """As people write them: in any case, by PyTorch's names, or in Chinese."""
    found = [(text.find(word), op) for word, op in _OTHER_NAMES.items() if not word.isascii() and word in text]
    found += [(match.start(), match[1]) for match in _UNSUPPORTED.finditer(text)]
    found += [(text.lower().find(spaced.lower()), op) for op, spaced in _spaced_names()]
    for match in _ANY_WORD.finditer(text):
        word, op = match.group(), onnx_name(match.group())
        is_plain = op in _PLAIN_WORDS or word in _EVERYDAY or word.lower() in _ONLY_IN_CODE
        if op and word not in _NEVER_IN_LOWER_CASE and (not is_plain or _is_marked(match)):
            found.append((match.start(), op))
    return meant_in([op for position, op in sorted(found) if position >= 0], text)


def meant_in(operators: list[str], text: str) -> tuple[str, ...]:
    """Each once, and without a word that stands for something else in that text."""
    return tuple(op for op in dict.fromkeys(operators) if op != "MatMul" or not _MATMUL_API.search(text))


def _is_marked(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 16) : match.start()]
    # A call of Python's own `range` or `max` names no operator.
    if hasattr(builtins, match.group()) and match.string.startswith("(", match.end()) and not before.endswith("."):
        return False
    after = _MARK_AFTER.match(match.string, match.end()) or _NAME_AMID_CHINESE.match(match.string, match.start())
    return bool(_MARK_BEFORE.search(before) or after)


@cache
def _by_plain_name() -> dict[str, str]:
    return {**{op.lower(): op for op in onnx_operators()}, **_OTHER_NAMES}


@cache
def _spaced_names() -> list[tuple[str, str]]:
    """Such as "Global Average Pool". A name that is part of a longer one comes only as that one."""
    spaced = {op: " ".join(re.findall(r"[A-Z][a-z]{2,}", op)) for op in sorted(onnx_operators())}
    # People mean how long their input is.
    del spaced["SequenceLength"]
    whole = {op: words for op, words in spaced.items() if " " in words and words.replace(" ", "") == op}
    return [
        (op, words) for op, words in whole.items() if not any(other.endswith(" " + words) for other in whole.values())
    ]
