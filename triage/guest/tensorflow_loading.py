"""Imports TensorFlow into a warm parent. Running any of it there would start threads, which no fork survives."""

import importlib
import os


def warm_up() -> None:
    os.environ.update(
        TF_USE_LEGACY_KERAS="1",
        TF_CPP_MIN_LOG_LEVEL="2",
        TF_NUM_INTEROP_THREADS="1",
        TF_NUM_INTRAOP_THREADS="1",
        # oneDNN's results depend on the processor.
        TF_ENABLE_ONEDNN_OPTS="0",
    )
    importlib.import_module("tensorflow")
    # The first look at the kernels reads /proc/self/cmdline, and aborts in a job, which may not.
    importlib.import_module("tensorflow.python.framework.kernels").get_registered_kernels_for_op("Relu")
