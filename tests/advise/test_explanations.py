import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from triage.advise.explanations import Observed, explain, explain_printed
from triage.reading.text.printed import output_pairs

RIGHT = np.random.RandomState(0).uniform(0.5, 4, (1, 3, 12, 12)).astype(np.float32)
SMALL = RIGHT[:, :, :2, :2]
AT_THE_END = ((0, 0), (0, 0), (0, 1), (0, 1))


def kinds(expected, actual, **more):
    found = explain(Observed((expected,), (actual,), **more))
    assert all(each.message.text("zh") != each.message.text("en") for each in found)
    return [each.kind for each in found]


def with_wrong_border(array):
    wrong = array * 0.75
    wrong[..., 1:-1, 1:-1] = array[..., 1:-1, 1:-1]
    return wrong


@pytest.mark.parametrize(
    ("actual", "expected_kinds"),
    [
        (RIGHT, []),
        (RIGHT[:, ::-1], ["reversed_channels"]),
        (RIGHT.transpose(0, 2, 3, 1).ravel(), ["layout"]),
        (RIGHT * 255, ["scale"]),
        (RIGHT - 2, ["offset"]),
        (RIGHT * 0.5 + 3, ["scale_and_offset"]),
        (RIGHT[:, ::-1] * 2, ["scale", "reversed_channels"]),
        (np.roll(RIGHT, 1, axis=3), ["shift"]),
        (with_wrong_border(RIGHT), ["border"]),
        (np.where(RIGHT > 3.9, np.nan, RIGHT), ["nan"]),
        (np.round(RIGHT * 5) / 5, ["quantization"]),
        (RIGHT[..., :6], []),
        (np.zeros_like(RIGHT), []),
    ],
)
def test_each_cause_is_told_from_the_others(actual, expected_kinds):
    assert kinds(RIGHT, actual) == expected_kinds


def test_values_beyond_float16_are_an_overflow():
    assert kinds(RIGHT * 1e5, np.full_like(RIGHT, np.inf)) == ["overflow"]


def test_reversed_channels_are_found_where_they_come_last():
    image = RIGHT.transpose(0, 2, 3, 1)
    assert kinds(image, image[..., ::-1]) == ["reversed_channels"]


def test_one_value_explains_nothing():
    assert kinds(np.float32([[[[2]]]]), np.float32([[[[1]]]])) == []


@given(st.integers(0, 10_000), st.sampled_from([(1, 3, 4, 4), (1, 2, 2, 2), (8,), (1, 1, 16, 16)]))
def test_unrelated_values_get_no_explanation(seed, shape):
    expected, actual = np.random.RandomState(seed).standard_normal((2, *shape))
    assert kinds(expected, actual) == []


def test_swapped_inputs_and_outputs_are_found():
    other = RIGHT[..., ::-1] ** 2
    swapped = explain(Observed((RIGHT, other), (other, RIGHT)))
    assert [(each.kind, each.detail) for each in swapped] == [("permuted_outputs", "[1, 0]")]
    model = {"inputs": (RIGHT, other), "evaluate": lambda inputs: [inputs[0] / inputs[1]]}
    assert kinds(RIGHT / other, other / RIGHT, **model) == ["permuted_inputs"]


def test_reversed_input_channels_are_found_through_the_model():
    def weighted(inputs):
        return [inputs[0][:, 0] + 3 * inputs[0][:, 2]]

    (wrong,) = weighted([RIGHT[:, ::-1]])
    assert kinds(weighted([RIGHT])[0], wrong, inputs=(RIGHT,), evaluate=weighted) == ["reversed_channels"]


def explained_in(post):
    return [
        (each.kind, each.points_to(measured=False))
        for wanted, got in output_pairs(post)
        for each in explain_printed(wanted.values, got.values, wanted.abridged or got.abridged, got.cut_off)
    ]


def test_printed_tensors_show_edge_padding_and_reversed_channels():
    wanted, got = np.pad(SMALL, AT_THE_END)[0], np.pad(SMALL[:, ::-1], AT_THE_END, "edge")[0].astype(np.float16)
    post = f"out = rknn.inference(inputs=[x])[0][0]\nPyTorch 的结果：\n{wanted}\nRKNN 的结果：\n{got!r}\n"
    assert explained_in(post) == [("edge_padding", "toolkit"), ("reversed_channels", "settings")]


@pytest.mark.parametrize("length", [400, 900, 2500])
def test_printed_tensors_may_be_cut_off(length):
    post = f"onnxruntime:\n{str(RIGHT)[:3000]}\n\nsimulator:\n{str(RIGHT / 255)[:length]}\nWhy?"
    assert explained_in(post) == [("scale", "settings")]


def test_printed_tensors_may_be_abridged():
    with np.printoptions(threshold=10):
        assert explained_in(f"expected {RIGHT}\nactual {RIGHT[:, ::-1]}") == [("reversed_channels", "settings")]
        # Rows that were never next to each other are, so a border means nothing.
        assert explained_in(f"expected {RIGHT}\nactual {with_wrong_border(RIGHT)}") == []


@given(st.text("[], .0123e-+naif…\n", max_size=80), st.text("[], .0123e-+naif…\n", max_size=80))
def test_no_printed_text_makes_it_raise(first, second):
    assert isinstance(explained_in(f"torch: [[{first}\nrknn: [[{second}"), list)


@pytest.mark.parametrize(
    "post",
    [
        "From ONNX:\nlogits [1, 2] are [0.5 1.5]\n\nFrom RKNN:\nlogits [1, 2] are [2.5 0.25]",
        "tensorflow: [0.5 1.5]\nrknn: [2.5 0.25]",
        "rknn was given [1, 2], and onnx says [0.5 1.5]\nrknn says [2.5 0.25]",
    ],
)
def test_a_printed_tensor_is_known_by_the_nearest_words_that_tell(post):
    [(wanted, got)] = output_pairs(post)
    assert (wanted.values.tolist(), got.values.tolist()) == ([0.5, 1.5], [2.5, 0.25])
