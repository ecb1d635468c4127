import numpy as np
import onnx
import onnxruntime
import pytest

from tests.support.models import BILINEAR, POOL_3D, model
from triage.advise.rewrites.catalogue import kind_of, rewrites_for
from triage.advise.rules import fired_rules, follow_hints, hinted_rules
from triage.domain.options import Options
from triage.formats.onnx import onnx_entry
from triage.workflows.advice.variants import in_opset, outlined, rewritten, with_constants_folded
from triage.workflows.minimizing.judge import opened

NORMALIZED_MEAN = model(
    """g (float[1, 3, 4, 4] x) => (float[1, 3] y) <float[3] g = {1, 2, 3}, float[3] b = {0, 1, 0}> {
        m = ReduceMean <axes = [2, 3], keepdims = 0> (x)
        y = LayerNormalization(m, g, b)
    }""",
    opset=17,
)
DEEP_POOL = model(
    """g (float[2, 3, 5, 6, 7] x) => (float[2, 3, D, H, W] y) {
        y = AveragePool <kernel_shape = [3, 2, 3], strides = [2, 1, 2], pads = [1, 0, 1, 0, 1, 1]> (x)
    }"""
)
JOINED = model("g (float[1, 2] x) => (float[1, 6] y) { c = Cos(x)  y = Concat <axis = 1> (c, x, c) }")
PADDED = model(
    """g (float[1, 1, 3, 3] x) => (float[1, 1, 4, 6] y) <float[1, 1, 1, 1] w = {2}> {
        y = Conv <pads = [0, 1, 1, 2]> (x, w)
    }"""
)


def test_rules_are_read_from_hints_and_from_a_verbose_log():
    assert hinted_rules("W build: try disable_rules=['fuse_a', 'fuse_b'] in config") == ("fuse_a", "fuse_b")
    log = "D fuse_ops ...\nD swap_a_b: remove node = ['x']\nD bypass_c: add node = []\nD swap_a_b: remove node = []"
    assert fired_rules(log) == ("swap_a_b", "bypass_c")


def test_each_new_hint_is_followed_but_not_for_ever():
    assert follow_hints(["a"], lambda off: ("b" in off, "disable_rules=['b']")) == ("a", "b")
    assert follow_hints(["a"], lambda off: (False, "disable_rules=['a']")) is None
    assert follow_hints(["a"], lambda off: (False, f"disable_rules=['r{len(off)}']")) is None


def alone(shape, node, constants="", opset=19):
    return model(f"g (float{shape} x) => (float[] y) <{constants or 'float unused = {0}'}> {{ {node} }}", opset, 9)


def weights(name, *shape):
    values = np.random.RandomState(0).randint(-8, 9, shape).ravel() / 8
    return f"float{list(shape)} {name} = {{{', '.join(map(str, values))}}}"


IMAGE, CLIP = [1, 2, 5, 6], [1, 2, 4, 5, 6]
CUBIC = alone(IMAGE, 'y = Resize <mode = "cubic"> (x, , s)', "float[4] s = {1, 1, 1.7, 0.6}")
SIZED = alone(IMAGE, 'y = Resize <mode = "linear", antialias = 1, axes = [3, 2]> (x, , , s)', "int64[2] s = {4, 9}")
UNEVEN_WINDOW = "kernel_shape = [2, 3, 2], strides = [2, 2, 1], dilations = [1, 1, 2], pads = [1, 1, 0, 0, 1, 1]"
CONV_3D = alone(CLIP, f"y = Conv <{UNEVEN_WINDOW}> (x, w, b)", f"{weights('w', 3, 2, 2, 3, 2)}, {weights('b', 3)}")
SAME = 'auto_pad = "SAME_UPPER", strides = [2, 2]'
REWRITTEN = [
    (BILINEAR, "Resize", "resize-as-deconvolution"),
    (BILINEAR, "Resize", "as-matrices"),
    (CUBIC, "Resize", "as-matrices"),
    (SIZED, "Resize", "as-matrices"),
    (POOL_3D, "MaxPool", "pool-in-two-steps"),
    (alone(CLIP, f"y = MaxPool <{UNEVEN_WINDOW}, ceil_mode = 1> (x)"), "MaxPool", "maximum-of-shifts"),
    (DEEP_POOL, "AveragePool", "pool-in-two-steps"),
    (alone(CLIP, f"y = AveragePool <{UNEVEN_WINDOW}> (x)"), "AveragePool", "as-matrices"),
    (NORMALIZED_MEAN, "ReduceMean", "mean-as-pool"),
    (alone(IMAGE, "y = ReduceMean(x, a)", "int64[2] a = {-1, 1}"), "ReduceMean", "mean-as-product"),
    (NORMALIZED_MEAN, "LayerNormalization", "layer-norm-in-steps"),
    (NORMALIZED_MEAN, "LayerNormalization", "defaults-written-out"),
    (JOINED, "Concat", "concat-in-pairs"),
    (JOINED, "Concat", "concat-as-sum"),
    (alone(IMAGE, "y = Max(x)"), "Max", "in-pairs"),
    (PADDED, "Conv", "explicit-padding"),
    (CONV_3D, "Conv", "convolution-by-planes"),
    (alone(IMAGE, f"y = Conv <{SAME}> (x, w)", weights("w", 1, 2, 3, 3)), "Conv", "defaults-written-out"),
    (
        alone(IMAGE, f"y = ConvTranspose <{SAME}> (x, w)", weights("w", 2, 1, 3, 3)),
        "ConvTranspose",
        "defaults-written-out",
    ),
    (alone(IMAGE, "a, y = Split <axis = 2, num_outputs = 2> (x)"), "Split", "split-as-slices"),
    (alone(IMAGE, "y = Pad(x, p, , a)", "int64[2] p = {1, 2}, int64[1] a = {-2}"), "Pad", "pads-for-every-axis"),
    (alone(IMAGE, 'y = Pad <mode = "reflect"> (x, p)', "int64[8] p = {0, 0, 1, 2, 0, 0, 2, 1}"), "Pad", "as-gather"),
    (
        alone([3, 1, 2], "y = GRU <hidden_size = 2> (x, w, r)", f"{weights('w', 1, 6, 2)}, {weights('r', 1, 6, 2)}"),
        "GRU",
        "states-written-out",
    ),
    (alone(IMAGE, "y = Sub(c, x)", weights("c", 6)), "Sub", "difference-as-sum"),
    (alone(IMAGE, "e = Exp(x)  y = Div(x, e)"), "Div", "quotient-as-product"),
    (alone(IMAGE, "y = Mul(x, x)"), "Mul", "product-as-square"),
]


def start_of(workspace, data):
    return opened(workspace.reference, onnx_entry(workspace.reference, data, Options()).reproducer)


def rewrite_named(op, name):
    return next(each for each in rewrites_for([op]) if each.summary.code == f"workaround.{name}")


def outputs_of(data, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(data, options)
    return session.run(None, {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)})


@pytest.mark.parametrize(("data", "op", "name"), REWRITTEN, ids=lambda value: value if isinstance(value, str) else "")
def test_each_rewrite_gives_the_same_values(shared_workspace, data, op, name):
    start, rewrite = outlined(start_of(shared_workspace, data)), rewrite_named(op, name)
    variant = rewritten(shared_workspace.reference, start, rewrite)
    assert variant.structure != start.reproducer.structure
    assert variant.expected is start.reproducer.expected
    (before,), (after,) = (outputs_of(each, variant.inputs) for each in (data, variant.files["model.onnx"]))
    np.testing.assert_allclose(after, before, rtol=1e-4, atol=1e-4, strict=True)
    assert rewrite.summary.text("en") != "" != rewrite.summary.text("zh")


def test_a_rewrite_that_changes_the_values_is_dropped(shared_workspace):
    # Places gathered from the input cannot give the zeros around it.
    start = start_of(shared_workspace, alone(IMAGE, "y = Pad(x, p)", "int64[8] p = {0, 0, 1, 2, 0, 0, 2, 1}"))
    assert rewritten(shared_workspace.reference, start, rewrite_named("Pad", "as-gather")) is None


def test_only_nodes_of_the_faulty_kind_are_rewritten(shared_workspace):
    graph = "a = Concat <axis = 1> (x, x, x)  n = Neg(a)  c = Cos(a)  y = Concat <axis = 1> (a, n, c)"
    start = start_of(shared_workspace, alone(IMAGE, graph))
    kind = kind_of(start.case.nodes[0], start.case, start.case.feeds)
    variant = rewritten(shared_workspace.reference, start, rewrite_named("Concat", "concat-in-pairs"), [kind])
    assert variant.ops == ("Concat", "Concat", "Neg", "Cos", "Concat")


def test_what_does_not_depend_on_the_input_becomes_a_constant(shared_workspace):
    start = start_of(shared_workspace, alone(IMAGE, "n = Size(x)  f = Cast <to = 1> (n)  y = Div(x, f)"))
    assert with_constants_folded(shared_workspace.reference, start).ops == ("Div",)


@pytest.mark.parametrize("opset", [12, 19])
def test_a_model_is_restated_in_another_opset(shared_workspace, opset):
    original = onnx_entry(shared_workspace.reference, POOL_3D, Options()).reproducer
    restated = onnx.ModelProto.FromString(in_opset(shared_workspace, original, opset).files["model.onnx"])
    assert restated.opset_import[0].version == opset
