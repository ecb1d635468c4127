"""The values of an operator's parameter inputs, which a dump leaves out, worked out from its shapes."""

import numpy as np

from triage.domain.inputs import Shape
from triage.domain.tensors import Array
from triage.standins.dumps import DumpedNode


def parameters_of(node: DumpedNode) -> list[Array | None] | None:
    """Every input after the first, with None for one that is left empty. None if they are plain data."""
    if node.is_spelled_out:
        return None
    before = node.inputs[0].shape
    after = node.outputs[0].shape if node.outputs else before
    changed = [axis for axis, (old, new) in enumerate(zip(before, after, strict=False)) if old != new]
    match node.op:
        case "Reshape" | "Expand":
            return [_whole(after)]
        case "Tile":
            return [_whole([new // max(old, 1) for old, new in zip(before, after, strict=False)])]
        case "Resize" if isinstance(axes := node.attributes.get("axes"), list):
            return [None, None, _whole([after[axis] for axis in axes])]
        case "Resize":
            return [None, np.array([new / max(old, 1) for old, new in zip(before, after, strict=False)], np.float32)]
        case "Slice":
            cut = changed or [0]
            return [_whole([0] * len(cut)), _whole([after[axis] for axis in cut]), _whole(cut)] if after else []
        case "Pad":
            added = [new - old for old, new in zip(before, after, strict=False)]
            return [_whole([n // 2 for n in added] + [n - n // 2 for n in added])]
        case "Split":
            axis = node.attributes.get("axis", 0)
            fits = isinstance(axis, int) and all(-len(out.shape) <= axis < len(out.shape) for out in node.outputs)
            return [_whole([output.shape[axis] for output in node.outputs])] if fits else []
        case "Gather":
            return [np.zeros(node.inputs[1].shape[:4] if len(node.inputs) > 1 else (), np.int64)]
        case "Clip":
            return [np.array(0, np.float32), np.array(6, np.float32)]
        case "Unsqueeze":
            return [_whole(_axes_missing(after, before))]
        case "Squeeze":
            return [_whole(_axes_missing(before, after))]
    if node.op.startswith("Reduce") and len(node.inputs) > 1:
        return [_whole(changed if len(before) == len(after) else _axes_missing(before, after))]
    return None


def _axes_missing(longer: Shape, shorter: Shape) -> list[int]:
    remaining, missing = list(shorter), []
    for axis, size in enumerate(longer):
        if remaining[:1] == [size]:
            remaining.pop(0)
        else:
            missing.append(axis)
    return missing


def _whole(values: Shape | list[int]) -> Array:
    return np.array(values, np.int64)
