"""Builds, exports and traces PyTorch modules with the environment's own torch."""

import copy
import inspect
import warnings
from typing import Any, Dict, List, Tuple

import numpy as np
import torch

from . import results
from .snippet import Execution, first_that_works
from .torch_inputs import call_of, flatten, guess_inputs


def warm_up() -> None:
    # Only imports: one threaded operation here would hang every child.
    import torch.onnx  # noqa: F401


def build(
    programs: List[List[str]], target: str, example: str, shapes: List[List[int]], opsets: List[int]
) -> Dict[str, Any]:
    """Finds the first program, and the first inputs, with which the module runs. Then exports it."""
    _settle()

    def attempt(index: int) -> Tuple[Any, Tuple[Any, ...], Dict[str, Any]]:
        execution = Execution().run(programs[index])
        module = execution.value(target)
        if not isinstance(module, torch.nn.Module):
            raise TypeError(f"the code gives a {type(module).__name__}, not a torch.nn.Module")
        module.eval()
        posted = execution.names.get(example)
        choices = [posted if isinstance(posted, tuple) else (posted,)] if flatten(posted) else []
        given = len(choices)
        choices += guess_inputs(module, shapes)
        chosen = first_that_works(lambda place: _check(module, choices[place], place), range(len(choices)))
        found = {"program": index, "skipped": execution.skipped, "posted_input": chosen < given}
        return module, choices[chosen], found

    results.enter("snippet")
    module, arguments, found = first_that_works(attempt, range(len(programs)))
    tensors = flatten(arguments)
    for index, tensor in enumerate(tensors):
        np.save(f"input_{index}.npy", tensor.detach().numpy())
    np.savez("weights.npz", **{name: value.detach().numpy() for name, value in module.state_dict().items()})
    found.update(inputs=len(tensors), call=call_of(arguments), opset=None, export_error=None)
    found["has_weights"] = bool(list(module.parameters()))
    results.enter("export")
    try:
        found["opset"] = first_that_works(lambda opset: _export(module, arguments, opset), opsets)
    except MemoryError:
        raise
    except Exception as error:
        found["export_error"] = f"{type(error).__name__}: {error}"[:500]
    return dict(found)


def trace(inputs: int) -> int:
    """Traces `model` of model.py into model.pt, saves its outputs, and returns how many there are.

    model.py may also define `arguments(inputs)`, where forward() takes more than a row of tensors.
    """
    _settle()
    execution = Execution()
    with open("model.py", encoding="utf-8") as file:
        module = execution.run([file.read()]).value("model").eval()
    weights = np.load("weights.npz")
    module.load_state_dict({name: torch.from_numpy(weights[name]) for name in weights.files})
    tensors = [torch.from_numpy(np.load(f"input_{index}.npy")) for index in range(inputs)]
    arguments = execution.names.get("arguments", tuple)(tensors)
    outputs = flatten(module(*_copy(arguments)))
    for index, output in enumerate(outputs):
        np.save(f"output_{index}.npy", output.detach().numpy())
    torch.jit.trace(module, arguments, check_trace=False).save("model.pt")
    return len(outputs)


def _settle() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    warnings.simplefilter("ignore")


def _copy(arguments: Tuple[Any, ...]) -> Tuple[Any, ...]:
    """A module may change its input in place."""
    return copy.deepcopy(arguments)


def _check(module: Any, arguments: Tuple[Any, ...], place: int) -> int:
    outputs = flatten(module(*_copy(arguments)))
    if not outputs or not all(output.numel() for output in outputs):
        raise ValueError("forward() returns no tensor, or an empty one")
    return place


def _export(module: Any, arguments: Tuple[Any, ...], opset: int) -> int:
    # The tracing exporter is the one that every toolkit's own torch has.
    legacy = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    torch.onnx.export(module, _copy(arguments), "model.onnx", opset_version=opset, **legacy)
    return opset
