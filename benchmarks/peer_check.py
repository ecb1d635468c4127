"""Polygraphy's check: converts one model on the toolkit's own Python, and exits non-zero unless it is right."""

import os
import sys
import tempfile

import numpy as np
import onnxruntime
from rknn.api import RKNN

model = os.path.abspath(sys.argv[1])
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
random = np.random.RandomState(0)
feeds = {each.name: random.standard_normal(each.shape).astype(np.float32) for each in session.get_inputs()}
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    rknn = RKNN()
    rknn.config(target_platform="rk3588")
    if rknn.load_onnx(model) or rknn.build(do_quantization=False) or rknn.export_rknn("m.rknn") or rknn.init_runtime():
        sys.exit(1)
    outputs = rknn.inference(inputs=list(feeds.values()), data_format=["nchw"] * len(feeds))
for wanted, got in zip(session.run(None, feeds), outputs, strict=True):
    error = got.ravel() - wanted.ravel()
    if np.linalg.norm(error) > 0.01 * np.linalg.norm(wanted) or np.abs(error).max() > 0.02 * np.abs(wanted).max():
        sys.exit(1)
