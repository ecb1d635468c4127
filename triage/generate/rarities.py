"""Steps with scalars, whole numbers and operators that few networks have."""

import numpy as np
from onnx import TensorProto

from triage.generate.arithmetic import activation, function
from triage.generate.graph import Graph, Step, Value, need


def scalar(g: Graph, x: Value) -> Value:
    """A value of no dimensions, reduced from x or fed, which then meets x."""
    lone = g.input(()) if g.maybe(0.3) else g.op(g.pick("ReduceMean", "ReduceMax", "ReduceSum"), x, keepdims=0)
    for _ in range(g.pick(0, 1, 2)):
        lone = g.pick(activation, function)(g, lone)
    return g.op(g.pick("Add", "Mul", "Sub", "Max"), *g.random.sample([x, lone], 2))


def in_another_type(g: Graph, x: Value) -> Value:
    element = g.pick(TensorProto.INT32, TensorProto.INT64, TensorProto.INT64, TensorProto.DOUBLE)
    x, other = (g.op("Cast", each, to=element) for each in (x, 3.0))
    op = g.pick("Add", "Mul", "Div", "Mod", "Max", "Equal", "Clip", "Abs", "Neg", "ReduceMax", "ArgMax", "Transpose")
    if op in ("Abs", "Neg", "Transpose"):
        result = g.op(op, x)
    elif op in ("ReduceMax", "ArgMax"):
        result = g.op(op, x, axis=g.axis(x)) if op == "ArgMax" else g.op(op, x, axes=g.axes(x))
    else:
        result = g.op(op, x, other, fmod=1 if op == "Mod" else None)
    return g.op("Cast", result, to=TensorProto.FLOAT)


def rare_function(g: Graph, x: Value) -> Value:
    op = g.pick("Tan", "Asin", "Acos", "Sinh", "Cosh", "Asinh", "Shrink", "ThresholdedRelu")
    return g.op(op, g.op("Tanh", x) if op in ("Tan", "Asin", "Acos") else x)


def rare_reduction(g: Graph, x: Value) -> Value:
    if g.maybe(0.3):
        return g.op("Hardmax", x, axis=g.axis(x))
    op = g.pick("ReduceProd", "ReduceLogSum")
    return g.op(op, g.op("Sigmoid", x), axes=g.axes(x), keepdims=g.pick(0, 1))


def crop(g: Graph, x: Value) -> Value:
    """Padding by negative amounts."""
    axis = g.axis(x) % x.rank
    need(x.shape[axis] > 2)
    pads = [0] * 2 * x.rank
    pads[axis], pads[axis + x.rank] = g.pick((-1, 0), (0, -1), (-1, -1), (-1, 2), (1, -1))
    return g.op("Pad", x, pads=pads)


def scatter_elements(g: Graph, x: Value) -> Value:
    axis = g.axis(x)
    places = np.take(np.argsort(g.weights(*x.shape), axis, kind="stable"), [0], axis)
    return g.op("ScatterElements", x, places, g.input(places.shape), axis=axis)


def lookup(g: Graph, x: Value) -> Value:
    """An embedding, by indices that are computed."""
    axis = g.axis(x)
    return g.op("Gather", g.weights(x.shape[axis], g.size()), g.op("ArgMax", x, axis=axis, keepdims=g.pick(0, 1)))


STEPS: dict[Step, float] = {
    scalar: 1.2,
    in_another_type: 1.5,
    rare_function: 0.4,
    rare_reduction: 0.5,
    crop: 0.6,
    scatter_elements: 0.4,
    lookup: 0.4,
}
