"""Small seeded ONNX graphs of everyday operators, named as PyTorch's exporter names them."""

import math
import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_SIZES = (1, 1, 2, 3, 4, 6, 8, 16)


def random_graph(seed: int) -> bytes:
    graph = _Graph(random.Random(seed))
    for _ in range(graph.random.randint(2, 6)):
        graph.grow()
    return graph.model().SerializeToString()


class _Graph:
    def __init__(self, chance: random.Random) -> None:
        self.random = chance
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.shapes = {"input": [1, *chance.choices(_SIZES, k=chance.choice((1, 2, 2, 3, 3, 3, 4)))]}

    def model(self) -> onnx.ModelProto:
        read = {name for node in self.nodes for name in node.input}
        ends = [onnx.ValueInfoProto(name=name) for name in self.shapes if name not in read]
        start = helper.make_tensor_value_info("input", TensorProto.FLOAT, self.shapes["input"])
        graph = helper.make_graph(self.nodes, "random", [start], ends, self.constants)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])

    def grow(self) -> None:
        names = list(self.shapes)
        source = names[-1] if self.random.random() < 0.75 else self.random.choice(names)
        op, operands, attributes = self.random.choice(self._steps(source))
        name = f"/block/{op}_{len(self.nodes)}"
        inputs = [source, *(each if isinstance(each, str) else self._constant(each) for each in operands)]
        self.nodes.append(helper.make_node(op, inputs, [f"{name}_output_0"], name, **attributes))
        inferred = onnx.shape_inference.infer_shapes(self.model()).graph.value_info
        shape = [
            d.dim_value for each in inferred if each.name.startswith(name) for d in each.type.tensor_type.shape.dim
        ]
        if shape and all(shape):
            self.shapes[f"{name}_output_0"] = shape
        else:
            self.nodes.pop()

    def _steps(self, source: str) -> list[tuple[str, list[str | np.ndarray], dict[str, object]]]:
        pick, shape = self.random.choice, self.shapes[source]
        rank, axis = len(shape), self.random.randrange(len(shape))
        twin = pick([name for name, each in self.shapes.items() if each == shape])
        merged = [*shape[:axis], math.prod(shape[axis : axis + 2]), *shape[axis + 2 :]]
        steps: list[tuple[str, list[str | np.ndarray], dict[str, object]]] = [
            (pick(["Relu", "Sigmoid", "Tanh", "Sin", "Abs", "Erf", "Neg"]), [], {}),
            (pick(["Add", "Mul", "Sub"]), [twin], {}),
            (pick(["Add", "Mul", "Sub", "Div"]), [_weights(pick([[], shape[-1:], shape]))], {}),
            ("Reshape", [np.array(pick([merged, [1, -1], [1, shape[axis], -1]]))], {}),
            ("Transpose", [], {"perm": self.random.sample(range(rank), rank)}),
            ("Concat", pick([[twin], [twin, source], [_weights(shape)]]), {"axis": axis}),
            ("Slice", [np.array([0]), np.array([max(1, shape[axis] // 2)]), np.array([axis])], {}),
            ("Softmax", [], {"axis": pick([-1, axis])}),
            ("MatMul", [_weights([shape[-1], pick(_SIZES)])], {}),
            (pick(["ReduceMean", "ReduceMax", "ReduceL2"]), [], {"axes": [axis], "keepdims": pick([0, 1])}),
            ("Unsqueeze", [np.array([axis])], {}),
            ("Gather", [np.array(pick([0, [0], [0, 0]]))], {"axis": axis}),
            ("Pad", [np.array([int(place % rank == axis) for place in range(2 * rank)])], {}),
            ("Expand", [np.array([2 if size == 1 and place else size for place, size in enumerate(shape)])], {}),
            ("Tile", [np.array([1 + (place == axis) for place in range(rank)])], {}),
            ("LayerNormalization", [_weights(shape[-1:]), _weights(shape[-1:])], {"axis": -1, "epsilon": 1e-5}),
        ]
        if rank in (3, 4):
            window = {"kernel_shape": [pick([1, 3])] * (rank - 2)}
            window["pads"] = [window["kernel_shape"][0] // 2] * 2 * (rank - 2)
            steps += [("Conv", [_weights([pick(_SIZES), shape[1], *window["kernel_shape"]])], {**window})] * 2
            steps += [(pick(["MaxPool", "AveragePool"]), [], {**window}), ("GlobalAveragePool", [], {})]
        return steps

    def _constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(value, f"/block/Constant_{len(self.constants)}_output_0"))
        return self.constants[-1].name


def _weights(shape: list[int]) -> np.ndarray:
    return np.asarray(np.random.RandomState(0).uniform(0.5, 1.5, shape), np.float32)
