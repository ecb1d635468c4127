"""Takes one model through the toolkit, by the calls that the host has spelled out."""

import contextlib
import importlib
from typing import Any, Dict, List, Optional, Tuple

import numpy as np

from . import results


class StepFailed(Exception):
    """A call answered with a failure code. The cause is only in the log."""


def warm_up() -> None:
    from rknn.api import RKNN

    # Both load more of the toolkit, which halves the time of a small job.
    RKNN()
    # Most 1.x releases do without it.
    with contextlib.suppress(ImportError):
        importlib.import_module("onnxruntime")


def convert(
    calls: List[Tuple[str, Dict[str, Any]]], inputs: List[str], inference: Optional[Dict[str, Any]], verbose: bool
) -> int:
    """Saves the outputs and returns how many there are. With no `inference`, it stops after the calls."""
    from rknn.api import RKNN

    arrays = [np.load(name) for name in inputs]
    rknn = RKNN(verbose=verbose)
    for method, arguments in calls:
        results.enter(method)
        status = getattr(rknn, method)(**arguments)
        if status not in (None, 0):
            raise StepFailed("{} returned {}".format(method, status))
    if inference is None:
        results.enter("save")
        return 0
    results.enter("inference")
    outputs = rknn.inference(inputs=arrays, **inference)
    if outputs is None:
        raise StepFailed("inference returned nothing")
    results.enter("save")
    for index, output in enumerate(outputs):
        np.save("output_{}.npy".format(index), output, allow_pickle=False)
    return len(outputs)
