"""The library of single-operator probes, made from the conformance cases of the installed onnx package."""

import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from triage.domain.tensors import Array

# The newest that rknn-toolkit2 takes. The package writes each case in its operator's latest opset.
NEWEST_OPSET = 19
_IR_VERSION = 9
_INPUT_TYPES = ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")
_NOT_REPEATABLE = ("Bernoulli", "Dropout", "Multinomial", "RandomNormalLike", "RandomUniformLike")


@dataclass(frozen=True)
class Probe:
    name: str
    op: str
    model: bytes
    input: Array
    # By the package's own account. A probe is usable only if it still gives these in the older opset.
    outputs: tuple[Array, ...]

    def is_borne_out_by(self, outputs: tuple[Array, ...]) -> bool:
        return all(
            wanted.shape == got.shape and np.allclose(wanted, got, rtol=1e-2, atol=1e-3, equal_nan=True)
            for wanted, got in zip(self.outputs, outputs, strict=True)
        )


@cache
def probe_library() -> tuple[Probe, ...]:
    """Every input but the first becomes a constant, as weights and parameters are in real models."""
    state = np.random.get_state()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from onnx.backend.test.case.node import collect_testcases

            np.random.seed(0)
            cases = collect_testcases(None)
    finally:
        np.random.set_state(state)
    return tuple(sorted(filter(None, map(_probe_of, cases)), key=lambda probe: probe.name))


def _probe_of(case: Any) -> Probe | None:
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    inputs, outputs = ([_array(each) for each in part] for part in case.data_sets[0])
    arrays = [array for array in inputs + outputs if array is not None and array.size]
    if len(graph.node) != 1 or graph.node[0].domain or not inputs or len(arrays) < len(inputs + outputs):
        return None
    op, first = graph.node[0].op_type, arrays[0]
    if op in _NOT_REPEATABLE or first.dtype.name not in _INPUT_TYPES or "_expanded" in case.name:
        return None
    for value, array in zip(graph.input[1:], arrays[1:], strict=False):
        graph.initializer.append(numpy_helper.from_array(array, value.name))
    del graph.input[1:]
    opset = min(NEWEST_OPSET, model.opset_import[0].version)
    if not onnx.defs.has(op, opset):
        return None
    del model.opset_import[:]
    model.opset_import.add(domain="", version=opset)
    model.ir_version = _IR_VERSION
    name = case.name.removeprefix("test_")
    return Probe(name, op, model.SerializeToString(), first, tuple(arrays[len(inputs) :]))


def _array(value: Any) -> Array | None:
    value = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
    return np.asarray(value) if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf" else None
