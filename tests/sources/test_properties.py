from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sources.samples import SAVED, tarred, zipped
from tests.sources.test_attachments import WEIGHTS, external_model
from triage.errors import InputError
from triage.settings import Settings
from triage.sources.forums.registry import thread_address
from triage.sources.saved import report_from_bytes

TEXTS = [path.read_text("utf-8") for path in SAVED]
PIECES = [
    *("<", ">", "> ", "[", "![", "](", "<!--", "```", "~~~", "`", "\n", " ", "\t", "\u3000", "a", "1", "-", "#", "="),
    *("http://", "https://[", "http://a/", "作者: ", "发表于 2024-13-45", "a 发表于 2024-1-1\n", "On a day wrote:\n"),
    *("[quote=a post:1]", "[attachment: ", "x<i>", "<a href='http://", "<hr>", "<li>", "<blockquote>", "</td>"),
    *(
        "附件: a (",
        "回复 ",
        "&#0;",
        "&#xd800;",
        "&#2;",
        '<div class="quote">',
        "<img ",
        "a commented on Feb 31, 2024\n",
    ),
]
CASE = {"m/net.onnx": external_model("w"), "m/w": WEIGHTS}
BINARIES = [
    zipped(CASE),
    zipped(CASE, 0),
    *(tarred(CASE, each) for each in ("", "gz", "bz2", "xz")),
    CASE["m/net.onnx"],
]


def assert_read_or_refused(data, name="post"):
    with suppress(InputError):
        report = report_from_bytes(name, data)
        assert report.posts or report.attachments
        # The database takes neither NUL nor half of a surrogate pair.
        texts = [report.title, *map(str, report.unfetched), *report.attachments, *(post.text for post in report.posts)]
        assert b"\0" not in "".join(texts).encode()


@settings(max_examples=150)
@given(
    st.sampled_from(TEXTS),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk", "big5"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([" ", "\xa0"]),
)
def test_saving_a_thread_another_way_changes_nothing(text, encoding, line_end, space):
    saved = text.replace("\n", line_end).replace(" ", space)
    try:
        data = saved.encode(encoding)
    except UnicodeEncodeError:
        data = saved.encode()
    original, again = report_from_bytes("a", text.encode()), report_from_bytes("b", data)
    assert (again.key, again.title, again.posts) == (original.key, original.title, original.posts)


@given(st.binary() | st.text().map(str.encode), st.sampled_from(["post", "a.onnx", "a.zip", "a.tgz", "a.gz", "a.pt"]))
def test_any_bytes_are_read_or_refused(data, name):
    assert_read_or_refused(data, name)


@settings(max_examples=300)
@given(st.sampled_from(TEXTS), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.sampled_from(PIECES))))
def test_a_damaged_thread_is_read_or_refused(text, edits):
    for place, cut, piece in edits:
        start = int(place * len(text))
        text = text[:start] + piece + text[start + cut :]
    assert_read_or_refused(text.encode())


@settings(max_examples=300)
@given(st.sampled_from(BINARIES), st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), max_size=4))
def test_a_damaged_archive_or_model_is_read_or_refused(data, edits):
    damaged = bytearray(data)
    for place, byte in edits:
        damaged[place % len(data)] = byte
    assert_read_or_refused(bytes(damaged))


@pytest.mark.parametrize("opening", ["a (2024-1-1):\nhi\nb (2024-1-2):\n```\n```\n", '<html><p id="postmessage_1">'])
@pytest.mark.parametrize("piece", PIECES)
def test_endless_repetition_is_read_or_refused(opening, piece):
    """Long enough that a reader with quadratic cost would hold up the suite."""
    assert_read_or_refused((opening + piece * (60_000 // len(piece))).encode())


@given(st.lists(st.sampled_from([*PIECES, "/t/", "/forum.php?tid=", ":", "@", "²", "9" * 20])))
def test_any_address_is_a_thread_or_not(pieces):
    address = thread_address("http://a" + "".join(pieces), Settings())
    assert address is None or address.key.endswith(str(address.number))
