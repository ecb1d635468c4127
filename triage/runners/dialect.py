"""A reproducer's options, spelled as the calls that rknn-toolkit2 takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.runs import Route
from triage.domain.tensors import Array, numbered
from triage.runners.tensorflow_dialect import tensorflow_load

TRACED_FILE = "model.pt"
DATASET_FILE = "dataset.txt"
_FURTHER_CALIBRATION_SAMPLES = 7
_DEFAULT_DTYPE = "w8a8"
# Names of rknn-toolkit 1.x and of early toolkit2 for what is now w8a8.
_SAME_AS_DEFAULT = ("asymmetric_quantized-u8", "asymmetric_affine-u8", "asymmetric_quantized-8")
_TOOLKIT1_ONLY = "dynamic_fixed_point"


@dataclass(frozen=True)
class Conversion:
    calls: list[tuple[str, dict[str, Any]]]
    # As inference takes them.
    inputs: tuple[Array, ...]
    inference: dict[str, Any]
    fallbacks: tuple[str, ...]


def conversion_of(reproducer: Reproducer, chip: str, quantize: bool) -> Conversion:
    options = reproducer.options
    fallbacks = []
    config: dict[str, Any] = {"target_platform": chip, "optimization_level": options.optimization_level}
    normalizations = [options.normalization(index) for index in range(len(reproducer.inputs))]
    if any(normalizations):
        # Every input needs an entry as soon as one has.
        axis = -1 if tensorflow_load(reproducer) else 1
        channels = [array.shape[axis] if array.ndim > 1 else 1 for array in reproducer.inputs]
        filled = [found or ((0,) * n, (1,) * n) for found, n in zip(normalizations, channels, strict=True)]
        config["mean_values"] = [list(mean) for mean, _ in filled]
        config["std_values"] = [list(std) for _, std in filled]
    if options.disable_rules:
        config["disable_rules"] = list(options.disable_rules)
    build: dict[str, Any] = {"do_quantization": quantize}
    if quantize:
        dtype = options.quantized_dtype or _DEFAULT_DTYPE
        if dtype.startswith(_TOOLKIT1_ONLY):
            fallbacks.append(f"rknn-toolkit2 has no {dtype}: {_DEFAULT_DTYPE} was used")
        translated = dtype in _SAME_AS_DEFAULT or dtype.startswith(_TOOLKIT1_ONLY)
        config["quantized_dtype"] = _DEFAULT_DTYPE if translated else dtype
        config["quantized_algorithm"] = options.quantized_algorithm
        config["quantized_method"] = options.quantized_method
        build["dataset"] = DATASET_FILE

    load: tuple[str, dict[str, Any]] = ("load_onnx", {"model": ONNX_FILE})
    if reproducer.route is Route.PYTORCH:
        load = ("load_pytorch", {"model": TRACED_FILE, "input_size_list": reproducer.input_shapes})
    from_tensorflow = tensorflow_load(reproducer)
    channels_last = [options.data_format == "nhwc" and array.ndim == 4 for array in reproducer.inputs]
    return Conversion(
        calls=[
            ("config", {**config, **options.extra_config}),
            from_tensorflow or load,
            ("build", build),
            ("export_rknn", {"export_path": "model.rknn"}),
            ("init_runtime", {}),
        ],
        inputs=tuple(
            array.transpose(0, 2, 3, 1) if last and not from_tensorflow else array
            for array, last in zip(reproducer.inputs, channels_last, strict=True)
        ),
        inference={"data_format": ["nhwc" if last else "nchw" for last in channels_last]},
        fallbacks=tuple(fallbacks),
    )


def calibration_files(inputs: tuple[Array, ...]) -> dict[str, bytes]:
    """The test input, and shuffles of it: they are random, yet stay within what the model accepts."""
    random = np.random.RandomState(0)
    files, lines = {}, []
    for sample in range(1 + _FURTHER_CALIBRATION_SAMPLES):
        shuffled = tuple(
            random.permutation(array.ravel()).reshape(array.shape) if sample and array.dtype.kind == "f" else array
            for array in inputs
        )
        named = numbered(f"calibration_{sample}", shuffled)
        files.update(named)
        lines.append(" ".join(named) + "\n")
    return {**files, DATASET_FILE: "".join(lines).encode()}
