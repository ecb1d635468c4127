"""The least that running cases can cost: import once, fork per case, no sandbox, comparison or database.

TOOLKIT_PYTHON bare_toolkit.py JOBS FOLDER...
"""

import gc
import os
import sys

import numpy as np
import onnxruntime  # noqa: F401
from rknn.api import RKNN


def convert(folder: str) -> bool:
    os.chdir(folder)
    rknn = RKNN()
    rknn.config(target_platform="rk3588")
    rknn.load_onnx(model="model.onnx")
    rknn.build(do_quantization=False)
    rknn.export_rknn("model.rknn")
    rknn.init_runtime()
    return rknn.inference(inputs=[np.load("input_0.npy")], data_format=["nchw"]) is not None


def main(jobs: int, folders: list[str]) -> bool:
    RKNN()
    gc.freeze()
    statuses = []
    for started, folder in enumerate(folders):
        if started >= jobs:
            statuses.append(os.wait()[1])
        if os.fork() == 0:
            os._exit(0 if convert(folder) else 1)
    statuses += [os.wait()[1] for _ in range(len(folders) - len(statuses))]
    return not any(statuses)


if __name__ == "__main__":
    os._exit(0 if main(int(sys.argv[1]), sys.argv[2:]) else 1)
