"""A model that every working toolkit converts rightly. It tells a broken environment from a bug."""

from functools import cache

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from triage.domain.options import Options
from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.runs import Route


@cache
def healthy_reproducer() -> Reproducer:
    random = np.random.RandomState(0)
    image = random.standard_normal((1, 3, 4, 4)).astype(np.float32)
    weights = random.standard_normal((4, 3, 1, 1)).astype(np.float32)
    expected = np.maximum(np.einsum("nchw,oc->nohw", image, weights[:, :, 0, 0]), 0)
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["image", "weights"], ["mixed"], kernel_shape=[1, 1]),
            helper.make_node("Relu", ["mixed"], ["features"]),
        ],
        "healthy",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, image.shape)],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, expected.shape)],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, ir_version=6, opset_imports=[helper.make_opsetid("", 11)])
    files = {ONNX_FILE: model.SerializeToString()}
    return Reproducer(Route.ONNX, files, (image,), Options(), (expected,), (), ("Conv", "Relu"))
