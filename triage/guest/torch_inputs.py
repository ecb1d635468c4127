"""Inputs for a PyTorch module: nested arguments, and shapes to try when the post gives none."""

import inspect
import itertools
from typing import Any, Iterator, List, Tuple

import torch

_SIDES = (32, 28, 64, 224)
_SEQUENCE = 4
_MAX_MIXED_CHOICES = 200


def flatten(value: Any) -> List[Any]:
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    return [tensor for item in value for tensor in flatten(item)] if isinstance(value, (tuple, list)) else []


def call_of(arguments: Any) -> str:
    """The arguments as Python source, with `inputs[i]` for each tensor."""
    places = itertools.count()

    def source(value: Any) -> str:
        if isinstance(value, torch.Tensor):
            return f"inputs[{next(places)}]"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {source(item)}" for key, item in value.items()) + "}"
        if isinstance(value, (tuple, list)):
            items = "".join(source(item) + ", " for item in value).rstrip()
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        return repr(value)

    return source(arguments)


def guess_inputs(module: Any, mentioned: List[List[int]]) -> List[Tuple[Any, ...]]:
    """Arguments to try: shapes that the post mentions, then those that the layers suggest."""
    parameters = inspect.signature(module.forward).parameters.values()
    count = max(1, sum(p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD for p in parameters))
    shapes = [tuple(shape) for shape in mentioned]
    shapes += [shape for layer in module.modules() for shape in _shapes_for(layer)]
    shapes += [(1, 3, 32, 32), (1, 8, 16, 16), (1, 8, 16), (1, 8), (1, 4, 8, 8, 8)]
    pool = [torch.randn(shape) for shape in dict.fromkeys(shapes)]
    tables = [layer.num_embeddings for layer in module.modules() if isinstance(layer, torch.nn.Embedding)]
    if tables:
        token_shapes = [shape for shape in mentioned if len(shape) <= 2] + [[1, _SEQUENCE]]
        pool = [torch.randint(min(tables), shape) for shape in token_shapes] + pool
    if count == 1:
        return [(tensor,) for tensor in pool]
    in_order = [tuple(pool[:count])] if len(mentioned) >= count else []
    alike = [(tensor,) * count for tensor in pool]
    mixed = list(itertools.islice(itertools.product(pool[:6], repeat=count), _MAX_MIXED_CHOICES))
    # One tensor given twice would be traced as one input.
    return [tuple(_another(tensor) for tensor in choice) for choice in in_order + alike + mixed]


def _another(tensor: Any) -> Any:
    return torch.randn_like(tensor) if tensor.is_floating_point() else tensor.clone()


def _shapes_for(layer: Any) -> Iterator[Tuple[int, ...]]:
    channels = getattr(layer, "in_channels", None) or getattr(layer, "num_features", None)
    channels = channels or getattr(layer, "num_channels", None)
    name = type(layer).__name__
    if isinstance(channels, int):
        rank = 1 if "1d" in name else 3 if "3d" in name else 2
        for side in (8, 16) if rank == 3 else _SIDES:
            yield (1, channels) + (side,) * rank
        yield (1, channels)
    for attribute in ("in_features", "input_size", "embed_dim"):
        features = getattr(layer, attribute, None)
        if isinstance(features, int):
            if attribute == "in_features":
                yield (1, features)
            yield (1, _SEQUENCE, features)
            yield (1, features)
    if isinstance(layer, torch.nn.LayerNorm):
        yield (1, _SEQUENCE, *layer.normalized_shape)
