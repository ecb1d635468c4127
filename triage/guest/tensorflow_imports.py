"""Makes a snippet's imports give one generation of Keras and TensorFlow, however the poster spelled them."""

import builtins
import functools
import importlib
import re
import types
from typing import Any, Dict, List, Optional, Sequence

_KERAS = re.compile(r"(?:tensorflow(?:\.python|\.compat\.v[12])?\.keras|keras|tf_keras)(?=\.|$)")
# Where to look for a name whose module has moved or was never given.
_KERAS_PARTS = "layers models applications regularizers initializers constraints optimizers utils activations".split()


def builtins_for(keras_package: str, tensorflow_1: bool) -> Dict[str, Any]:
    """Built-ins whose `import` gives that Keras, and with `tensorflow_1` the old API as `tensorflow`."""
    keras = importlib.import_module(keras_package)
    current: Any = importlib.import_module("tensorflow")
    current.keras = keras
    tensorflow = current.compat.v1 if tensorflow_1 else current

    def redirected(
        name: str, scope: Any = None, local: Any = None, fromlist: Optional[Sequence[str]] = (), level: int = 0
    ) -> Any:
        top = {"tensorflow": tensorflow, "keras": keras, "tf_keras": keras}.get(name.partition(".")[0])
        match = _KERAS.match(name)
        if match and fromlist:
            return _with_names(keras, name[match.end() :].split(".")[1:], fromlist)
        if top and (match or name == "tensorflow"):
            return top
        return builtins.__import__(name, scope, local, fromlist or (), level)

    return {**vars(builtins), "__import__": redirected}


def _with_names(keras: Any, path: List[str], names: Sequence[str]) -> Any:
    # `keras.layers.convolutional` has gone, and what it held is in `keras.layers`.
    module = functools.reduce(lambda owner, part: getattr(owner, part, owner), path, keras)
    if "*" in names:
        return module
    places = [module, *(getattr(keras, part) for part in _KERAS_PARTS)]
    found = {name: getattr(place, name) for place in reversed(places) for name in names if hasattr(place, name)}
    if len(found) < len(names):
        raise NameError(f"{', '.join(sorted(set(names) - set(found)))} is not defined, and Keras has no such name")
    return types.SimpleNamespace(**found)
