"""A graph that grows node by node, and is valid after each."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from triage.domain.inputs import Shape
from triage.domain.tensors import Array

_T = TypeVar("_T")
_IR_VERSION = 8
# Conversion time hardly grows with size up to here.
_MAX_ELEMENTS = 1 << 17
_MAX_RANK = 6
_MAX_INPUTS = 4
# Sizes of 1, and sizes that are equal, are where rewriting rules have their special cases.
_SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 6, 7, 8, 8, 8, 12, 16, 16, 24, 32, 64)


class Unfit(Exception):
    """A step does not suit the tensor or the opset that it was given."""


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape
    element: int = TensorProto.FLOAT

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


# A float becomes a scalar constant, and None leaves an optional input out.
Operand = Value | Array | float | None
Step = Callable[["Graph", Value], Value]


def need(condition: object) -> None:
    if not condition:
        raise Unfit


def divisors(number: int) -> list[int]:
    return [each for each in range(1, min(number, 256) + 1) if number % each == 0]


def random_size(chance: random.Random) -> int:
    return chance.choice(_SIZES)


class Graph:
    def __init__(self, shape: Shape, opset: int) -> None:
        self.opset = opset
        self.random = random.Random(0)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, onnx.TensorProto] = {}
        self._inputs: list[Value] = []
        self._shown: list[Value] = []
        # The first input, and what each step has given.
        self.results = [self.input(shape)]

    def grow(self, step: Step, seed: int) -> bool:
        """Says whether the step fitted. If not, the graph is as it was."""
        self.random = random.Random(seed)
        before = list(self._nodes), list(self._inputs), dict(self._constants), list(self.results)
        source = self.pick(*self.results) if self.maybe(0.12) else self.results[-1]
        is_shown = self.maybe(0.04)
        try:
            result = step(self, source)
            need(result.element == TensorProto.FLOAT and result.rank and result != source)
        except Unfit:
            self._nodes, self._inputs, self._constants, self.results = before
            return False
        self.results.append(result)
        self._shown += [result] * is_shown
        return True

    def model(self) -> bytes:
        """Its outputs are the results that nothing reads, and now and then one that something does."""
        read = {name for node in self._nodes for name in node.input}
        ends = [each for each in self.results[1:] if each.name not in read or each in self._shown]
        needed, nodes = {each.name for each in ends}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(node.input)
        inputs = [helper.make_tensor_value_info(v.name, v.element, v.shape) for v in self._inputs if v.name in needed]
        outputs = [onnx.ValueInfoProto(name=each.name) for each in dict.fromkeys(ends)]
        constants = [tensor for name, tensor in self._constants.items() if name in needed]
        graph = helper.make_graph(nodes[::-1], "hunted", inputs, outputs, constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets).SerializeToString()

    def pick(self, *choices: _T) -> _T:
        need(choices)
        return self.random.choice(choices)

    def maybe(self, chance: float = 0.5) -> bool:
        return self.random.random() < chance

    def size(self) -> int:
        return random_size(self.random)

    def axis(self, x: Value) -> int:
        """Counted from either end, and seldom the batch."""
        axis = self.random.randrange(x.rank > 1 and self.maybe(0.85), x.rank)
        return axis - x.rank if self.maybe(0.25) else axis

    def axes(self, x: Value) -> list[int]:
        several = sorted(self.random.sample(range(x.rank), self.random.randint(1, x.rank)))
        return self.pick([self.axis(x)], [self.axis(x)], [-1], list(range(x.rank))[-2:], several)

    def input(self, shape: Sequence[int]) -> Value:
        need(len(self._inputs) < _MAX_INPUTS and math.prod(shape) <= _MAX_ELEMENTS)
        self._inputs.append(Value(f"input_{len(self._inputs)}", tuple(shape)))
        return self._inputs[-1]

    def weights(self, *shape: int, fan_in: int | None = None) -> Array:
        """Scaled so that values keep their size from layer to layer."""
        spread = math.sqrt(fan_in or math.prod(shape[1:]))
        return np.asarray(self._numbers(shape).standard_normal(shape) / spread, np.float16).astype(np.float32)

    def factors(self, *shape: int) -> Array:
        """Positive and near 1, so that they can divide."""
        return np.asarray(self._numbers(shape).uniform(0.5, 2, shape), np.float16).astype(np.float32)

    def op(self, op: str, *operands: Operand, **settings: Any) -> Value:
        return self.node(op, 1, *operands, **settings)[0]

    def node(self, op: str, outputs: int, *operands: Operand, **settings: Any) -> list[Value]:
        """A setting becomes an attribute or a constant input, whichever this opset has it as."""
        need(onnx.defs.has(op, self.opset))
        schema = onnx.defs.get_schema(op, self.opset)
        places = {formal.name: place for place, formal in enumerate(schema.inputs)}
        given = dict(enumerate(operands))
        given |= {places[name]: value for name, value in settings.items() if name in places and value is not None}
        attributes = {name: value for name, value in settings.items() if name not in places and value is not None}
        need(attributes.keys() <= schema.attributes.keys())
        inputs = [self._value(given.get(place)) for place in range(max(given) + 1)]
        while inputs[-1] is None:
            inputs.pop()
        name = f"/block/{op}_{len(self._nodes)}"
        made = [f"{name}_output_{index}" for index in range(outputs)]
        node = helper.make_node(op, [each.name if each else "" for each in inputs], made, name, **attributes)
        types = {each.name: helper.make_tensor_type_proto(each.element, each.shape) for each in inputs if each}
        data = {name: self._constants[name] for name in types if name in self._constants}
        try:
            inferred = onnx.shape_inference.infer_node_outputs(schema, node, {"": onnx.TypeProto(), **types}, data)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            raise Unfit from None
        need(all(name in inferred and inferred[name].tensor_type.HasField("shape") for name in made))
        tensors = {name: inferred[name].tensor_type for name in made}
        values = [Value(n, tuple(d.dim_value for d in t.shape.dim), t.elem_type) for n, t in tensors.items()]
        need(all(min(v.shape, default=1) > 0 and v.size <= _MAX_ELEMENTS and v.rank <= _MAX_RANK for v in values))
        self._nodes.append(node)
        return values

    def reshape(self, x: Value, *shape: int) -> Value:
        need(-1 in shape or math.prod(shape) == x.size)
        return self.op("Reshape", x, shape=list(shape))

    def transpose(self, x: Value, *order: int) -> Value:
        return self.op("Transpose", x, perm=list(order))

    def slice(self, x: Value, axis: int, start: int, end: int, step: int = 1) -> Value:
        return self.op("Slice", x, starts=[start], ends=[end], axes=[axis], steps=[step])

    def split(self, x: Value, axis: int, parts: int) -> list[Value]:
        need(x.shape[axis] % parts == 0)
        return self.node("Split", parts, x, axis=axis, split=[x.shape[axis] // parts] * parts)

    def with_rank(self, x: Value, *ranks: int) -> Value:
        """As it is if its rank is one of these, and otherwise reshaped to the first."""
        if x.rank in ranks:
            return x
        shape = list(x.shape)
        while len(shape) > ranks[0]:
            place = self.random.randrange(len(shape) > 2, len(shape) - 1)
            shape[place : place + 2] = [shape[place] * shape[place + 1]]
        while len(shape) < ranks[0]:
            part = self.pick(*divisors(shape[-1]))
            shape[-1:] = [part, shape[-1] // part] if len(shape) > 1 else [1, shape[-1]]
        return self.reshape(x, *shape)

    def _numbers(self, shape: Shape) -> np.random.RandomState:
        need(math.prod(shape) <= _MAX_ELEMENTS)
        return np.random.RandomState(self.random.getrandbits(32))

    def _value(self, operand: Any) -> Value | None:
        if operand is None or isinstance(operand, Value):
            return operand
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        tensor = numpy_helper.from_array(array, f"/block/Constant_{len(self._constants)}_output_0")
        self._constants[tensor.name] = tensor
        return Value(tensor.name, array.shape, tensor.data_type)
