"""Nothing happens twice, nothing is done over a colleague's work, and all of it is in the history."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.casebook import file_bug
from tests.support.forms import Form, reply_form, shown
from tests.support.status_page import serving, texts, visitor
from triage.store.records.actions import last_actions
from triage.store.records.drafts import list_drafts
from triage.workflows.bugs.edit import Edit, edit_bug
from triage.workflows.bugs.merging import merge_bugs, unmerge_bug
from triage.workflows.replies import approvals
from triage.workflows.replies.drafting import draft_replies

OPEN = {"2.3.2": "error"}


@pytest.fixture
def pair(sqlite):
    draft_replies(sqlite, [file_bug(sqlite, "A bug", OPEN)])
    with serving(sqlite, web_logins="first:secret,second:secret") as first, visitor(first.base_url) as second:
        first.auth, second.auth = ("first", "secret"), ("second", "secret")
        yield first, second


def done(database):
    with database.read() as connection:
        return [each.kind for each in reversed(last_actions(connection, 100))]


def test_a_form_that_is_sent_several_times_at_once_does_its_work_once(database, site):
    file_bug(database, "A bug", OPEN)
    for page, holding, typed in (
        ("/bugs/1", "[name=note]", {"note": "Told the NPU team"}),
        ("/add", "[name=text]", {"text": "A post"}),
        ("/bugs/1", "button[name=bug]", {"bug": "1"}),
        ("/reports/1", "[name=follow_up]", {"follow_up": "Any news?"}),
        ("/reports/1", "[name=text_shown]", {"do": "pasted"}),
    ):
        form = Form(site, page, holding)
        with ThreadPoolExecutor(3) as pool:
            answers = [each.result() for each in [pool.submit(form.send, **typed) for _ in range(3)]]
        assert len({(each.status_code, each.headers["location"]) for each in answers}) == 1
    assert done(database) == ["note", "add", "rerun", "follow-up", "pasted"]


def test_the_same_form_with_other_words_is_another_change(sqlite, pair):
    form = Form(pair[0], "/bugs/1", "[name=note]")
    form.send(note="One")
    form.send(note="Two")
    assert texts(pair[0].get("/bugs/1"), "#notes .prose") == ["One", "Two"]


@pytest.mark.parametrize("page", ["/reports/1", "/bugs/1"])
def test_a_stale_page_does_not_drop_a_colleagues_reply(sqlite, pair, page):
    first, second = pair
    stale = reply_form(first, page)
    reply_form(second, page).send(do="save", text="Their words")
    for action in ("discard", "approve", "pasted", "save"):
        refused = stale.send(do=action, text="My words")
        assert refused.status_code == 409 and "second edited a reply" in shown(refused, ".conflict")[0]
        assert (shown(refused, "#reply-text"), shown(refused, ".stored[open] pre")) == (["My words"], ["Their words"])
    assert shown(stale.send(do="discard"), "#reply-text") == ["Their words"]
    assert done(sqlite) == ["save"]
    assert reply_form(first, refused).send(do="approve").status_code == 303
    with sqlite.read() as connection:
        assert [(each.text, each.decided_by) for each in list_drafts(connection)] == [("My words", "first")]


@pytest.mark.parametrize(
    ("page", "mine", "typed", "theirs", "sent"),
    [
        ("/reports/1", "[name=text_shown]", {"do": "discard"}, "[name=text_shown]", {"do": "approve"}),
        ("/reports/1", "[name=text_shown]", {"do": "pasted"}, "[name=follow_up]", {"follow_up": "Solved!"}),
        ("/reports/1", "[name=state]", {"state": "answered"}, "[name=text_shown]", {"do": "save", "text": "Mine"}),
        ("/reports/1", "[name=note]", {"owner": "first"}, "[name=note]", {"owner": "second"}),
        ("/reports/1", "[name=version]", {"version": "2.3.0"}, "[name=version]", {"version": "2.2.0"}),
        ("/bugs/1", "[name=title]", {"title": "My title"}, "[name=title]", {"title": "Theirs"}),
    ],
)
def test_any_change_over_a_colleagues_is_a_conflict(sqlite, pair, page, mine, typed, theirs, sent):
    stale = Form(pair[0], page, mine)
    Form(pair[1], page, theirs).send(**sent)
    before, refused = done(sqlite), stale.send(**typed)
    assert (refused.status_code, done(sqlite)) == (409, before) and "second" in shown(refused, ".conflict")[0]
    assert all(value in refused.text for value in typed.values())


def test_changes_to_different_things_are_no_conflict(pair):
    facts, reply = Form(pair[0], "/bugs/1", "[name=title]"), reply_form(pair[0], "/reports/1")
    Form(pair[1], "/bugs/1", "[name=title]").send(title="Theirs")
    Form(pair[1], "/reports/1", "[name=note]").send(owner="second")
    assert [reply.send(do="save", text="Mine").status_code, facts.send(chip="rk3566").status_code] == [303, 303]


def test_a_version_that_may_be_a_slip_is_asked_about(sqlite, pair):
    site = pair[0]
    for page, typed, question in (
        ("/reports/1", {"version": "232"}, "232 is not a release that triage knows. Did you mean 2.3.2?"),
        ("/reports/1", {"version": "1.7.5"}, "1.7.5 is a release of rknn-toolkit, and not of rknn-toolkit2."),
        ("/reports/1", {"driver": "098"}, "98 does not look like a driver's version"),
        ("/bugs/1", {"claim_kind": "fixed", "claim_version": "9.9.9"}, "9.9.9 is not a release"),
        ("/add", {"text": "A post", "version": "9.9.9"}, "9.9.9 is not a release"),
    ):
        asked = Form(site, page, "[name=version]").send(**typed)
        assert asked.status_code == 400 and question in shown(asked, "[role=alert]")[0]
    assert done(sqlite) == []
    again = Form(site, asked, "[name=version]")
    assert again.send(sure="9.9.9  ", version="8.8.8").status_code == 400
    assert again.send(sure="9.9.9  ").status_code == 303


def test_a_bugs_history_has_all_that_was_done_wherever_it_was_done(sqlite, pair):
    site = pair[0]
    draft_replies(sqlite, [file_bug(sqlite, "Another", None)])
    merge_bugs(sqlite, 2, 1, "cli")
    approvals.discard_draft(sqlite, 2, "cli")
    Form(site, "/bugs/1", "[name=title]").send(report="2", version="2.3.0", not_a_bug="no")

    def history(bug):
        return texts(site.get(f"/bugs/{bug}/history"), "li:has(b)")

    assert [re.sub(r" \d{4}-\d\d-\d\d.*", "", each) for each in history(1)] == [
        *("first corrected Version: 2.3.0 Report 2 ·", "first judged it a bug"),
        *("cli discarded a reply Report 2 ·", "cli merged #2 → #1"),
    ]
    unmerge_bug(sqlite, 2, "cli")
    assert [[each.split()[1] for each in history(bug)] for bug in (1, 2)] == [
        ["unmerged", "judged", "merged"],
        ["unmerged", "corrected", "discarded", "merged"],
    ]
    for number in range(15):
        edit_bug(sqlite, 1, Edit("cli", note=f"Note {number}"))
    assert len(history(1)) == 18 and 'href="/bugs/1/history"' in site.get("/bugs/1").text
    assert "更正了 版本：2.3.0" in " ".join(texts(site.get("/history?lang=zh"), "li"))
