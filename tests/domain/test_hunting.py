"""Which of a hunt's failures are faults, and which share a cause."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from triage.domain.comparison import Distance
from triage.domain.hunting import Cause, Symptom, is_clearly_wrong
from triage.domain.signature import Signature

WRONG = Signature("inference", "mismatch", message="wrong values")
CRASH = Signature("build", "SIGSEGV")
BAD_RANK = Signature("build", "InvalidArgument", "Session.run", message="[ONNXRuntimeError] : _ : Invalid rank")
SLOW = Signature("build", "timeout")


def error(rule, function="_p_swap", message="axes don't match array"):
    return Signature("build", "ValueError", function, rule, message)


def seen(signature, ops="Add", fired="", is_regression=True):
    return Symptom(signature, is_regression, tuple(ops.split()), tuple(fired.split()))


def out_of_range(function):
    return Signature("inference", "IndexError", function, message="list index out of range")


def cause(signature, ops="Add", rules="", is_regression=True):
    return Cause(seen(signature, ops, rules, is_regression), "rk3588", tuple(rules.split()))


def loop(*rules):
    signature = Signature("build", "timeout", rule=rules[0], loop=rules)
    return cause(signature, rules=rules[0])


@pytest.mark.parametrize(
    ("known", "failure", "is_explained"),
    [
        (cause(error("swap_add")), seen(error("swap_mul"), "Conv Mul"), True),
        (cause(error("swap_add")), seen(error("swap_add", message="read-only")), False),
        (cause(error("fuse_a", "Graph.remove")), seen(error("fuse_b", "Graph.remove")), False),
        # An old fault may hide a new one that fails in the same words.
        (cause(error("swap_add"), is_regression=False), seen(error("swap_add")), False),
        (cause(CRASH, "Einsum"), seen(CRASH, "Relu Einsum"), True),
        (cause(CRASH, "Einsum"), seen(CRASH, "Relu Conv"), False),
        (cause(CRASH, "Einsum", "to_conv"), seen(CRASH, "Einsum", "to_matmul"), False),
        # Wrong values all look alike, so only a run can tell.
        (cause(WRONG, "Add", "fuse_a"), seen(WRONG, "Add", "fuse_a"), False),
    ],
)
def test_what_a_cause_explains_without_a_run(known, failure, is_explained):
    assert known.explains(failure) is is_explained


@pytest.mark.parametrize(
    ("one", "other", "are_same"),
    [
        (cause(WRONG, "Conv Add", "fuse_add_into_conv"), cause(WRONG, "Gemm Sub", "fuse_sub_into_conv to_conv"), True),
        (cause(WRONG, "Pad", "fuse_pad"), cause(error("fuse_pad"), "Slice", "fuse_pad"), True),
        (cause(WRONG, "Pad Add", "fuse_pad to_4d"), cause(WRONG, "Split Add", "fuse_split to_4d"), False),
        (cause(CRASH, "Where Less"), cause(CRASH, "Where Greater"), True),
        (cause(CRASH, "Reshape Resize"), cause(CRASH, "Reshape Einsum"), False),
        (cause(CRASH, "Resize"), cause(WRONG, "Resize"), False),
        (cause(out_of_range("get_input_img"), "Sin"), cause(out_of_range("get_input_img"), "Floor"), True),
        (cause(out_of_range("Graph.node"), "Sin"), cause(out_of_range("Graph.node"), "Floor"), False),
        (cause(WRONG, "Resize"), cause(WRONG, "Resize", is_regression=False), False),
        (cause(out_of_range("get_img")), cause(replace(out_of_range("get_img"), stage="build"), "Sin"), True),
        (cause(WRONG, "Softmax"), cause(WRONG, "LogSoftmax Add"), True),
        (cause(CRASH, "Transpose"), cause(CRASH, "Unsqueeze"), True),
        (cause(CRASH, "Transpose"), cause(CRASH, "Resize"), False),
        (cause(BAD_RANK, "Tan Neg"), cause(BAD_RANK, "Ceil Relu"), True),
        (cause(BAD_RANK, "Tan Neg"), cause(BAD_RANK, "ReduceMean", "to_einsum"), False),
        (loop("bypass", "squeeze", "swap"), loop("fuse", "squeeze", "swap"), True),
        (loop("bypass", "swap"), loop("fuse", "swap"), False),
    ],
)
def test_which_causes_are_one(one, other, are_same):
    assert one.is_same_as(other) is other.is_same_as(one) is are_same


@pytest.mark.parametrize(
    "signature",
    [
        SLOW,
        loop("swap").symptom.signature,
        error(None, message="Only support 4 dims"),
        error(None, message="No lowering found for: _, node type = Or"),
    ],
)
def test_slowness_and_refusals_count_only_if_they_are_new(signature):
    assert seen(signature, is_regression=False).is_no_fault
    assert not seen(signature).is_no_fault


def test_a_dropped_output_is_no_fault():
    assert seen(Signature("inference", "mismatch", message="wrong number of outputs")).is_no_fault


def test_regressions_come_first_and_then_wrong_values():
    wanted = [seen(WRONG), seen(error("a")), seen(SLOW), *(seen(each, is_regression=False) for each in (WRONG, CRASH))]
    assert all(first.urgency < second.urgency for first, second in pairwise(wanted))


@pytest.mark.parametrize(
    ("error", "doubt", "output", "inner", "is_wrong"),
    [
        (0.5, 0.001, 1, 10, True),
        (0.02, 0.001, 1, 10, False),
        (0.5, 0.1, 1, 10, False),
        (0.5, 0.001, 1e-4, 10, False),
        (0.5, 0.001, 1, 1000, False),
        (0.5, 0.001, 1, np.nan, False),
    ],
)
def test_wrong_values_must_be_beyond_what_float16_explains(error, doubt, output, inner, is_wrong):
    arrays = [np.array([output], np.float32)], [np.array([inner], np.float32)]
    assert is_clearly_wrong([Distance(error, error)], [Distance(doubt, doubt)], *arrays) is is_wrong
