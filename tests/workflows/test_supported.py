"""Answers on what is supported and what is slow, from real releases."""

from dataclasses import replace

import onnx.parser
import pytest

from triage.domain.support import Fate
from triage.reading.readers import read
from triage.sources.saved import report_from_bytes
from triage.standins.ordinary import ordinary_forms
from triage.workflows.answering import support
from triage.workflows.answering.answerer import Inquiry
from triage.workflows.answering.measuring import measure, ordinary_case

POOL = """<ir_version: 8, opset_import: ["" : 17]> net (float[1,8,32,32] x) => (float[1,8,32,32] y) {
    r = Relu(x) y = AveragePool <kernel_shape=[13,13], pads=[6,6,6,6], count_include_pad=0> (r) }"""
FALLBACK = """It converts, but it is slow.
I RKNN: [09:00:00.000] Compiler: Softmax: Shape not support Target:NPU, turn to Target:CPU implement."""


def answer(workspace, post, runners=None, **attachments):
    report = replace(report_from_bytes("post.md", post.encode()), attachments=attachments)
    runners = workspace.simulators if runners is None else runners
    found = support.answer(workspace, Inquiry(report, read(report)), runners)
    return found and " ".join(str(each.message) for each in found.sentences)


def test_an_operator_is_measured_once_on_the_posters_chip(shared_workspace):
    post = "Is GridSample supported on the RK3568?"
    said = answer(shared_workspace, post)
    assert "for rk3568, GridSample converts on rknn-toolkit2 2.3.0, 2.3.2" in said
    assert "on the CPU" in said and "Only a board" in said
    assert answer(shared_workspace, post, runners=[]) == said


def test_a_failing_release_gets_the_cure_that_its_log_hints_at(desk, toolkits):
    found = desk.borrow(toolkits, "2.3.2", "2.5.0").json("supports", "aten::scaled_dot_product_attention")
    older, newer = found["operators"][0]["releases"]
    assert (older["support"], newer["support"]) == ("npu", "fails") and newer["says"].startswith("IndexError")
    assert newer["disable_rules"] == ["fuse_exmatmul_add_mul_exsoftmax13_exmatmul_to_sdpa"]


@pytest.mark.parametrize(
    ("chip", "words"),
    [
        ("RV1126B", "2.3.2 can build for rv1126b"),
        ("RV1106", "only quantized models"),
        ("RK1820", "refused as a target platform by rknn-toolkit2 2.3.0, 2.3.2"),
    ],
)
def test_a_chip_is_tried_on_each_release(shared_workspace, chip, words):
    assert words in answer(shared_workspace, f"Does rknn-toolkit2 support {chip}?")


def test_a_slow_model_gets_its_cpu_layers(shared_workspace):
    model = onnx.parser.parse_model(POOL).SerializeToString()
    said = answer(shared_workspace, "Inference is very slow on RK3588.", **{"net.onnx": model})
    assert "on the CPU: AveragePool" in said and "count_include_pad=0" in said and "Relu" not in said


def test_a_fallback_line_is_no_failure(shared_workspace):
    said = answer(shared_workspace, FALLBACK)
    assert "not a failed build" in said and "placed on the NPU" in said and "input shape" in said
    assert "reproduc" not in said


@pytest.mark.parametrize("post", ["Does rknn-toolkit 1.7.1 support GridSample on RV1126?", "The build crashes."])
def test_other_reports_get_nothing(shared_workspace, post):
    assert answer(shared_workspace, post) is None


def test_an_operator_that_cannot_be_called_fairly_is_not_said_to_fail(shared_workspace):
    names = ["aten::zeros_like", "aten::rand_like", "aten::no_such_thing", "Shape"]
    found = measure(shared_workspace, names, None, shared_workspace.simulators[-1:])
    assert {name: (row[-1].fate, row[-1].limits) for name, row in found.items()} == {"Shape": (Fate.NPU, ())}


@pytest.mark.parametrize("name", ["aten::masked_fill", "aten::roll"])
def test_an_operator_is_called_as_people_call_it(shared_workspace, name):
    assert measure(shared_workspace, [name], None, shared_workspace.simulators[-1:])[name][-1].fate.works


def test_every_ordinary_form_runs_and_holds_its_operator(desk):
    assert {"Conv", "Resize"} <= ordinary_forms().keys()
    with desk.workspace() as workspace:
        for op in ordinary_forms():
            assert op in ordinary_case(workspace, op).reproducer.ops


def test_a_fallback_line_with_its_sizes_is_not_asked_for_them(shared_workspace):
    line = "W RKNN: [09:00:00.000] Softmax will fallback to CPU, because width(9000) is over the limit"
    said = answer(shared_workspace, f"It converts, but it is slow.\n{line}")
    assert "If that line names a limit" in said and "input shape and attributes" not in said


def test_a_layer_that_is_on_the_npu_for_us_and_not_for_the_poster_gets_a_way_to_find_out_why(shared_workspace):
    said = answer(shared_workspace, "My model is slow: its Softmax runs on the CPU.")
    assert "placed on the NPU" in said and "which may give the reason" in said


def test_an_operator_is_placed_by_its_ordinary_use_and_not_by_onnxs_tiny_cases(shared_workspace):
    assert "Pow converts on rknn-toolkit2 2.3.0, 2.3.2, and is placed on the NPU" in answer(
        shared_workspace, "Is the Pow operator supported?"
    )
