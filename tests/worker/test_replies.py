import pytest
from pydantic import SecretStr

from tests.support.forum_servers import Discourse, Discuz, GitHub, Reply, Said, as_json, redirect
from tests.support.shown import documents
from tests.worker.records import Written
from triage.errors import InputError, TriageError
from triage.settings import Settings
from triage.sources.forums.registry import thread_address
from triage.store.records.drafts import list_drafts, load_draft
from triage.store.records.reports import load_report
from triage.workflows.replies.approvals import approve_draft, discard_draft, edit_draft
from triage.workflows.replies.drafting import draft_replies
from triage.workflows.replies.posting import post_draft
from triage.workflows.service.watching import poll, watch

THREADS = {GitHub: "/acme/npu/issues/1", Discourse: "/t/1", Discuz: "/thread-1-1-1.html"}


def bug_in(workspace, site):
    site.threads[1] = "A bug", [Said("customer", "It fails.")]
    site.token, site.key = "secret", ("support", "secret")
    workspace.settings.github_api, workspace.settings.github_token = site.url, SecretStr("secret")
    workspace.settings.discourse_keys = {site.host: SecretStr("support:secret")}
    url = site.url + THREADS[type(site)]
    return Written(workspace.database, 1, key=thread_address(url, Settings(github_api=site.url)).key, source=url).ran(
        "2.3.0", "error"
    )


def drafts(workspace):
    with workspace.database.read() as connection:
        return [(each.id, each.state, each.verdict) for each in reversed(list_drafts(connection, ()))]


def loaded(workspace, draft_id):
    with workspace.database.read() as connection:
        return load_draft(connection, draft_id)


@pytest.fixture(params=[GitHub, Discourse], ids=lambda kind: kind.__name__)
def site(request):
    with request.param() as server:
        yield server


def test_a_reply_is_posted_once_and_only_when_approved(workspace, site):
    bug = bug_in(workspace, site)
    (draft,) = draft_replies(workspace.database, [bug.id])
    post_draft(workspace, draft)
    assert site.requests == []
    approve_draft(workspace.database, draft, "first")
    assert edit_draft(workspace.database, draft, "我们已复现。\r\n", "second").state == "draft"
    approve_draft(workspace.database, draft, "third")
    post_draft(workspace, draft)
    post_draft(workspace, draft)
    assert [post.text.partition("\n")[0] for post in site.threads[1][1]] == ["It fails.", "我们已复现。"]
    posted = loaded(workspace, draft)
    assert (posted.state, posted.edited_by, posted.decided_by) == ("posted", "second", "third")
    assert posted.posted_url.startswith(site.url)
    with workspace.database.read() as connection:
        assert documents(connection)[bug.id]["reports"][0]["state"] == "answered"
    with pytest.raises(InputError, match="is posted"):
        discard_draft(workspace.database, draft, "late")


@pytest.mark.parametrize("arrived", [True, False])
def test_a_post_whose_answer_is_lost_ends_up_there_once(workspace, site, arrived):
    (draft,) = draft_replies(workspace.database, [bug_in(workspace, site).id])
    approve_draft(workspace.database, draft, "staff")
    answer = site.answer
    site.answer = lambda request: (arrived and answer(request), Reply(status=502))[1]
    with pytest.raises(TriageError, match="502"):
        post_draft(workspace, draft)
    assert loaded(workspace, draft).state == "posting"
    site.answer = answer
    post_draft(workspace, draft)
    assert (len(site.threads[1][1]), loaded(workspace, draft).state) == (2, "posted")


def test_a_refusal_is_shown_and_a_reply_that_is_no_longer_true_is_not_posted(workspace, site):
    bug = bug_in(workspace, site)
    (draft,) = draft_replies(workspace.database, [bug.id])
    approve_draft(workspace.database, draft, "staff")
    site.interruptions.append(as_json({"errors": ["The thread is locked"]}, 422))
    with pytest.raises(TriageError):
        post_draft(workspace, draft)
    assert loaded(workspace, draft).state == "approved"
    assert "locked" in str(loaded(workspace, draft).error)
    bug.ran("2.3.2", "pass")
    post_draft(workspace, draft)
    assert len(site.threads[1][1]) == 1
    assert drafts(workspace) == [(1, "outdated", "open"), (2, "draft", "fixed; fixed in 2.3.2")]


def test_drafts_follow_the_verdict_and_respect_staff(workspace):
    bug = Written(workspace.database, 1).ran("2.2.0", "error")
    draft_replies(workspace.database, [bug.id])
    first = loaded(workspace, 1).text
    draft_replies(workspace.database, [bug.ran("2.3.0", "error").id])
    assert "2.3.0" in loaded(workspace, 1).text
    with pytest.raises(InputError, match="has changed since you read"):
        approve_draft(workspace.database, 1, "staff", as_read=first)
    discard_draft(workspace.database, 1, "staff")
    assert draft_replies(workspace.database, [bug.id]) == []

    assert draft_replies(workspace.database, [bug.ran("2.3.2", "pass").id]) == [2]
    edit_draft(workspace.database, 2, "Please upgrade.", "staff")
    assert draft_replies(workspace.database, [bug.id]) == []
    bug.ran("2.5.0", "error")
    with pytest.raises(InputError, match="verdict has changed"):
        approve_draft(workspace.database, 2, "staff")
    draft_replies(workspace.database, [bug.id])
    assert [state for _, state, _ in drafts(workspace)] == ["discarded", "outdated", "draft"]
    assert loaded(workspace, 2).text == "Please upgrade."


def test_a_pasted_reply_is_recognized_and_not_read_as_a_claim(workspace):
    with Discuz() as site:
        bug = bug_in(workspace, site).ran("2.3.2", "pass")
        (draft,) = draft_replies(workspace.database, [bug.id])
        approved = approve_draft(workspace.database, draft, "staff")
        assert (approved.state, approved.markup) == ("to-paste", "bbcode")
        post_draft(workspace, draft)
        assert site.requests == []
        site.threads[1][1].append(Said("support", f"Hello!\n{approved.text}"))
        watch_id = watch(workspace.database, workspace.settings, f"{site.url}/forum-2-1.html")
        poll(workspace, watch_id)
        assert loaded(workspace, draft).state == "posted"
        site.threads[1][1].append(Said("customer", "It still fails here."))
        poll(workspace, watch_id)
    with workspace.database.read() as connection:
        assert [post.author for post in load_report(connection, bug.report).posts] == ["customer", "customer"]
        assert connection.exec_driver_sql("SELECT state FROM reports").scalar() == "unanswered"


def test_a_reply_that_was_pasted_without_approval_is_recognized_and_not_posted_again(workspace):
    with GitHub() as site:
        bug = bug_in(workspace, site)
        draft_replies(workspace.database, [bug.id])
        draft_replies(workspace.database, [bug.ran("2.3.2", "pass").id])
        site.threads[1][1].append(Said("support", loaded(workspace, 1).text))
        poll(workspace, watch(workspace.database, workspace.settings, f"{site.url}/acme/npu"))
    assert drafts(workspace) == [(1, "posted", "fixed; fixed in 2.3.2")]


def test_of_two_drafts_that_are_alike_the_one_in_the_thread_is_recognized(workspace):
    with Discuz() as site:
        bug = bug_in(workspace, site).ran("2.3.2", "pass")
        draft_replies(workspace.database, [bug.id])
        edit_draft(workspace.database, 1, loaded(workspace, 1).text + " Sorry.", "staff")
        draft_replies(workspace.database, [bug.ran("2.5.0", "error").id])
        text = edit_draft(workspace.database, 2, loaded(workspace, 1).text + " Do not use 2.5.0.", "staff").text
        approve_draft(workspace.database, 2, "staff")
        site.threads[1][1].append(Said("support", text))
        poll(workspace, watch(workspace.database, workspace.settings, f"{site.url}/forum-2-1.html"))
    assert [state for _, state, _ in drafts(workspace)] == ["outdated", "posted"]


def test_a_reply_whose_thread_is_gone_after_a_lost_answer_can_be_discarded(workspace, site):
    (draft,) = draft_replies(workspace.database, [bug_in(workspace, site).id])
    approve_draft(workspace.database, draft, "staff")
    site.interruptions.append(Reply(status=502))
    site.threads.clear()
    for cause in ("502", "does not exist"):
        with pytest.raises(TriageError, match=cause):
            post_draft(workspace, draft)
    assert discard_draft(workspace.database, draft, "staff").state == "discarded"


def approved(workspace, site):
    (draft,) = draft_replies(workspace.database, [bug_in(workspace, site).id])
    approve_draft(workspace.database, draft, "staff")
    return draft


def test_a_reply_that_is_held_for_moderation_is_posted_only_once_it_shows(workspace):
    with Discourse() as site:
        draft, site.moderation_queue = approved(workspace, site), []
        for trouble, cause in (((), "moderation"), ([Reply(status=404)], "does not exist"), ((), "moderation")):
            site.interruptions.extend(trouble)
            with pytest.raises(TriageError, match=cause):
                post_draft(workspace, draft)
        assert (loaded(workspace, draft).state, len(site.moderation_queue)) == ("posting", 1)
        assert "moderation" in str(loaded(workspace, draft).error)
        site.threads[1][1].extend(site.moderation_queue)
        post_draft(workspace, draft)
        assert loaded(workspace, draft).state == "posted"


def test_a_reply_follows_a_renamed_repository_but_not_to_another_host(workspace):
    with GitHub() as site, GitHub() as elsewhere:
        draft, path = approved(workspace, site), "/repos/acme/new/issues/1/comments"
        site.repository = "acme/new"
        site.interruptions.append(redirect(elsewhere.url + path, 307))
        with pytest.raises(TriageError, match="307"):
            post_draft(workspace, draft)
        site.interruptions.append(redirect(site.url + path, 307))
        post_draft(workspace, draft)
        assert (loaded(workspace, draft).state, len(site.threads[1][1]), elsewhere.requests) == ("posted", 2, [])
