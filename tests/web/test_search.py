from contextlib import closing

import pytest

from tests.support.casebook import file_bug, fusion_log
from tests.support.desk import Desk
from triage.errors import InputError
from triage.store.database import Database
from triage.workflows.bugs.edit import Edit, edit_bug
from triage.workflows.bugs.merging import merge_bugs, unmerge_bug
from triage.workflows.bugs.search import search

FUSION = fusion_log("fuse_pad_into_pool", "KeyError: '/neck/Pad_output_0'")
RANK = "E build: ValueError: Dimensions must be equal, but are 13 and 3 for '{}'"
ABORT = "terminate called after throwing an instance of 'std::out_of_range'\nAborted (core dumped)"
CHATTER = "".join(f"D RKNN: [10:00:00.{line % 1000:03}] layer {line} INT8 NPU\n" for line in range(20_000))


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def known(request, tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('search') / 'test.db'}"
    url = url if request.param == "sqlite" else request.getfixturevalue("postgres_server").new_database()
    with closing(Database(url)) as database:
        file_bug(database, "Resize (linear): wrong values", {"2.3.0": "mismatch"}, text="深度估计网络，双线性插值")
        file_bug(database, "Pad, AveragePool: KeyError at build", {"2.3.0": "error"}, ("Pad", "AveragePool"), FUSION)
        file_bug(database, "MaxPool aborts the build", {"2.3.2": "crash"}, ("MaxPool",), ABORT)
        file_bug(database, "转置卷积通道数不匹配", {}, ("ConvTranspose",), RANK.format("ConvTranspose_5"))
        file_bug(database, "Sub after the input", {}, ("Sub",), RANK.format("Sub_2"), "A Resize follows, with padding.")
        file_bug(database, "The loader lacks an operator", None, log="KeyError: 'aten::hardswish'")
        file_bug(database, "A head stops the build", {"2.5.0": "error"}, ("LayerNormalization",))
        yield database


def found(database, text):
    return [(bug.id, match) for bug, match in search(database, text, 10)]


@pytest.mark.parametrize(
    ("words", "bugs"),
    [
        ("Resize", [1, 5]),
        ("nn.Upsample gives wrong results", [1]),
        ("上采样结果不对", [1]),
        ("上採樣", [1, 5]),
        ("bilinear", [1]),
        ("深度估计", [1]),
        ("deconv channels", [4]),
        ("ＣｏｎｖＴｒａｎｓｐｏｓｅ２ｄ", [4]),
        ("layernorm", [7]),
        ("layer norm 2.5.0", [7]),
        ("池化崩溃", [3]),
        ("maxpool3d crashes", [3]),
        ("pad", [2, 5]),
        ("fuse_pad_into_pool", [2]),
        ("aten::hardswish", [6]),
        ("averagep", [2]),
    ],
)
def test_words_in_either_language_and_any_name_of_an_operator(known, words, bugs):
    assert found(known, words) == [(bug, "all-words") for bug in bugs]


@pytest.mark.parametrize(
    "text", ["Softmax gives wrong values", "KeyError: 'aten::mish'", "banana", "100%_\\", "量子\0纠缠"]
)
def test_what_is_not_known_finds_nothing(known, text):
    assert found(known, text) == []


@pytest.mark.parametrize(
    "log",
    [
        FUSION.replace("/neck/", "/model.22/").replace("line 96", "line 101"),
        FUSION.replace("\n", "\r\n").replace("E build", "\x1b[1;31mE\x1b[0m build"),
        CHATTER + FUSION,
        FUSION + CHATTER,
        "转换时报错，请帮忙看看：\n" + FUSION + "谢谢！",
    ],
    ids=["other names", "colours", "at the end", "at the start", "in a post"],
)
def test_another_models_log_of_the_same_error(known, log):
    assert found(known, log)[0] == (2, "same-error")


def test_the_same_function_under_another_rule_is_only_similar(known):
    assert found(known, FUSION.replace("fuse_pad_into_pool", "fuse_two_reshape"))[0] == (2, "similar-error")


def test_a_stock_message_is_the_same_error_only_for_its_own_operator(known):
    assert found(known, RANK.format("Sub_77"))[:2] == [(5, "same-error"), (4, "similar-error")]
    assert "same-error" not in dict(found(known, RANK.format("Softmax_1"))).values()


def test_a_crash_is_the_same_error_only_with_its_message_and_operator(known):
    assert found(known, f"My MaxPool3d model:\n{ABORT}")[0] == (3, "same-error")
    assert found(known, ABORT)[0] == (3, "similar-error")


def test_a_post_without_a_log_finds_the_bugs_of_its_operator(known):
    post = "Since last week our segmentation network, which ends in F.interpolate, gives different results on the PC "
    assert found(known, post + "than in onnxruntime, mostly along the edges of every picture.") == [(1, "some-words")]


@pytest.mark.parametrize("text", ["", " \n", "?!", "the"])
def test_nothing_to_search_for_is_said(known, text):
    with pytest.raises(InputError, match="nothing to search for"):
        search(known, text, 10)


def test_the_index_follows_edits_and_merges(database):
    one, other = (file_bug(database, title, {}) for title in ("Walrus model", "Heron model"))
    edit_bug(database, one, Edit("staff", note="Asked by the lighthouse team"))
    assert found(database, "lighthouse") == [(one, "all-words")]
    merge_bugs(database, other, one)
    assert found(database, "heron") == [(one, "all-words")]
    unmerge_bug(database, other)
    assert found(database, "heron") == [(other, "all-words")]


def test_the_command_reads_a_log_from_standard_input(tmp_path, sqlite):
    bug = file_bug(sqlite, "Pad \x1b[2J", {"2.3.0": "error"}, ("Pad",), FUSION)
    desk = Desk(tmp_path, {"TRIAGE_DATABASE_URL": str(sqlite.engine.url)})
    assert [(each["id"], each["match"]) for each in desk.json("search", "-", stdin=FUSION)] == [(bug, "same-error")]
    printed = desk.run("search", "pad").stdout
    assert "Pad" in printed and "\x1b" not in printed
