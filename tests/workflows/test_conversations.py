"""A report owns its corrections, claims and drafts, whatever is done with its bug."""

import pytest

from tests.support.casebook import file_bug
from tests.support.evidence import SIGNATURES
from tests.support.shown import documents
from triage.domain.corrections import Corrections
from triage.errors import InputError
from triage.store.database import Database
from triage.store.records.drafts import list_drafts
from triage.workflows.bugs.edit import Edit, edit_bug
from triage.workflows.bugs.merging import merge_bugs, unmerge_bug
from triage.workflows.replies.approvals import approve_draft, edit_draft, mark_pasted
from triage.workflows.replies.drafting import draft_replies
from triage.workflows.replies.reply import draft_reply

FIXED = {"2.3.0": "mismatch", "2.3.2": "pass"}
TOLD = {"version": "2.3.0", "signatures": (SIGNATURES["mismatch"],)}


@pytest.fixture
def database(database_url, monkeypatch):
    """Two customers' bugs, which only staff merge. Each has a draft."""
    monkeypatch.setattr("triage.workflows.bugs.duplicates.likeness", lambda one, other: None)
    database = Database(database_url)
    file_bug(database, "First", {"2.3.0": "mismatch", "2.3.2": "mismatch"}, **TOLD)
    file_bug(database, "Second", FIXED, fixed_in="2.3.2", **TOLD)
    draft_replies(database, [1, 2])
    yield database
    database.close()


def shown(database, bug_id):
    with database.read() as connection:
        return documents(connection, [bug_id])[bug_id]


def drafts(database, *fields):
    with database.read() as connection:
        return [tuple(getattr(each, name) for name in fields) for each in reversed(list_drafts(connection, ()))]


@pytest.mark.parametrize(("number", "report"), [(1, 2), (2, None)], ids=["by its report", "by its own number"])
def test_correcting_one_customer_leaves_the_other_alone(database, number, report):
    merge_bugs(database, 2, 1)
    others = draft_reply(database, 1, 1).text
    edit_bug(database, number, Edit("staff", Corrections(version="2.3.2"), report=report))
    assert [each["version"] for each in shown(database, 1)["reports"]] == ["2.3.0", "2.3.2"]
    assert draft_reply(database, 1, 1).text == others
    assert "On your version, 2.3.2" in draft_reply(database, 1, 2).text
    unmerge_bug(database, 2)
    assert shown(database, 2)["reports"][0]["version"] == "2.3.2"


def test_a_report_of_another_bug_is_refused_and_nothing_is_changed(database):
    with pytest.raises(InputError, match="Report 2 is not one of bug 1's: 1"):
        edit_bug(database, 1, Edit("staff", Corrections(version="2.2.0"), title="New", report=2))
    assert shown(database, 1)["title"] == "First"


@pytest.mark.parametrize("act", [None, approve_draft, mark_pasted])
def test_a_reply_stays_with_its_report_through_a_merge_and_back(database, act):
    edit_draft(database, 2, "Staff's words.", "staff")
    if act:
        act(database, 2, "staff")
    before = drafts(database, "id", "report_id", "state")
    for change, bug_id in ((lambda: merge_bugs(database, 2, 1), 1), (lambda: unmerge_bug(database, 2), 2)):
        change()
        draft_replies(database, [1, 2])
        assert drafts(database, "id", "report_id", "state") == before
        assert drafts(database, "bug_id", "text")[1] == (bug_id, "Staff's words.")


def test_staffs_words_come_back_when_a_merge_that_outdated_them_is_undone(database):
    third = file_bug(database, "No model")
    (draft,) = draft_replies(database, [third])
    edit_draft(database, draft, "Which model is it?", "staff")
    merge_bugs(database, third, 2)
    assert drafts(database, "state")[2:] == [("outdated",), ("draft",)]
    unmerge_bug(database, third)
    assert drafts(database, "state", "text")[2] == ("draft", "Which model is it?")
    assert drafts(database, "state")[3:] == [("outdated",)]


@pytest.mark.parametrize(("duplicate", "into"), [(2, 1), (1, 2)])
def test_a_struck_claim_stays_struck(database, duplicate, into):
    assert [(each["kind"], each["version"]) for each in shown(database, 2)["claims"]] == [("fixed", "2.3.2")]
    edit_bug(database, 2, Edit("staff", dropped_claims=("fixed:2.3.2",)))
    merge_bugs(database, duplicate, into)
    assert shown(database, into)["claims"] == []
    unmerge_bug(database, duplicate)
    assert shown(database, 2)["claims"] == []


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_approved_reply_needs_approval_again_once_its_facts_are_corrected(database, is_edited):
    if is_edited:
        edit_draft(database, 2, "Staff's words.", "staff")
    approve_draft(database, 2, "staff")
    edit_bug(database, 2, Edit("staff", note="A note changes no fact."))
    assert drafts(database, "state")[1] == ("to-paste",)
    edit_bug(database, 2, Edit("staff", Corrections(version="2.3.2")))
    state, decided_by, text, error = drafts(database, "state", "decided_by", "text", "error")[1]
    assert (state, decided_by, error.code) == ("draft", None, "draft.facts-changed")
    assert text.startswith("Staff's words." if is_edited else "On your version, 2.3.2")


def test_an_approved_reply_is_withdrawn_as_soon_as_its_verdict_changes(database):
    approve_draft(database, 2, "staff")
    edit_bug(database, 2, Edit("staff", not_a_bug=True))
    assert drafts(database, "state", "verdict")[1:] == [
        ("outdated", "fixed; fixed in 2.3.2"),
        ("draft", "not-a-bug; fixed in 2.3.2"),
    ]


def test_claims_follow_their_report_to_the_product_of_its_chip(database):
    edit_bug(database, 2, Edit("staff", Corrections(product="rknn-toolkit2"), claims=("promised:1.7.5",)))
    edit_bug(database, 2, Edit("staff", Corrections(chip="rk3399pro")))
    bug = shown(database, 2)
    assert [(each["toolkit"], each["check"]) for each in bug["claims"]] == [("rknn-toolkit", "unverified")] * 2
    assert bug["reports"][0]["toolkit"] == "rknn-toolkit"


def test_a_fact_that_staff_have_entered_is_no_longer_asked_for(database):
    third = file_bug(database, "No model")
    assert "The target chip" in draft_reply(database, third).text
    edit_bug(database, third, Edit("staff", Corrections(chip="rk3566")))
    assert "The target chip" not in draft_reply(database, third).text
