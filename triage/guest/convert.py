"""Takes one model through the toolkit, by the calls that the host has spelled out."""

import contextlib
import functools
import inspect
import re
from typing import Any, Dict, List, Optional, Tuple

import numpy as np

from . import results

# The operator, the layer, and the cosine similarity with all that went before and alone. Distances follow each.
_ROW = re.compile(r"^\[(\w+)\] (\S+) +(-?[\d.]+) *\| *\S+ +(-?[\d.]+) *\|", re.MULTILINE)


class StepFailed(Exception):
    """A call answered with a failure code. The cause is only in the log."""


def warm_up() -> None:
    from rknn.api import RKNN

    # Loads more of the toolkit. It is given no model here, so every job finds it untouched.
    RKNN()
    # For speed only, and most 1.x releases have no onnxruntime.
    with contextlib.suppress(Exception):
        register_operators()


def register_operators() -> None:
    """onnx and onnxruntime each do so on first use, which would be a quarter of every small job."""
    import multiprocessing.synchronize  # noqa: F401

    import onnx
    import onnxruntime

    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1])] for name in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "warm", ends[0], ends[1])
    model = onnx.helper.make_model(graph, ir_version=6, opset_imports=[onnx.helper.make_opsetid("", 11)])
    onnx.checker.check_model(model)
    options = onnxruntime.SessionOptions()
    # No thread pool: it would not survive a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def _keep_the_old_exporter() -> None:
    """`load_pytorch` falls back on `torch.onnx.export`, which in a torch past the vendor's range is another program."""
    import torch

    if "dynamo" in inspect.signature(torch.onnx.export).parameters:
        torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)


def call_in_turn(calls: List[Tuple[str, Dict[str, Any]]], verbose: bool = False) -> Any:
    """Returns the RKNN object that has the model."""
    from rknn.api import RKNN

    if any(method == "load_pytorch" for method, _ in calls):
        _keep_the_old_exporter()
    rknn = RKNN(verbose=verbose)
    for method, arguments in calls:
        results.enter("build" if method.startswith("hybrid") else method)
        if method == "hybrid_quantization_step2":
            rknn = RKNN(verbose=verbose)
        status = getattr(rknn, method)(**arguments)
        if status not in (None, 0):
            raise StepFailed("{} returned {}".format(method, status))
    return rknn


def convert(
    calls: List[Tuple[str, Dict[str, Any]]], inputs: List[str], inference: Optional[Dict[str, Any]], verbose: bool
) -> int:
    """Saves the outputs and returns how many there are. With no `inference`, it stops after the calls."""
    arrays = [np.load(name) for name in inputs]
    rknn = call_in_turn(calls, verbose)
    if inference is None:
        results.enter("save")
        return 0
    return _infer(rknn, arrays, inference, "output")


def _infer(rknn: Any, arrays: List[Any], inference: Dict[str, Any], prefix: str) -> int:
    results.enter("inference")
    outputs = rknn.inference(inputs=arrays, **inference)
    if outputs is None:
        raise StepFailed("inference returned nothing")
    results.enter("save")
    for index, output in enumerate(outputs):
        np.save("{}_{}.npy".format(prefix, index), output, allow_pickle=False)
    return len(outputs)


def measure(
    calls: List[Tuple[str, Dict[str, Any]]],
    samples: List[List[str]],
    inference: Dict[str, Any],
    analysed: Optional[List[str]],
) -> Dict[str, Any]:
    """Saves each sample's outputs. `analysed` names the files of one sample, as a calibration set holds it."""
    rknn = call_in_turn(calls)
    for place, names in enumerate(samples):
        count = _infer(rknn, [np.load(name) for name in names], inference, "output_{}".format(place))
    rows = []
    if analysed:
        rknn.accuracy_analysis(analysed, "snapshot")
        with open("snapshot/error_analysis.txt", encoding="utf-8") as table:
            rows = _ROW.findall(re.sub(r"\x1b\[[\d;]*m", "", table.read()))
    return {"outputs": count, "layers": rows}
