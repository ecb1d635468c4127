"""A graph as the steps that make it. Steps adapt to what they are given, so any change of a recipe is valid too."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import onnx
from onnx import helper, numpy_helper

from triage.domain.graphs import fed_inputs, opset_of
from triage.domain.hunting import Recipe
from triage.domain.inputs import Shape
from triage.generate import arithmetic, blocks, layers, movement, rarities
from triage.generate.graph import Graph, Operand, Step, Unfit, Value, need, random_size

_WEIGHTS = {**arithmetic.STEPS, **movement.STEPS, **layers.STEPS, **blocks.STEPS, **rarities.STEPS}
_STEPS = {step.__name__: step for step in _WEIGHTS}
_BLOCKS = {step.__name__ for step in blocks.STEPS}
_OPSETS = (11, 12, 13, 17, 17, 17, 18, 19, 19)
_RANKS = (1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 4, 5)
# Lengths of sequences and lists of boxes, around which the hardware has limits.
_LONG_AXES = (100, 197, 256, 1000, 2100, 8400)
_MAX_INPUT = 1 << 14
_MAX_STEPS = 10


def random_recipe(chance: random.Random) -> Recipe:
    return Recipe(_shape(chance), chance.choice(_OPSETS), _steps(chance, chance.randint(4, 9)))


def recipe_around(chance: random.Random, name: str, model: onnx.ModelProto) -> Recipe:
    """A stored model among other steps. `build` is to be given it under that name."""
    shape = tuple(each.dim_value for each in fed_inputs(model)[0].type.tensor_type.shape.dim)
    steps = (*_steps(chance, chance.randint(0, 1)), (name, chance.getrandbits(32)), *_steps(chance, 1))
    return changed(chance, Recipe(shape, opset_of(model), steps), random_recipe(chance))


def changed(chance: random.Random, recipe: Recipe, other: Recipe) -> Recipe:
    """With a few changes, of which one may be a run of the other's steps."""
    for _ in range(chance.choice((1, 2, 2, 3))):
        steps, place = list(recipe.steps), chance.randrange(len(recipe.steps))
        kind = chance.choice(("insert", "insert", "replace", "redraw", "redraw", "drop", "cross", "size", "shape"))
        if kind == "size":
            shape = list(recipe.shape)
            shape[chance.randrange(len(shape))] = random_size(chance)
            recipe = replace(recipe, shape=tuple(shape))
        elif kind == "shape":
            recipe = replace(recipe, shape=_shape(chance), opset=chance.choice(_OPSETS))
        elif kind == "redraw":
            steps[place] = steps[place][0], chance.getrandbits(32)
        elif kind == "cross":
            start = chance.randrange(len(other.steps))
            steps[place + 1 :] = other.steps[start : start + 4]
        elif kind == "insert":
            steps.insert(place + chance.randint(0, 1), *_steps(chance, 1))
        else:
            steps[place : place + 1] = _steps(chance, kind == "replace" or len(steps) == 1)
        recipe = replace(recipe, steps=tuple(steps[:_MAX_STEPS]))
    return recipe


def build(recipe: Recipe, stored: Mapping[str, onnx.ModelProto]) -> tuple[Recipe, bytes] | None:
    """The model, and the recipe without the steps that did not fit. None if none did."""
    try:
        graph = Graph(recipe.shape, recipe.opset)
    except Unfit:
        return None
    steps: dict[str, Step] = {**_STEPS, **{name: partial(_copy_of, model) for name, model in stored.items()}}
    fitted = tuple((name, seed) for name, seed in recipe.steps if name in steps and graph.grow(steps[name], seed))
    return (replace(recipe, steps=fitted), graph.model()) if fitted else None


def share_of_blocks(recipe: Recipe) -> float:
    return sum(name in _BLOCKS for name, _ in recipe.steps) / len(recipe.steps)


def _steps(chance: random.Random, count: int) -> tuple[tuple[str, int], ...]:
    names = chance.choices(list(_STEPS), list(_WEIGHTS.values()), k=count)
    return tuple((name, chance.getrandbits(32)) for name in names)


def _shape(chance: random.Random) -> Shape:
    while True:
        shape = [random_size(chance) for _ in range(chance.choice(_RANKS))]
        if len(shape) > 3 and chance.random() < 0.4:
            shape[-1] = shape[-2]
        if chance.random() < 0.05:
            shape[chance.randrange(len(shape))] = chance.choice(_LONG_AXES)
        if len(shape) > 1:
            shape[0] = chance.choice((1, 1, 1, 1, 1, 2, shape[0]))
        if 1 < math.prod(shape) <= _MAX_INPUT:
            return tuple(shape)


def _copy_of(model: onnx.ModelProto, g: Graph, x: Value) -> Value:
    """Its operators and settings alone. Names and weights are made anew, as they may be a customer's."""
    first, *others = fed_inputs(model)
    values: dict[str, Operand] = {"": None, first.name: x}
    values |= {each.name: g.input([d.dim_value for d in each.type.tensor_type.shape.dim]) for each in others}
    for tensor in model.graph.initializer:
        array = numpy_helper.to_array(tensor)
        values[tensor.name] = g.weights(*array.shape) if array.dtype.kind == "f" and array.size > 4 else array
    made: Sequence[Value] = ()
    for node in model.graph.node:
        need(node.input and not node.domain and values.keys() >= set(node.input))
        settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        made = g.node(node.op_type, len(node.output), *(values[name] for name in node.input), **settings)
        values |= {name: value for name, value in zip(node.output, made, strict=True) if name}
    need(made)
    return made[0]
