from itertools import combinations

import numpy as np
import onnx
import pytest

from tests.support.models import model
from triage.domain.graphs import parse_model
from triage.web.drawing import draw
from triage.web.heatmaps import mismatch_of

BRANCHES = model(
    """g (float[1, 2, 4, 4] x, float[N, 2] late) => (float[1, 2, 4, 4] y, float[1] z) <float[2] w = {0.5, 2}> {
        a = Relu(x)  b = LeakyRelu <alpha = 0.25> (a)  c = Sigmoid(a)  d = Concat <axis = 1> (b, c, c)
        k = Constant <value = int64[1] {3}> ()  e = Tile(d, k)  y = Add(e, x)  z = MatMul(late, w)
    }"""
)


def test_a_graph_is_drawn_downwards_with_every_edge_and_no_overlap():
    drawing = draw(parse_model(BRANCHES))
    lines = {box.title: box.lines for box in drawing.boxes}
    assert (lines["LeakyRelu"], lines["Tile"], lines["MatMul"]) == (
        ["alpha = 0.25"],
        ["repeats = [3]"],
        ["B = [0.5, 2]"],
    )
    assert "late  N×2" in lines and "Constant" not in lines
    assert len(drawing.edges) == 12
    for box in drawing.boxes:
        assert 0 <= box.x <= drawing.width - box.width and box.y + box.height <= drawing.height
        assert all(source.y < box.y for source in box.sources)
    for one, other in combinations(drawing.boxes, 2):
        across = one.x < other.x + other.width and other.x < one.x + one.width
        assert not (across and one.y < other.y + other.height and other.y < one.y + one.height)


def test_drawing_reads_no_file_that_a_model_points_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private").write_bytes(np.float32([7, 7]).tobytes())
    pointing = parse_model(BRANCHES)
    weights = pointing.graph.initializer[0]
    weights.ClearField("float_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="private")
    assert [box.lines for box in draw(pointing).boxes if box.title == "MatMul"] == [["B = ⟨2⟩"]]


def test_names_that_are_not_text_are_drawn():
    long_name = b"n" * 30
    garbled = model(f"g (float[1] {long_name.decode()}) => (float[1] y) {{ y = Relu({long_name.decode()}) }}")
    drawing = draw(parse_model(garbled.replace(long_name, b"\xff" * 30)))
    assert [box.title for box in drawing.boxes] == ["\ufffd" * 19 + "…  1", "Relu", "y  1"]


def test_the_worst_place_of_the_worst_output_is_drawn():
    right = [np.ones((1, 4)), np.ones((1, 3, 400, 20), np.float32)]
    wrong = [right[0], right[1].copy().reshape(3, -1)]
    wrong[1][2, 399 * 20 + 5] = 9
    found = mismatch_of(right, wrong)
    assert (found.output, found.part, found.wrong) == (1, "[0, 2, 272:400, :]", 1)
    assert [(each.rows, each.columns, each.high) for each in found.maps] == [(128, 20, 9), (128, 20, 9), (128, 20, 8)]


@pytest.mark.parametrize(
    ("expected", "actual", "labels", "wrong"),
    [
        (np.float32(2), np.float32(-3), [["2.00"], ["-3.00"], ["5.00"]], 1),
        ([1.0, 2.0], [np.nan, np.inf], [["1.00", "2.00"], ["nan", "inf"], ["nan", "inf"]], 2),
        ([True, False], [True, True], [["1.00", "0"], ["1.00", "1.00"], ["0", "1.00"]], 1),
        ([1e-4, 0.0], [3e-4, 0.0], [["1e-4", "0"], ["3e-4", "0"], ["2e-4", "0"]], 1),
        ([1, 2], [1], [["1.00", "2.00"], ["1.00"]], None),
    ],
)
def test_odd_outputs(expected, actual, labels, wrong):
    found = mismatch_of([np.asarray(expected)], [np.asarray(actual)])
    assert ([[label.text for label in each.labels] for each in found.maps], found.wrong) == (labels, wrong)


def test_empty_outputs_give_no_picture():
    assert mismatch_of([np.ones(3)], [np.ones(0)]) is mismatch_of([np.ones(3)], []) is None
