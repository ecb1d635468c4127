"""The toolkit's calls that load TensorFlow's formats."""

from typing import Any

from triage.domain.reproducer import Reproducer
from triage.domain.runs import Route
from triage.domain.tensorflow_models import MODEL_FILES, ends_of


def tensorflow_load(reproducer: Reproducer) -> tuple[str, dict[str, Any]] | None:
    """None for a reproducer of another route."""
    if reproducer.route is Route.TFLITE:
        return "load_tflite", {"model": MODEL_FILES[Route.TFLITE]}
    if reproducer.route is Route.TENSORFLOW:
        # The toolkit wants a first output by its node's name.
        inputs, outputs = ([name.removesuffix(":0") for name in side] for side in ends_of(reproducer.files))
        named = {"inputs": inputs, "outputs": outputs, "input_size_list": reproducer.input_shapes}
        return "load_tensorflow", {"tf_pb": MODEL_FILES[Route.TENSORFLOW], **named}
    return None
