"""Tensor shapes that a post mentions: in words, in logs, or by printing a tensor."""

import math
import re

from triage.domain.inputs import Shape
from triage.extract.pasting import without_numbers
from triage.extract.printed import printed_tensors

_WRITTEN = re.compile(
    r"(?<![\d.])\d{1,5}(?:\s?[x×*X]\s?\d{1,5}){1,5}(?![\d.]\d)|[(\[]\s?\d{1,5}(?:\s?[,，]\s?\d{1,5}){1,5}\s?[)\]]"
)
_INPUT_WORDS = re.compile(r"input|输入|輸入", re.IGNORECASE)
_SHAPE_WORDS = re.compile(r"shape|size|tensor|dim|形状|形狀|尺寸|大小|维度|分辨率|resolution|\bon\b", re.IGNORECASE)
_OTHER_WORDS = re.compile(r"output|kernel|pool\dd|pad|stride|perm|weight|mean|std|输出|輸出|卷积核", re.IGNORECASE)
_MAX_ELEMENTS = 1 << 26
_MAX_SHAPES = 12
_CONTEXT = 40


def mentioned_shapes(prose: str) -> list[Shape]:
    """Likely input shapes, the likeliest first."""
    text = "\n".join(without_numbers(prose.split("\n")))
    found = [(match.start(), tuple(map(int, re.findall(r"\d+", match.group())))) for match in _WRITTEN.finditer(text)]
    ranked = []
    for position, shape in found[:2000] + _printed_shapes(text):
        rank = _rank(text[max(0, position - _CONTEXT) : position], shape)
        if rank is not None and all(shape) and math.prod(shape) <= _MAX_ELEMENTS:
            ranked.append((rank, position, shape))
    return list(dict.fromkeys(shape for _, _, shape in sorted(ranked)))[:_MAX_SHAPES]


def as_inputs(shapes: list[Shape]) -> list[Shape]:
    """Each shape as written, then with the batch, and for an image size the channels, that it may leave out."""
    forms: list[Shape] = []
    for shape in shapes:
        if len(shape) == 2:
            forms += (
                [shape, (1, 3, *shape), (1, 1, *shape)] if shape[0] == 1 else [(1, 3, *shape), (1, 1, *shape), shape]
            )
        elif len(shape) == 3 and shape[0] != 1:
            channels_last = shape[2] <= 4 < shape[0]
            forms += [(1, shape[2], *shape[:2]) if channels_last else (1, *shape), shape]
        else:
            forms.append(shape)
    return list(dict.fromkeys(forms))


def _rank(before: str, shape: Shape) -> int | None:
    """By the nearest word before it that says what it is the shape of."""
    last_input, last_other = (
        max((match.end() for match in words.finditer(before)), default=-1) for words in (_INPUT_WORDS, _OTHER_WORDS)
    )
    if last_other > last_input:
        return None
    if last_input >= 0:
        return 0
    if _SHAPE_WORDS.search(before):
        return 1 if len(shape) > 2 else 3
    return 2 if len(shape) > 2 and shape[0] == 1 else None


def _printed_shapes(text: str) -> list[tuple[int, Shape]]:
    whole = (each for each in printed_tensors(text) if not (each.abridged or each.cut_off))
    return [(each.position, each.values.shape) for each in whole if each.values.ndim > 1]
