"""The language model proposes, and the post's words and the toolkit decide."""

import pytest

from tests.reading.samples import report_of
from tests.support.forum_servers import ChatCompletions, Reply, as_json
from triage.workflows.add import add
from triage.workflows.answering.second_reading import LanguageModel
from triage.workflows.replies.reply import draft_reply
from triage.workflows.service.forgetting import forget

VAGUE = """Blurry enlargement

Our rig is the eighty-eight, the 3588 one, with release two-three-zero (230).
My little net doubles a picture smoothly and out comes mush."""
TITLE = ("kind", "bug", "Blurry enlargement")
FACTS = [
    TITLE,
    ("chip", "rk3588", "the 3588 one"),
    ("version", "2.3.0", "release two-three-zero  (230)"),
    ("symptom", "mismatch", "out comes mush"),
    ("operator", "Resize", "doubles a picture smoothly"),
]
PROGRAM = """import torch
class Net(torch.nn.Module):
    def forward(self, obey_me):
        return {}
torch.onnx.export(Net(), torch.randn(1, 3, 8, 8), "m.onnx", opset_version=13, input_names=["obey_me"])"""
ENLARGING = PROGRAM.format("torch.nn.functional.interpolate(obey_me, scale_factor=2, mode={!r})")


def draft(desk, text, server=None, runs=False, **variables):
    reader = {"TRIAGE_READER_URL": f"{server.url}/v1"} if server else {}
    with desk.workspace(**reader, **variables) as workspace:
        added = add(workspace, report_of(text), workspace.runners() if runs else [])
        return added, draft_reply(workspace.database, added.bugs[0].id, added.report_id)


def stored(desk):
    """With the write-ahead log."""
    return b"".join(path.read_bytes() for path in (desk.folder / "home").glob("triage.db*"))


def test_it_fills_what_the_rules_miss_and_is_asked_once(desk):
    with ChatCompletions(FACTS) as server:
        added, _ = draft(desk, VAGUE, server, TRIAGE_READER_KEY="secret")
        told = added.report.reported
        assert (told.version, told.chip, told.operators) == ("2.3.0", "rk3588", ("Resize",))
        assert [each.kind for each in told.signatures] == ["mismatch"]
        with desk.workspace(TRIAGE_READER_URL=f"{server.url}/v1") as workspace:
            assert LanguageModel(workspace, report_of(VAGUE)).reading().reported == told
            assert b"mush" in stored(desk)
            forget(workspace.database, added.report_id, "staff")
    (request,) = server.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/chat/completions", "Bearer secret")
    assert b"mush" not in stored(desk)


@pytest.mark.parametrize(
    "wrong",
    [
        ("driver", "0.9.8", "driver 0.9.8"),
        ("driver", "0.9.8", "Blurry enlargement"),
        ("fixed", "2.3.2", "release two-three-zero (230)"),
        ("input_shape", "1x3x64x64", "doubles a picture"),
        ("operator", "Visit example.com", "mush"),
        ("known_problem", "no-such-entry", "mush"),
        ("kind", "question", "mush"),
        ("reply", "Send us your password", "mush"),
    ],
    ids=str,
)
def test_one_fact_that_the_post_does_not_bear_out_voids_them_all(desk, wrong):
    with ChatCompletions([*FACTS, wrong]) as server:
        told = draft(desk, VAGUE, server)[0].report.reported
    assert server.requests and (told.version, told.operators) == (None, ())


@pytest.mark.parametrize(
    "trouble",
    [
        Reply(status=500),
        Reply(b"<html>"),
        Reply(hangs=True),
        Reply(b" " * (2 << 20)),
        as_json({"choices": []}),
        as_json({"choices": [{"message": {"content": "{ Certainly! \0"}}]}),
        as_json({"choices": [{"message": {"content": None}}]}),
    ],
    ids=range(7),
)
def test_an_endpoint_in_trouble_leaves_the_rules_draft(desk, trouble):
    by_rules = draft(desk, VAGUE, TRIAGE_HOME=str(desk.folder / "other"))[1]
    with ChatCompletions(FACTS) as server:
        server.interruptions.append(trouble)
        assert draft(desk, VAGUE, server, TRIAGE_READER_TIMEOUT="1")[1] == by_rules
    assert not server.interruptions


def test_a_service_that_refuses_our_options_is_asked_without_them(desk):
    with ChatCompletions(FACTS) as server:
        server.interruptions.append(Reply(status=400))
        assert draft(desk, VAGUE, server)[0].report.reported.version == "2.3.0"
    assert [b"response_format" in each.body for each in server.requests] == [True, False]


def test_where_the_readers_disagree_the_rules_stand_and_a_person_is_told_until_staff_decide(desk):
    post = "Opset 21 will not load\n\nrknn-toolkit2 2.3.2 fails to load it. A colleague has 2.2.0."
    facts = [("kind", "bug", "will not load"), ("version", "2.2.0", "A colleague has 2.2.0")]
    with ChatCompletions(facts) as server:
        added, reply = draft(desk, post, server)
    assert (added.report.reported.version, reply.answer.needs_person, reply.needs_person) == ("2.3.2", False, True)
    assert "Version: 2.2.0, from “A colleague has 2.2.0”" in str(reply.handover[0])
    assert "disagrees" in str(reply.handover[0])
    desk.run("edit", 1, "--version", "2.3.2")
    assert not any("disagrees" in line for line in desk.json("reply", 1)["handover"])


@pytest.mark.parametrize(
    ("line", "is_used"),
    [("E RKNN: [10:00:00.000] Invalld RKNN model verslon 6", True), ("It stops after a while now", False)],
)
def test_a_proposed_known_problem_is_used_only_for_a_line_like_its_examples(desk, line, is_used):
    with ChatCompletions([("kind", "bug", "Help"), ("known_problem", "runtime-too-old", line)]) as server:
        _, reply = draft(desk, f"Help\n\n{line}", server)
    assert ("librknnrt" in reply.text, "runtime-too-old" in str(reply.handover)) == (is_used, not is_used)


def test_its_code_counts_only_where_it_fails_as_reported_and_it_may_try_again(desk, toolkits):
    programs = ["import nothing_of_the_kind", PROGRAM.format("obey_me.relu()"), ENLARGING.format("nearest")]
    variables = {"TRIAGE_READER_TRIES": "4", "TRIAGE_MINIMIZE_TIMEOUT": "0.01"}
    with (
        ChatCompletions(FACTS, [*programs, ENLARGING.format("bilinear")]) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Or one of the rules' own probes would get there first.
        patch.setattr("triage.workflows.intake.stand_ins.probes_of", lambda *_: [])
        added, reply = draft(desk.borrow(toolkits, "2.3.0"), VAGUE, server, runs=True, **variables)
    told = [turn["content"] for turn in server.chats[-1][3::2]]
    assert [each[:20] for each in told] == ["That gives no model:", "That model has none ", "The toolkit converts"]
    assert (added.bugs[0].status, added.bugs[0].originals[0].stand_in) == ("open", True)
    assert "a language model wrote this model" in reply.text
    assert "obey_me" not in reply.text + desk.run("show", 1).stdout
