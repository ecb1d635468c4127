"""Generated graphs are valid, repeatable and varied."""

import random
from collections import Counter

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

from triage.domain.hunting import Recipe
from triage.generate import arithmetic, blocks, layers, movement, rarities
from triage.generate.recipes import build, changed, random_recipe
from triage.generate.steering import Steering

STEPS = [step.__name__ for part in (arithmetic, movement, layers, blocks, rarities) for step in part.STEPS]


def runs(data):
    model = onnx.load_from_string(data)
    shapes = {each.name: [d.dim_value for d in each.type.tensor_type.shape.dim] for each in model.graph.input}
    feeds = {name: np.asarray(np.random.RandomState(0).standard_normal(shape), "f") for name, shape in shapes.items()}
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        return all(np.isfinite(each).all() for each in onnxruntime.InferenceSession(data, options).run(None, feeds))
    except Exception:
        return False


@pytest.mark.parametrize("step", STEPS)
def test_every_step_makes_graphs_that_run(step):
    built = list(filter(None, (build(Recipe((1, 8, 4, 4), 17, ((step, seed),)), {}) for seed in range(6))))
    assert len(built) >= 3
    assert all(runs(model) for _, model in built)


def test_nearly_all_recipes_and_their_changed_copies_run():
    chance = random.Random(1)
    recipes = [random_recipe(chance) for _ in range(60)]
    recipes += [changed(chance, recipe, chance.choice(recipes)) for recipe in list(recipes)]
    assert sum(bool(built and runs(built[1])) for built in (build(each, {}) for each in recipes)) >= 112


def test_a_kept_recipe_makes_the_same_graph_again():
    for seed in range(20):
        kept, model = build(random_recipe(random.Random(seed)), {})
        again, same = build(kept, {})
        assert again == kept
        assert same == model


def test_a_copy_of_a_stored_model_has_neither_its_names_nor_its_weights():
    stored = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        secret (float[1, 2] secret_in) => (float[1, 3] secret_out) <float[2, 3] secret_w = {7, 7, 7, 7, 7, 7}>
        { secret_out = MatMul(secret_in, secret_w) }""")
    _, data = build(Recipe((1, 2), 17, (("theirs", 0),)), {"theirs": stored})
    graph = onnx.load_from_string(data).graph
    assert [node.op_type for node in graph.node] == ["MatMul"]
    assert b"secret" not in data
    assert 7 not in onnx.numpy_helper.to_array(graph.initializer[0])
    assert build(Recipe((1, 2), 17, (("theirs", 0),)), {}) is None


def test_only_what_reaches_a_new_rule_or_pair_is_kept():
    steering, recipe = Steering(["rk3588"], {}), random_recipe(random.Random(0))
    fired = [("a", "b"), ("a", "b"), ("b",), ("b", "a"), ("c",), ()]
    assert [steering.offer(recipe, each) for each in fired] == [True, False, False, True, True, False]


def test_graphs_near_a_rare_rule_are_changed_most():
    steering = Steering(["rk3588"], {})
    for number in range(20):
        steering.offer(
            Recipe((1, 2), 17, (("softmax", -1),) * 5), ["common", *(f"r{n}" for n in (number // 5, 4 + number % 5))]
        )
    steering.offer(Recipe((1, 2), 17, (("softmax", -2),) * 5), ["rare"])
    chance = random.Random(0)
    parents = Counter(steering.draw(chance).steps[0][1] for _ in range(600))
    assert parents[-2] > 4 * parents[-1] / 20
