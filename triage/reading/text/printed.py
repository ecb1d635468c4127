"""Tensors that a post prints, and which of them are the expected and the actual output."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from triage.domain.tensors import Array
from triage.reading.text.pasting import without_numbers

_START = re.compile(r"(?<![\w\[\])])\[(?=\s{0,20}[\[\d.+-])")
_TOKEN = re.compile(r"[\s,]{0,200}(\[|\]|\.\.\.|…|[-+]?(?:\d{1,20}\.?\d{0,30}(?:e[-+]?\d{1,3})?|nan|inf))")
_MAX_RANK = 6
_MAX_TENSORS = 200
_LEAD_IN, _PARTS_OF_A_LEAD_IN = 120, 3
_ROLES = {
    "input": re.compile(r"input|输入|輸入", re.IGNORECASE),
    "expected": re.compile(
        r"torch|onnx|keras|tensorflow|\btf\b|\bori|expect|\bref|原始|原模型|期望|正确", re.IGNORECASE
    ),
    "actual": re.compile(r"rknn|npu|simulat|board|actual|模拟器|仿真|板子|板端|实际", re.IGNORECASE),
}


@dataclass(frozen=True)
class Printed:
    position: int
    values: Array
    # By the last words before it: "input", "expected" or "actual".
    role: str | None
    # `...` stands for some of it.
    abridged: bool
    # Its end is missing. `values` then holds the whole blocks before the cut.
    cut_off: bool


def printed_tensors(text: str) -> list[Printed]:
    found: list[Printed] = []
    covered = described = 0
    for start in _START.finditer(text):
        if start.start() < covered or len(found) >= _MAX_TENSORS:
            continue
        lead_in = text[max(described, start.start() - _LEAD_IN) : start.start()]
        values, abridged, cut_off, covered = _read(text, start.start())
        # A shape is part of what introduces a tensor.
        described = described if values is not None and _is_whole_and_short(values) else covered
        if values is not None:
            found.append(Printed(start.start(), values, _role(lead_in), abridged, cut_off))
    return found


def output_pairs(prose: str) -> list[tuple[Printed, Printed]]:
    """Each as expected, then actual."""
    printed = printed_tensors("\n".join(without_numbers(prose.split("\n"))))
    tensors = [each for each in printed if each.role != "input" and not _is_whole_and_short(each.values)]
    pairs, taken = [], None
    for first, second in pairwise(tensors):
        if first is not taken and {first.role, second.role} == {"expected", "actual"}:
            pairs.append((first, second) if first.role == "expected" else (second, first))
            taken = second
    return pairs


def _is_whole_and_short(values: Array) -> bool:
    """Such as an index, a shape or a list of means."""
    return values.ndim == 1 and values.size <= _MAX_RANK and not (values % 1).any()


def _role(lead_in: str) -> str | None:
    """By the nearest words that tell. A heading may stand above a line such as "output [1, 5]:"."""
    parts = re.split(r"\n|\[[\d, ]+\]", lead_in)
    worded = [part for part in parts if re.search(r"[^\W\d]", part.replace("tensor", "").replace("array", ""))]
    return next(filter(None, map(_role_in, reversed(worded[-_PARTS_OF_A_LEAD_IN:]))), None)


def _role_in(line: str) -> str | None:
    if _ROLES["input"].search(line) and not re.search(r"output|result|输出|結果|结果", line, re.IGNORECASE):
        return "input"
    # "onnx -> rknn" is the toolkit's output.
    return next((role for role in ("actual", "expected") if _ROLES[role].search(line)), None)


def _read(text: str, position: int) -> tuple[Array | None, bool, bool, int]:
    open_lists: list[list[Any]] = [[]]
    abridged = False
    while len(open_lists) <= _MAX_RANK + 1 and (token := _TOKEN.match(text, position)):
        position = token.end()
        if token[1] == "[":
            open_lists.append([])
        elif token[1] == "]":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
            if len(open_lists) == 1:
                return _array(closed), abridged, False, position
        elif token[1] in ("...", "…"):
            abridged = True
        else:
            open_lists[-1].append(float(token[1]))
    # Cut off: the outermost list that has any whole parts is what there is.
    depth, parts = next(((depth, parts) for depth, parts in enumerate(open_lists[1:]) if parts), (0, []))
    values = _array(parts)
    return None if values is None else values.reshape((1,) * depth + values.shape), abridged, True, position


def _array(parts: list[Any]) -> Array | None:
    try:
        return np.array(parts, np.float64) if parts and np.size(parts) else None
    except ValueError:
        return None
