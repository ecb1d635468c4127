"""Lays an ONNX graph out from top to bottom, for a template to draw. The model is only ever read as data."""

import math
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

import onnx

from triage.domain.graphs import fed_inputs, names_read_by

MAX_NODES = 60
# In pixels, for the style sheet's monospaced type.
_CHARACTER, _LINE, _HEADING, _PADDING, _GAP_ACROSS, _GAP_DOWN = 7.3, 17, 28, 12, 24, 30
_MAX_LINES, _MAX_CHARACTERS, _MAX_VALUES = 10, 48, 8


@dataclass(eq=False)
class Box:
    # "tensor", "operator", or "bend" for a place that is kept free for a long edge.
    kind: str
    title: str = ""
    lines: list[str] = field(default_factory=list)
    sources: list["Box"] = field(default_factory=list)
    layer: int = 0
    # Of its top left corner.
    x: float = 0
    y: float = 0

    @property
    def width(self) -> float:
        columns = max(sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in t) for t in (self.title, *self.lines))
        return round(columns * _CHARACTER + 2 * _PADDING) if columns else 0

    @property
    def height(self) -> float:
        return _HEADING + (len(self.lines) * _LINE + 10 if self.lines else 0)

    @property
    def middle(self) -> float:
        return self.x + self.width / 2


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: list[Box]
    # As SVG paths.
    edges: list[str]


def draw(model: onnx.ModelProto) -> Drawing:
    layers = _layers(_boxes(model))
    top = 2.0
    for layer in layers:
        layer.sort(key=lambda box: fmean(each.middle for each in box.sources) if box.sources else math.inf)
        left = -(sum(box.width + _GAP_ACROSS for box in layer) - _GAP_ACROSS) / 2
        for box in layer:
            box.x, box.y = left, top
            left += box.width + _GAP_ACROSS
        top += max(box.height for box in layer) + _GAP_DOWN
    boxes = [box for layer in layers for box in layer]
    shift = 2 - min((box.x for box in boxes), default=0)
    for box in boxes:
        box.x += shift
    edges = [edge for box in boxes for edge in _edges_into(box)]
    return Drawing(math.ceil(2 * shift), math.ceil(top - _GAP_DOWN + 2), [b for b in boxes if b.kind != "bend"], edges)


def _boxes(model: onnx.ModelProto) -> list[Box]:
    graph = model.graph
    constants = {tensor.name: _tensor(tensor) for tensor in graph.initializer}
    makers = {value.name: Box("tensor", _value(value)) for value in fed_inputs(model)}
    boxes = list(makers.values())
    for node in graph.node:
        if node.op_type == "Constant":
            constants.update({name: _attribute(each) for name in node.output for each in node.attribute})
            continue
        lines = [f"{each.name} = {_attribute(each)}" for each in node.attribute]
        lines += [f"{_role(node, at)} = {constants[name]}" for at, name in enumerate(node.input) if name in constants]
        lines = lines if len(lines) <= _MAX_LINES else [*lines[: _MAX_LINES - 1], "…"]
        sources = [makers[name] for name in names_read_by(node) if name in makers]
        boxes.append(Box("operator", _short(node.op_type), list(map(_short, lines)), sources[:MAX_NODES]))
        makers.update(dict.fromkeys(node.output, boxes[-1]))
    outputs = [Box("tensor", _value(v), sources=[makers[v.name]] if v.name in makers else []) for v in graph.output]
    return boxes + outputs


def _layers(boxes: list[Box]) -> list[list[Box]]:
    for box in boxes:
        box.layer = 1 + max((source.layer for source in box.sources), default=-1)
    for box in boxes:
        if not box.sources:
            box.layer = min((other.layer for other in boxes if box in other.sources), default=1) - 1
    layers = defaultdict(list)
    for box in boxes:
        layers[box.layer].append(box)
        for place, source in enumerate(box.sources):
            for layer in range(source.layer + 1, box.layer):
                box.sources[place] = Box("bend", sources=[box.sources[place]], layer=layer)
                layers[layer].append(box.sources[place])
    return [layers[layer] for layer in sorted(layers)]


def _edges_into(box: Box) -> list[str]:
    edges = []
    for place, source in enumerate(box.sources if box.kind != "bend" else ()):
        # They arrive in the order of the operator's inputs.
        points = [(box.x + box.width * (place + 1) / (len(box.sources) + 1), box.y)]
        while source.kind == "bend":
            points += [(source.middle, points[-1][1] - _GAP_DOWN), (source.middle, source.y)]
            source = source.sources[0]
        points += [(source.middle, points[-1][1] - _GAP_DOWN), (source.middle, source.y + source.height)]
        points = list(dict.fromkeys(reversed(points)))
        curves = (
            f"C{x:g} {(y + v) / 2:g} {u:g} {y + (v - y) / 4:g} {u:g} {v:g}" for (x, y), (u, v) in pairwise(points)
        )
        edges.append(f"M{points[0][0]:g} {points[0][1]:g}" + "".join(curves))
    return edges


def _role(node: onnx.NodeProto, place: int) -> str:
    """What the operator's newest schema calls that input, if every opset agrees with it."""
    is_known = not node.domain and isinstance(node.op_type, str) and onnx.defs.has(node.op_type)
    if not is_known or (node.op_type == "Resize" and len(node.input) == 2):
        return f"input {place}"
    inputs = onnx.defs.get_schema(node.op_type).inputs
    return str(inputs[place].name) if place < len(inputs) else f"input {place}"


def _value(value: onnx.ValueInfoProto) -> str:
    sizes = [str(size.dim_value or size.dim_param or "?") for size in value.type.tensor_type.shape.dim]
    return _short(f"{_short(value.name, 20)}  {'×'.join(sizes)}".strip())


def _tensor(tensor: onnx.TensorProto) -> str:
    # External data would be read from this machine's disk.
    if math.prod(tensor.dims) <= _MAX_VALUES and tensor.data_location != onnx.TensorProto.EXTERNAL:
        try:
            return _numbers(onnx.numpy_helper.to_array(tensor).ravel().tolist())
        except (KeyError, TypeError, ValueError):
            pass
    return f"⟨{'×'.join(map(str, tensor.dims))}⟩"


def _attribute(attribute: onnx.AttributeProto) -> str:
    kinds = onnx.AttributeProto
    texts = {
        kinds.INT: str(attribute.i),
        kinds.FLOAT: f"{attribute.f:.4g}",
        kinds.STRING: attribute.s[:200].decode(errors="replace"),
        kinds.INTS: _numbers(attribute.ints[:20]),
        kinds.FLOATS: _numbers(attribute.floats[:20]),
    }
    return _tensor(attribute.t) if attribute.type == kinds.TENSOR else texts.get(attribute.type, "…")


def _numbers(values: list[int] | list[float]) -> str:
    return "[" + ", ".join(f"{value:.3g}" if isinstance(value, float) else str(value) for value in values) + "]"


def _short(name: str | bytes, most: int = _MAX_CHARACTERS) -> str:
    # Protobuf gives bytes for a name that is not UTF-8.
    text = name.decode(errors="replace") if isinstance(name, bytes) else name
    return text if len(text) <= most else text[: most - 1] + "…"
