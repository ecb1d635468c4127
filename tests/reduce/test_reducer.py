"""The reducer against made-up faults, with onnxruntime as the judge of what is valid."""

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.random_graphs import random_graph
from tests.support.models import model
from triage.domain.graphs import fed_inputs, parse_model
from triage.domain.options import Options
from triage.domain.reproducer import ONNX_FILE, Reproducer
from triage.domain.runs import Route
from triage.reduce.case import Case
from triage.reduce.neighbours import neighbours_of
from triage.reduce.problem import Problem, Valid
from triage.reduce.reducer import reduce


def valid(case):
    proto = onnx.ModelProto.FromString(case.model)
    names = [name for node in case.nodes for name in node.output]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in case.outputs)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    feeds = case.feeds
    try:
        values = onnxruntime.InferenceSession(proto.SerializeToString(), options).run(names, feeds)
    except Exception:
        return None
    ops = tuple(node.op_type for node in case.nodes)
    reproducer = Reproducer(Route.ONNX, {ONNX_FILE: case.model}, tuple(case.inputs.values()), case.options, (), (), ops)
    return Valid(case, reproducer, dict(zip(names, values, strict=True)))


def problem_of(data, fails, jobs=1, seconds=3600, options=None, named=()):
    shapes = [[each.dim_value for each in value.type.tensor_type.shape.dim] for value in fed_inputs(parse_model(data))]
    inputs = tuple(np.asarray(np.random.RandomState(0).standard_normal(shape), np.float32) for shape in shapes)
    start = valid(Case.of(Reproducer(Route.ONNX, {ONNX_FILE: data}, inputs, options or Options(), (), (), ())))

    def check(case):
        found = valid(case)
        return found if found and fails(found) else None

    return Problem(start, check, jobs, seconds, named)


def reduced(data, fails, **options):
    problem = problem_of(data, fails, **options)
    assert reduce(problem)
    return problem.best.reproducer


def has(*ops):
    return lambda found: set(ops) <= set(found.reproducer.ops)


def chain(ops):
    steps = " ".join(f"v{place + 1} = {op}(v{place})" for place, op in enumerate(ops))
    return model(f"g (float[2, 8, 16, 16] v0) => (float[2, 8, 16, 16] v{len(ops)}) {{ {steps} }}")


LONG_CHAIN = chain(["Relu"] * 5 + ["Sin"] + ["Tanh", "Relu"] * 14 + ["Cos"] + ["Relu"] * 5)


def convolutions(first, second, group=1):
    proto = parse_model(
        model(
            f"""g (float[2, {first}, 12, 12] x) => (float[2, N] y) <int64[2] flat = {{2, {second * 144}}}> {{
                a = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1], group = {group}> (x, w, b)
                y = Reshape(a, flat)
            }}"""
        )
    )
    for name, shape in (("w", (second, first // group, 3, 3)), ("b", (second,))):
        weights = np.random.RandomState(1).standard_normal(shape).astype(np.float32)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return proto.SerializeToString()


@pytest.mark.parametrize("jobs", [1, 4])
def test_two_distant_nodes_of_a_long_chain_are_all_that_is_left(jobs):
    assert len(parse_model(LONG_CHAIN).graph.node) == 40
    small = reduced(LONG_CHAIN, has("Sin", "Cos"), jobs=jobs)
    assert (small.ops, small.input_shapes) == (("Sin", "Cos"), [[1, 1, 1, 1]])


def test_a_node_that_the_log_names_is_tried_first():
    problem = problem_of(LONG_CHAIN, lambda found: "v20" in found.values, named={"v20"})
    reduce(problem)
    assert [len(each.case.nodes) for each in problem.trail[:2]] == [40, 1]


def test_a_cut_carries_the_real_tensor():
    def sees_only_positives(found):
        return any(node.op_type == "Cos" and node.output[0] in found.values for node in found.case.nodes) and all(
            (array >= 0).all() or "Relu" in found.reproducer.ops for array in found.reproducer.inputs
        )

    problem = problem_of(chain(["Neg", "Relu", "Cos"]), sees_only_positives)
    (fed,) = problem.best.reproducer.inputs
    assert reduce(problem) and problem.best.reproducer.ops == ("Cos",)
    cut = next(each.reproducer for each in problem.trail if each.reproducer.ops == ("Cos",))
    assert np.array_equal(cut.inputs[0], np.maximum(-fed, 0))


@pytest.mark.parametrize("group", [1, 24])
def test_weights_and_shape_constants_shrink_with_the_input(group):
    small = reduced(convolutions(24, 48, group), has("Conv", "Reshape"))
    assert small.input_shapes == [[1, 1, 1, 1]]
    assert [tuple(each.dims) for each in parse_model(small.files[ONNX_FILE]).graph.initializer if each.name == "w"] == [
        (1, 1, 1, 1)
    ]


def test_a_size_that_the_fault_needs_is_kept():
    small = reduced(convolutions(24, 48), lambda found: has("Conv")(found) and found.reproducer.inputs[0].shape[1] > 20)
    assert small.input_shapes == [[1, 24, 1, 1]]


def test_only_the_options_that_matter_are_kept():
    options = Options(mean_values=((1.0,) * 8,), quantize=True, optimization_level=1)
    small = reduced(chain(["Relu", "Sin"]), lambda found: found.case.options.quantize, options=options)
    assert small.options == Options(quantize=True)


def test_mean_and_std_follow_the_channels():
    def needs_mean_and_two_channels(found):
        return found.case.options.mean_values and found.reproducer.inputs[0].shape[1] > 1

    problem = problem_of(convolutions(5, 6), needs_mean_and_two_channels, options=Options(((1.0, 2.0, 3.0, 4.0, 5.0),)))
    reduce(problem)
    assert problem.case.options.mean_values == ((1.0, 2.0),)
    cases = [each.case for each in neighbours_of(problem.case)]
    assert {case.inputs["x"].shape[1] for case in cases} == {2, 3, 8}
    for case in cases:
        assert len(case.options.mean_values[0]) == len(case.options.std_values[0]) == case.inputs["x"].shape[1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("op", "graph"),
    [
        ("Max", "g (float[2, 4] x) => (float[2, 4] y) <float[1] low = {-inf}> { a = Relu(x)  y = Max(a, low) }"),
        ("Concat", "g (float[2, 0] x, float[2, 3] z) => (float[2, 3] y) { y = Concat <axis = 1> (x, z) }"),
    ],
)
def test_infinite_and_empty_tensors(op, graph):
    problem = problem_of(model(graph), has(op))
    reduce(problem)
    assert problem.best.reproducer.ops == (op,)
    assert any(valid(each.case) for each in neighbours_of(problem.case))


def test_a_resizes_region_is_not_taken_for_its_scales():
    resize = model(
        "g (float[1, 1, 4, 4] x) => (float[1, 1, 8, 8] y)"
        " <float[8] roi = {0, 0, 0, 0, 1, 1, 1, 1}, float[4] scales = {1, 1, 2, 2}> { y = Resize(x, roi, scales) }"
    )
    scales = [each for each in neighbours_of(problem_of(resize, has()).case) if each.parameter == "Resize scales"]
    assert [(each.own_value, each.value) for each in scales] == [("2", "3"), ("2", "4"), ("2", "8")]


def test_out_of_time_it_keeps_its_start():
    problem = problem_of(LONG_CHAIN, has("Sin"), seconds=-1)
    assert not reduce(problem)
    assert (len(problem.case.nodes), problem.checks) == (40, 0)


def test_a_later_demand_takes_it_back_to_a_case_that_meets_it():
    problem = problem_of(LONG_CHAIN, has("Sin"))
    reduce(problem)
    assert problem.demand(lambda reproducer: reproducer.inputs[0].shape[1] > 1)
    reduce(problem)
    assert (problem.best.reproducer.ops, problem.best.reproducer.input_shapes) == (("Sin",), [[1, 2, 1, 1]])


def test_neighbours_are_one_step_away_and_valid():
    pool = model("g (float[1, 1, 4, 4] x) => (float[1, 1, 2, 2] y) { y = MaxPool <kernel_shape = [3, 3]> (x) }")
    neighbours = [each for each in neighbours_of(problem_of(pool, has()).case) if valid(each.case)]
    assert {(each.parameter, each.value) for each in neighbours} >= {
        ("MaxPool kernel_shape", "[2, 2]"),
        ("MaxPool kernel_shape", "[4, 4]"),
        ("input shape", "1×8×8×8"),
    }


@settings(max_examples=40)
@given(seed=st.integers(0, 10_000), data=st.data())
def test_on_any_graph_each_step_is_valid_smaller_and_still_fails(seed, data):
    graph = random_graph(seed)
    ops = sorted({node.op_type for node in parse_model(graph).graph.node})
    if not ops:
        return
    fails = has(*data.draw(st.lists(st.sampled_from(ops), min_size=1, max_size=2)))
    alone, parallel = problem_of(graph, fails), problem_of(graph, fails, jobs=3)
    assert reduce(alone) and reduce(parallel)
    for before, after in zip(alone.trail, alone.trail[1:], strict=False):
        assert after.case.size < before.case.size
        assert fails(after)
        checked = onnx.ModelProto.FromString(after.case.model)
        for output in checked.graph.output:
            output.type.CopyFrom(onnx.helper.make_tensor_type_proto(1, after.values[output.name].shape))
        onnx.checker.check_model(checked, full_check=True)
    assert parallel.case.key == alone.case.key
    # It has reached a fixed point.
    steps = len(alone.trail)
    assert reduce(alone) and len(alone.trail) == steps
