import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading.samples import POSTS, expected_of, report_of, text_of
from triage.domain.report import Post, Report
from triage.reading.readers import read
from triage.sources.saved import report_from_bytes
from triage.standins.dumps import dumps_in

WITH_MODELS = [name for name in POSTS if expected_of(name).get("models")]
FENCED = [name for name in WITH_MODELS if "```py" in text_of(name) and "> ```" not in text_of(name)]
PIECES = [
    *("(", ")", "[", "{", "'", '"""', "\\\n", "\n", " ", "\t", "#", ",", "，", ".", "=", "1", "1x", "1,", "1.", "`"),
    *("class A(nn.Module):\n", "def f(x):\n", " def forward(self, x):\n", "x = F.relu(x)\n", "nn.ReLU(", "x.mean(1)"),
    *(
        "a = nn.ReLU()\n",
        "self.a = b\n",
        "return ",
        "lambda: ",
        "if x:\n",
        "for a in [1, 2]:\n",
        "@a\n",
        ">>> ",
        "+    ",
    ),
    *("torch.onnx.export(a, b)\n", "a = a\n", "class B(B): pass\n", "rknn.config(**a)\n", "rknn.build(*a)\n", "*a"),
    *(
        "2.3.0 ",
        "2.3.0正常",
        "toolkit ",
        "version ",
        "driver ",
        "not ",
        "if ",
        "如果",
        "改成",
        "结果",
        "output ",
        "conv(",
    ),
    *("Net(\n", "(0): ReLU(\n", "<\n", "g (float[1] x) => (float[1] y) {\n", "}\n", "1\n2\n", "RK3588 ", "kernel 3 "),
    *("%a = Relu[", "%a : Float(1, 2)", "(%a)\n", "Resize ", "GRU ", "W\n", "float32[", "axis=", "scales [", "pads "),
    *("direction reverse ", "hidden_size ", "9" * 19, "12:00:00 E RKNN: ", "- [ ] ", "input 1x2x3 ", "x[:, "),
    *("optimization_level=", "mean_values=[", "p.add_argument()\n", "yield ", "await ", "global x\n", "del x\n"),
]


def models_in(report):
    reading = read(report)
    candidates = filter(None, (*reading.candidates, reading.layer))
    coded = [(each.snippet, each.routes, each.is_control) for each in candidates]
    return coded + [repr(dump) for dump in (*reading.nodes, *dumps_in(reading.prose))]


def with_code(text, change):
    parts = text.split("```")
    for place in range(1, len(parts), 2):
        language, *lines = parts[place].rstrip("\n").split("\n")
        parts[place] = "\n".join([language, *change(lines), ""])
    return "```".join(parts)


@settings(max_examples=80)
@given(
    st.sampled_from(WITH_MODELS),
    st.sampled_from([("utf-8-sig", "\xa0"), ("utf-16", "\xa0"), ("utf-16-be", " "), ("gbk", " "), ("big5", " ")]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_another_encoding_gives_the_same_model(name, form, line_end):
    encoding, space = form
    saved = text_of(name).replace("\n", line_end).replace(" ", space)
    try:
        data = saved.encode(encoding)
    except UnicodeEncodeError:
        data = saved.encode()
    assert models_in(report_from_bytes("post", data)) == models_in(report_of(text_of(name))) != []


@pytest.mark.parametrize("name", WITH_MODELS)
def test_double_spacing_gives_the_same_model(name):
    text = text_of(name)
    assert models_in(report_of(text.replace("\n", "\n\n"))) == models_in(report_of(text)) != []


@settings(max_examples=120)
@given(
    st.sampled_from(FENCED),
    st.sampled_from(["{}. {}", "{:3}. {}", "{:4}  {}", "{:<4}{}", "{}: {}", "{:2} | {}", "{}\t{}", "{}\n{}", "{}、{}"]),
    st.integers(1, 120),
    st.booleans(),
    st.booleans(),
)
def test_numbered_lines_give_the_same_model(name, style, first, is_fenced, skips_empty_lines):
    def numbered(lines):
        return [style.format(n, line) if line or not skips_empty_lines else "" for n, line in enumerate(lines, first)]

    text = with_code(text_of(name), numbered)
    text = text if is_fenced else "\n".join(line for line in text.split("\n") if not line.startswith("```"))
    assert models_in(report_of(text)) == models_in(report_of(text_of(name))) != []


def assert_is_read(text):
    for candidate in read(Report("key", "source", "title", b"", (Post(text),))).candidates:
        for program in candidate.snippet.programs:
            assert isinstance(ast.parse(program.model[-1].source).body[-1], ast.Assign)


@settings(max_examples=250)
@given(st.sampled_from(list(POSTS)), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.sampled_from(PIECES))))
def test_a_damaged_post_is_read(name, edits):
    text = text_of(name)
    for place, cut, piece in edits:
        start = int(place * len(text))
        text = text[:start] + piece + text[start + cut :]
    assert_is_read(text)


@settings(max_examples=250)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=30))
def test_any_text_is_read(pieces):
    assert_is_read("".join(pieces))


@pytest.mark.parametrize("piece", PIECES)
def test_endless_repetition_is_read(piece):
    """Long enough that a reader with quadratic cost would hold up the suite."""
    assert_is_read(piece * (15_000 // len(piece)))
