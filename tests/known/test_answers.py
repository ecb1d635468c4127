"""Known problems as staff and customers meet them: answered, added, checked and withdrawn."""

import tomllib

import pytest

from tests.support.models import HEALTHY
from tests.support.status_page import serving, texts
from tests.support.workers import work_once
from triage.domain.report import Post, Report
from triage.domain.reproducer import digest
from triage.known.problem import Facts
from triage.store.records.drafts import list_drafts
from triage.store.records.known_problems import save_check
from triage.store.service.workers import service_status
from triage.workflows.add import add
from triage.workflows.answering import known_problems
from triage.workflows.known.entries import add_entry, entry_named, remove_entry
from triage.workflows.known.from_reply import add_from_reply
from triage.workflows.replies.approvals import edit_draft, mark_pasted
from triage.workflows.replies.drafting import draft_replies
from triage.workflows.replies.reply import draft_reply

OPSET = "E load_onnx: Unsupport onnx opset 20, need <= 19!"
FALLBACK = "It is slow.\nI RKNN: Compiler: Softmax: Shape not support Target:NPU, turn to Target:CPU implement."
OLD_DRIVER = "rknn_run fail! ret=-1\nlibrknnrt version: 2.3.2 (429f97ae6b@2025-04-09T09:09:27)\ndriver version: 0.7.2"
JAMMED = "E build: ValueError: The gearbox of '{}' is jammed at tooth {}!"
ENTRY = """
kind = "usage-error"
title = { en = "A jammed gearbox", zh = "齿轮箱卡住" }
cause = { en = "The gearbox needs oil.", zh = "齿轮箱缺油。" }
remedy = { en = ["Run `oil it`."], zh = ["执行 `oil it`。"] }
examples = ["The gearbox of 'a' is jammed"]
signs = [{ line = "gearbox of .* is jammed" }]

[recipe]
holds_on = ["2.3.2"]
cause = '''raise ValueError("The gearbox of 'a' is " + "jammed")'''
cure = "convert()"
"""


@pytest.fixture
def workspace(desk):
    with desk.workspace() as workspace:
        yield workspace


def answered(workspace, text, *replies, files=None, source="post.md", author=None):
    posts = (Post(text, author), *(Post(each, "someone else") for each in replies))
    report = Report(f"content:{digest(repr((posts, files)).encode())}", source, "Help", b"", posts, files or {})
    added = add(workspace, report, [])
    return added, draft_reply(workspace.database, added.bugs[0].id, added.report_id)


def drafted(workspace, text, reply, **report):
    added, generated = answered(workspace, text, **report)
    [draft_id] = draft_replies(workspace.database, [added.bugs[0].id])
    return edit_draft(workspace.database, draft_id, reply.replace("GENERATED", generated.text), "staff")


def test_a_mistakes_error_line_is_the_whole_answer(workspace):
    added, reply = answered(workspace, "It stops, see the log.", files={"run.log": OPSET.encode()})
    assert (added.report.kind, added.bugs[0].status, added.missing) == ("usage-error", "not-a-bug", [])
    assert reply.text.startswith("This error usually means") and "`opset_version=19`" in reply.text
    assert "We checked this on rknn-toolkit2 2.2.0, 2.3.0, 2.3.2, 2.5.0" in reply.text and "https://" in reply.text


def test_neither_anothers_reply_nor_a_script_is_the_posters_error(workspace):
    added, _ = answered(workspace, "It stops.", OPSET, files={"convert.py": f"print('{OPSET}')".encode()})
    assert added.report.contributions == ()


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("AttributeError: module 'onnx' has no attribute 'mapping'", []),
        ("W load_tflite: 'import tensorflow' failed! Please use the following command to reinstall it:", []),
        (OPSET, ["known.checked"]),
    ],
)
def test_an_imitated_environment_is_never_called_checked(workspace, text, says):
    added, reply = answered(workspace, text)
    assert [each.settles for each in added.report.contributions] == [True]
    codes = [each.message.code for each in reply.answer.findings]
    assert [code for code in codes if "checked" in code] == says


def test_a_recipe_with_no_cure_claims_no_remedy(workspace):
    add_entry(workspace.database, text := ENTRY.replace('cure = "convert()"\n', ""), "gearbox.toml", "staff")
    assert "checked" not in answered(workspace, JAMMED.format("a", 1))[1].text
    with workspace.database.write() as connection:
        save_check(connection, digest(text.encode()), "2.3.0", "build", "holds")
    assert "cause on rknn-toolkit2 2.3.0, but have not tested" in answered(workspace, JAMMED.format("b", 1))[1].text


@pytest.mark.parametrize("text", [OLD_DRIVER, FALLBACK])
def test_facts_and_advice_do_not_explain_a_posted_model_away(workspace, text):
    [alone] = answered(workspace, text)[0].report.contributions
    [with_model] = answered(workspace, text, files={"model.onnx": HEALTHY})[0].report.contributions
    assert (alone.settles, with_model.settles, with_model.kind) == (True, False, None)


def test_what_the_post_gives_is_not_asked_for(workspace):
    def asks(text):
        return [each.message.code for each in answered(workspace, text)[1].answer.sentences if each.part == "asks"]

    assert asks(FALLBACK) == ["known.words", "ask.version"]
    assert asks(f"rknn-toolkit2 2.3.2, input shape [1, 16, 32]. {FALLBACK}") == []


def test_the_nearest_checked_release_decides_whether_an_answer_is_withdrawn(workspace):
    before = known_problems.stamp(workspace, [])
    with workspace.database.write() as connection:
        text = entry_named(connection, "opset-too-new").text
        save_check(connection, digest(text.encode()), "2.6.0", "build", "no-longer-occurs")
        entry = entry_named(connection, "opset-too-new")
    given = [entry.is_given_for(Facts(version=each)) for each in ("1.6.0", "2.5.0", "2.6.0", "2.7.0", None)]
    assert given == [True, True, False, False, False]
    assert entry.is_given_for(Facts("rknn-toolkit"))
    assert known_problems.stamp(workspace, []) != before
    assert answered(workspace, OPSET)[0].report.contributions == ()


def test_staff_add_replace_and_remove_entries(desk):
    def listed(name):
        return [(each["added_by"], each["on"]) for each in desk.json("known", "list") if each["id"] == name]

    wrong = desk.write("gearbox.toml", ENTRY.replace("of 'a' is jammed\"]", 'is fine"]'))
    assert "gearbox.toml: examples[0]" in desk.run("known", "add", wrong, status=2).stderr
    desk.run("known", "add", desk.write("gearbox.toml", ENTRY), "--by", "staff")
    assert listed("gearbox") == [("staff", True)]
    desk.run("known", "remove", "gearbox")
    desk.run("known", "show", "gearbox", status=2)
    desk.run("known", "remove", "numpy-2")
    assert listed("numpy-2") == [(None, False)]
    desk.run("known", "add", desk.write("numpy-2.toml", desk.run("known", "show", "numpy-2").stdout))
    assert listed("numpy-2") == [(None, True)]


def test_a_switched_off_entry_answers_nothing(workspace):
    remove_entry(workspace.database, "opset-too-new", "staff")
    assert answered(workspace, OPSET)[0].report.contributions == ()


def test_a_reply_becomes_an_entry_without_the_customers_names(workspace):
    post = f"Converting /home/poster7/acme_v2.onnx\n{JAMMED.format('acme_head', 17)}"
    reply = "Hi @poster7,\n\n`acme_head` in acme_v2.onnx needs oil, poster7.\n\n```sh\noil {it}\n```\n\nGENERATED"
    draft = drafted(workspace, post, reply, source="https://forum.example/t/5", author="poster7")
    entry = add_from_reply(workspace.database, draft.id, "staff")
    assert not any(name in entry.text for name in ("acme", "poster7", "17"))
    assert tomllib.loads(entry.text)["remedy"]["en"] == ["`oil { it }`"]
    text = answered(workspace, JAMMED.format("/neck/Conv.1", 4))[1].text
    assert text.startswith("`/neck/Conv.1` in `your_file.onnx` needs oil") and "https://forum.example/t/5" in text
    assert answered(workspace, "E build: ValueError: The gearbox of 'a' is missing!")[0].report.contributions == ()


def test_the_page_keeps_a_sent_reply_and_lists_it(workspace):
    draft = drafted(workspace, JAMMED.format("a", 1), "<b>齿轮箱</b>缺油。")
    with serving(workspace.database) as site:
        assert "Keep as a known problem" in site.get("/bugs/1").text
        mark_pasted(workspace.database, draft.id, "staff")
        assert "Keep the sent reply" in site.get("/bugs/1").text
        page = site.get(site.submit("/bugs/1/edit", do="learn", draft=draft.id).headers["location"])
        assert "<b>齿轮箱</b>缺油。" in texts(page, "details[open] pre")[0]
        assert "2.3.2 成立" in texts(site.get("/known?lang=zh"), "#opset-too-new .status")


def test_a_report_with_no_error_line_makes_no_entry(desk, workspace):
    draft = drafted(workspace, "Where is the office?", "Upstairs.")
    assert "no error line" in desk.run("known", "add", "--from-draft", draft.id, status=2).stderr


def test_a_rerun_checks_a_new_entry_once_and_withdraws_it_where_it_is_stale(desk, toolkits):
    desk.borrow(toolkits, "2.3.2")
    desk.run("known", "add", desk.write("gearbox.toml", ENTRY.replace("convert()", "convert('absent.onnx')")))
    assert desk.json("add", "-", stdin=JAMMED.format("a", 1))["kind"] == "usage-error"
    assert "gearbox is withdrawn for 2.3.2: its cure fails" in desk.run("rerun").stdout
    assert "oil" not in desk.run("reply", 1).stdout
    assert desk.json("rerun")["withdrawn"] == []
    assert [each["outcome"] for each in desk.json("known", "check", "gearbox", status=1)] == ["cure-fails"]
    with desk.workspace() as workspace, workspace.database.read() as connection:
        assert [str(each.subject) for each in service_status(connection).errors] == ["Known problem gearbox"]


def test_the_worker_checks_a_new_entry_and_answers_a_waiting_report_with_it(desk, toolkits):
    desk.borrow(toolkits, "2.3.2").run("add", "-", stdin=JAMMED.format("a", 1))
    work_once(desk)
    desk.run("known", "add", desk.write("gearbox.toml", ENTRY))
    work_once(desk)
    with desk.workspace() as workspace, workspace.database.read() as connection:
        [draft] = list_drafts(connection)
    assert draft.text.startswith("The gearbox needs oil.") and "We checked this on rknn-toolkit2 2.3.2," in draft.text


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("量化以后准确率掉了很多，混合量化也失败了", "accuracy_analysis"),
        (
            'E build: File "rknn/api/graph_optimizer.py", line 9, in rknn.api.graph_optimizer.f\nE build: KeyError: 3',
            "optimization_level",
        ),
        ("E init_runtime: Exception: RKNN init failed. error code: RKNN_ERR_FAIL", "RKNN_LOG_LEVEL"),
    ],
)
def test_first_aid_fits_the_trouble_and_leaves_the_report_open(workspace, text, advice):
    added, reply = answered(workspace, text)
    assert advice in reply.text
    assert added.bugs[0].status == "needs-info"


def test_the_log_is_asked_for_once(workspace):
    _, reply = answered(workspace, "Error when converting my model")
    assert reply.text.count(" log") == 1


@pytest.mark.parametrize(
    ("post", "kept", "left_out"),
    [
        ("The conversion crashes", "onnxsim", "Please send us"),
        ("The conversion crashes\nI have run onnxsim on it.", "optimization_level", "onnxsim"),
        ("The conversion of my tflite model crashes", "optimization_level", "onnx"),
        ("yolov8 gives wrong results\nThe official model works fine.", "Python demo", "own model fails too"),
        ("yolov8 结果异常\n官方模型也不正常。", "自带的模型也不对", "Please send us"),
    ],
)
def test_first_aid_leaves_out_what_the_poster_has_done_or_cannot_do(workspace, post, kept, left_out):
    text = answered(workspace, post)[1].text
    assert kept in text
    assert left_out.lower() not in text.lower().replace("help, please send us", "")


def test_a_layer_that_the_poster_blames_is_named_in_the_answer(workspace):
    text = answered(workspace, "Softmax gives wrong results on the board")[1].text
    assert text.startswith("You have traced the wrong values on the board to Softmax.")


def test_a_log_with_a_few_chinese_words_is_answered_in_chinese(workspace):
    assert answered(workspace, f"{OPSET}\n求助")[1].lang == "zh"
    assert answered(workspace, f"Why does my model in 模型/a.onnx fail?\n{OPSET}")[1].lang == "en"


@pytest.mark.parametrize(("besides", "is_advised"), [("", True), (" 2.2.0 also crashes at times.", False)])
def test_an_earlier_release_is_advised_only_if_the_poster_has_no_trouble_with_it(workspace, besides, is_advised):
    post = f"Conversion stops\n\nMy model fails to convert on rknn-toolkit2 2.3.2. It works on 2.2.0.{besides}"
    _, reply = answered(workspace, post)
    assert ("keep converting with 2.2.0" in reply.text) is is_advised


def test_a_table_of_times_is_read_and_not_asked_for(workspace):
    table = """OpType     CallNumber  CPUTime(us)  GPUTime(us)  NPUTime(us)  TotalTime(us)  TimeRatio(%)
D RKNN: [10:00:00.000] Softmax    2   6000   0   0     6000   60.00%
D RKNN: [10:00:00.000] Conv       9   0      0   3500  3500   35.00%
D RKNN: [10:00:00.000] Relu       9   0      0   500   500    5.00%"""
    text = answered(workspace, f"My model is too slow\n\n{table}")[1].text
    assert text.startswith("By your table, most of the time goes to Softmax (60%, mostly on the CPU), Conv (35%).")
    assert "eval_perf" not in text


def test_a_runtimes_version_and_a_range_in_an_error_are_no_regression_in_an_operator(workspace):
    post = "api 的问题\n\n模型用 toolkit2 2.3.0 转换。1.5.2 的 api 正常，换新的就报错：\nindex(9) is out of range(3)"
    text = answered(workspace, post)[1].text
    assert "1.5.2" not in text and "Range" not in text


@pytest.mark.parametrize("besides", ["The error: ![image](https://example.com/e.png)", "It is a tflite file."])
def test_no_probe_stands_in_for_an_error_that_we_have_not_seen(workspace, besides):
    added, _ = answered(workspace, f"My LSTM fails to convert\n\nrknn-toolkit 1.7.5. {besides}")
    assert added.bugs[0].reproducers == ()
    assert answered(workspace, "An LSTM fails to convert\n\nrknn-toolkit 1.7.5.")[0].bugs[0].reproducers


@pytest.mark.parametrize(("release", "is_linked"), [("rknn-toolkit 1.7.1", False), ("rknn-toolkit2 2.3.2", True)])
def test_first_aid_links_no_manual_of_the_other_product(workspace, release, is_linked):
    _, reply = answered(workspace, f"Error when converting my model\n\nI use {release}.")
    assert "fixed sizes" in reply.text and ("RKNNToolKit2" in reply.text) == is_linked


def test_a_wish_gets_no_first_aid(workspace):
    _, draft = answered(workspace, "Please add an example for a lane detector\nMy own attempt to convert one fails.")
    assert "pass your request" in draft.text and "usual" not in draft.text
