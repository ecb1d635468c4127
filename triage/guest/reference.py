"""Checks ONNX models and runs them on onnxruntime. This task runs on triage's own Python."""

from typing import Any, Dict, List, Optional, Tuple

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import TensorProto, helper

from .convert import register_operators
from .results import Refusal

_ROUNDED = "__float16"
_FLOAT16_MAX = 65504.0


def warm_up() -> None:
    onnxruntime.set_default_logger_severity(4)
    register_operators()


def parse_text() -> None:
    with open("model.onnxtxt", encoding="utf-8") as file:
        onnx.save(onnx.parser.parse_model(file.read()), "model.onnx")


def evaluate(inputs: List[str], with_inner: bool) -> Dict[str, Any]:
    """Saves the outputs, the outputs under float16 rounding, and the model with its output shapes set."""
    model = onnx.load("model.onnx", load_external_data=False)
    feeds = {name: np.load(f"input_{index}.npy") for index, name in enumerate(inputs)}
    names = [output.name for output in model.graph.output]
    outputs = run(model, feeds, names)
    for declared, output in zip(model.graph.output, outputs):
        if not isinstance(output, np.ndarray) or output.dtype.kind not in "biuf":
            raise Refusal("unusable.output-not-numbers", name=declared.name)
        element = helper.np_dtype_to_tensor_dtype(output.dtype)
        declared.type.CopyFrom(helper.make_tensor_type_proto(element, output.shape))
    onnx.checker.check_model(model)
    onnx.save(model, "checked.onnx")
    _save("output", outputs)

    inner = _inner_values(model, feeds)
    rounded = _run_rounded(model, feeds, inner)
    _save("rounded", rounded or [])
    kept = inner if with_inner else {}
    _save("inner", list(kept.values()))
    return {"outputs": len(outputs), "rounded": rounded is not None, "inner": list(kept)}


def peaks(inputs: List[str]) -> List[Tuple[str, float]]:
    model = onnx.load("model.onnx", load_external_data=False)
    inner = _inner_values(model, {name: np.load(f"input_{index}.npy") for index, name in enumerate(inputs)})
    floats = ((name, value) for name, value in inner.items() if value.dtype.kind == "f")
    return [(name, float(np.abs(value).max(initial=0, where=np.isfinite(value)))) for name, value in floats]


def run_each(samples: int) -> int:
    """Saves the outputs for each sample, and returns how many the model has."""
    session = _session(onnx.load("model.onnx", load_external_data=False))
    for place in range(samples):
        feeds = {each.name: np.load(f"input_{place}_{index}.npy") for index, each in enumerate(session.get_inputs())}
        _save(f"output_{place}", session.run(None, feeds))
    return len(session.get_outputs())


def run(model: onnx.ModelProto, feeds: Dict[str, Any], names: List[str]) -> List[Any]:
    return list(_session(model).run(names, feeds))


def _session(model: onnx.ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # The reference should be the operators as written, with no rewrites of onnxruntime's own.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _inner_values(model: onnx.ModelProto, feeds: Dict[str, Any]) -> Dict[str, Any]:
    names = [name for node in model.graph.node for name in node.output if name]
    declared = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in declared)
    values: List[Tuple[str, Any]] = list(zip(names, run(model, feeds, names))) if names else []
    del model.graph.output[len(declared) :]
    return {name: value for name, value in values if getattr(value, "dtype", np.dtype("O")).kind in "biuf"}


def _run_rounded(model: onnx.ModelProto, feeds: Dict[str, Any], inner: Dict[str, Any]) -> Optional[List[Any]]:
    """What a faultless float16 implementation might give. None when some value overflows float16."""
    floats = {name: value for name, value in inner.items() if value.dtype == np.float32}
    computed = set(feeds)
    nodes = []
    for node in list(model.graph.node):
        nodes.append(node)
        if node.op_type in ("Shape", "Size") or not computed.intersection(node.input):
            continue
        computed.update(node.output)
        for index, name in enumerate(node.output):
            if name not in floats:
                continue
            if np.any(np.abs(floats[name][np.isfinite(floats[name])]) > _FLOAT16_MAX):
                return None
            exact, half = name + _ROUNDED + "_in", name + _ROUNDED
            node.output[index] = exact
            nodes.append(helper.make_node("Cast", [exact], [half], to=TensorProto.FLOAT16))
            nodes.append(helper.make_node("Cast", [half], [name], to=TensorProto.FLOAT))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    for tensor in model.graph.initializer:
        # Short vectors are more often scales and sizes than weights.
        if tensor.data_type == TensorProto.FLOAT and len(tensor.dims) > 1:
            tensor.CopyFrom(onnx.numpy_helper.from_array(_round(onnx.numpy_helper.to_array(tensor)), tensor.name))
    rounded_feeds = {name: _round(value) for name, value in feeds.items()}
    return run(model, rounded_feeds, [output.name for output in model.graph.output])


def _round(array: Any) -> Any:
    if array.dtype != np.float32:
        return array
    return np.asarray(np.clip(array, -_FLOAT16_MAX, _FLOAT16_MAX).astype(np.float16), np.float32)


def _save(prefix: str, arrays: List[Any]) -> None:
    for index, array in enumerate(arrays):
        np.save(f"{prefix}_{index}.npy", array, allow_pickle=False)
