"""Each log in samples/ has its expected reading beside it, model-labelled."""

import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from triage.domain.logs import clean_log, failures_in, last_words, plain_message, warnings_in
from triage.domain.operators import operators_spoken_of
from triage.domain.signature import Signature
from triage.standins.dumps import dumps_in
from triage.standins.rebuild import variants_of
from triage.standins.scaling import scaled_down

SAMPLES = sorted((Path(__file__).parent / "samples").glob("*.txt"))
TEXTS = [path.read_text("utf-8") for path in SAMPLES]
DAMAGES = {
    "as-printed": lambda text: text,
    "coloured": lambda text: clean_log("".join(f"\x1b[1;31m{line}\x1b[0m\r\n" for line in text.split("\n"))),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "unindented": lambda text: "\n".join(line.strip() for line in text.split("\n")),
    "quoted": lambda text: "\n".join(f"> {line}" for line in text.split("\n")),
    "numbered": lambda text: "\n".join(f"{place} {line}" for place, line in enumerate(text.split("\n"), 1)),
}
each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)


def expected_of(path):
    return tomllib.loads(path.with_suffix(".toml").read_text("utf-8"))


def dumped(text):
    def shapes(tensors):
        return [list(tensor.shape) for tensor in tensors]

    def node(each):
        return {
            "op": each.op,
            "inputs": shapes(each.inputs),
            "outputs": shapes(each.outputs),
            "attributes": each.attributes,
        }

    return [{"nodes": list(map(node, dump.nodes))} for dump in dumps_in(text)]


@each_sample
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_log_is_read_the_same_however_it_was_pasted(path, damage):
    text, expected = DAMAGES[damage](path.read_text("utf-8")), expected_of(path)
    assert [each.signature for each in failures_in(text)] == list(map(signature_of, expected.get("failures", [])))
    assert dumped(text) == expected.get("dumps", [])


@each_sample
def test_a_log_on_one_line_still_bears_out_the_same_failure(path):
    text, expected = " ".join(path.read_text("utf-8").split()), expected_of(path)
    found = [each.signature for each in failures_in(text)]
    assert len(found) == len(expected.get("failures", []))
    for signature, wanted in zip(found, map(signature_of, expected.get("failures", [])), strict=True):
        assert signature.bears_out(wanted) and (signature.kind, signature.rule) == (wanted.kind, wanted.rule)
    assert dumped(text) == expected.get("dumps", [])


@pytest.mark.parametrize("path", [path for path in SAMPLES if "warnings" in expected_of(path)], ids=lambda p: p.stem)
def test_native_lines_are_kept_as_warnings_but_for_the_one_that_every_run_prints(path):
    assert list(warnings_in(path.read_text("utf-8"))) == expected_of(path)["warnings"]


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("I rknn building ...", None),
        ("E RKNN: [1:2:3.4] Unkown op target: 0", None),
        ("E RKNN: [1:2:3.4] Not Support Dtype: 2", "Not Support Dtype: _"),
        (
            "I rknn building ...\nE RKNN: [1:2:3.4] Failed to config layer: 'Conv:c', Fatal Error\n"
            "E RKNN: [1:2:3.4] core_num 1 ori_Ih 16\nE RKNN: [1:2:3.4] Please help report this bug!",
            "Failed to config layer: _, Fatal Error",
        ),
        ("E RKNN: odd\nI rknn building done.\nterminate called after throwing an instance of 'std::x'", "std::x"),
    ],
)
def test_a_crash_is_known_by_its_last_words(log, words):
    assert last_words(log).message == words


def test_last_words_keep_their_numbers_for_people():
    assert last_words("E RKNN: [1:2:3.4] Not Support Dtype: 2").line == "Not Support Dtype: 2"


@pytest.mark.parametrize(
    ("log", "line"),
    [
        ("E build: ValueError: Got: 3  Expected: 4", "Got: 3 Expected: 4"),
        ("E build: No shape for 'a'\nE build: ValueError: No shape for 'a' in node 7", "No shape for 'a' in node 7"),
        ("ValueError: bad file /data/图片/1.jpg 这是为什么", "bad file /data/图片/1.jpg"),
        ("TypeError: `inputs` must be a list```", "`inputs` must be a list"),
        ("E RKNN: [1:2:3.4] op id: 1, If using rknn, see https://a.test\nException: RKNN_ERR_FAIL", "op id: 1"),
        ("KeyError: " + "a1" * 400, "a1" * 150),
        ("Segmentation fault", None),
    ],
)
def test_an_error_keeps_its_real_message(log, line):
    assert [each.signature.line for each in failures_in(log)] == [line]


@each_sample
def test_the_real_message_is_the_one_that_was_masked(path):
    for signature in (each.signature for each in failures_in(path.read_text("utf-8"))):
        assert signature.message in (signature.line, plain_message(signature.line or ""))


@pytest.mark.parametrize(
    ("text", "operators"),
    [
        ("nn.LayerNorm and then F.interpolate fail", ("LayerNormalization", "Resize")),
        ("反卷积转换失败", ("ConvTranspose",)),
        ("Global Average Pool is rejected", ("GlobalAveragePool",)),
        ("Where can I add a slice of the log? If not, Max will.", ()),
        ("the Where op and the Add算子", ("Where", "Add")),
        ("Is matmul supported?", ("MatMul",)),
        ("The matmul example crashes", ()),
        ("Does the matmul API take int4?", ()),
        ("unsupported matmul dtype: RKNN_INT4_MM_INT4_TO_INT16", ()),
    ],
)
def test_operators_are_told_from_everyday_words(text, operators):
    assert operators_spoken_of(text) == operators


def read_everything(text):
    for failure in failures_in(text):
        assert 0 <= failure.position <= len(text) and len(failure.signature.message or "") <= 200
    warnings_in(clean_log(text))
    operators_spoken_of(text)
    for dump in dumps_in(text):
        for form in filter(None, (scaled_down(dump), dump)):
            next(variants_of(form, 17), None)


LINES = sorted({line for text in TEXTS for line in text.split("\n")})
PIECES = [
    "'",
    '"',
    "(",
    "[",
    " ",
    "\n",
    "a.",
    "0",
    "9" * 9,
    ", ",
    " : ",
    "E ",
    "Error",
    "\x1b[",
    "…",
    "[]",
    "-1",
    "1e999",
]
pieces = st.sampled_from(PIECES) | st.sampled_from(LINES) | st.text(max_size=5)


@settings(max_examples=200)
@given(st.sampled_from(TEXTS), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), pieces), max_size=8))
def test_no_edit_of_a_log_makes_a_reader_raise(text, edits):
    for where, length, piece in edits:
        start = int(where * len(text))
        text = text[:start] + piece + text[start + length :]
    read_everything(text)


@pytest.mark.parametrize(
    "piece", [*PIECES, 'File "', "E build: ", "Rule: a Op type: Add Input: x : [1] ", "1 Add INT8 "]
)
def test_no_long_text_makes_a_reader_run_long(piece):
    # Processor time, which a busy machine does not stretch. A pattern that backtracks would take minutes.
    started = time.process_time()
    read_everything("Rule: a\nE RKNN: KeyError: " + piece * (200_000 // len(piece)))
    assert time.process_time() - started < 20


def signature_of(table):
    return Signature(**{**table, "ops": tuple(table.get("ops", ()))})
