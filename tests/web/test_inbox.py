"""Which reports need a person, what takes them out of the inbox and brings them back, and the desk's score."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

from tests.support.casebook import file_bug
from tests.support.desk import Desk
from tests.support.evidence import place
from tests.support.forms import Form, reply_form, shown
from tests.support.forum_servers import Discourse, GitHub, Said, as_json
from tests.support.status_page import serving, texts
from tests.support.workers import QUIET
from triage.domain.filing import Filing
from triage.domain.report import Post, Reported
from triage.errors import TriageError
from triage.messages import verbatim
from triage.reading.readers import read
from triage.store.records import reports
from triage.store.records.actions import actions_on_report
from triage.store.records.drafts import list_drafts
from triage.store.records.filings import file_new_bug
from triage.store.service.jobs import JobKind, NewJob, queue_job
from triage.store.tables import reports as reports_table
from triage.workflows.add import add, finish_unread
from triage.workflows.bugs.verdicts import refresh
from triage.workflows.replies.drafting import draft_replies
from triage.workflows.replies.posting import post_draft
from triage.workflows.service.watching import poll, watch

OPEN, FIXED = {"2.3.2": "error"}, {"2.3.0": "error", "2.3.2": "pass"}
HOUR = 3600


@pytest.fixture
def staff(sqlite):
    with serving(sqlite, web_logins="first:secret,second:secret") as site:
        site.auth = ("first", "secret")
        yield site


def rows(site, query=""):
    cells = texts(site.get(f"/inbox{query}"), ".inbox td")
    return [tuple(cells[start : start + 5]) for start in range(0, len(cells), 5)]


def titles(site, query=""):
    return [row[0] for row in rows(site, query)]


def arrived(database, report_id, hours_ago):
    moment = time.time() - hours_ago * HOUR - 60
    times = {"asked_at": moment, "created_at": datetime.fromtimestamp(moment, UTC)}
    with database.write() as connection:
        connection.execute(reports_table.update().filter_by(id=report_id), times)


def test_the_oldest_come_first_and_each_leaves_once_it_is_answered(database, site):
    for title, runs, hours in (("Newest", OPEN, 3), ("Oldest", None, 72), ("Middle", FIXED, 5)):
        arrived(database, file_bug(database, title, runs), hours)
    draft_replies(database, [1, 2])
    Form(site, "/reports/3", "[name=version]").send(kind="accuracy")
    assert rows(site) == [
        ("Oldest", "Write a reply", "bug", "3 days", "–"),
        ("Middle", "Answer it", "accuracy", "5 h", "–"),
        ("Newest", "Check the draft", "bug", "3 h", "–"),
    ]
    assert titles(site, "?kind=accuracy") == ["Middle"]
    assert reply_form(site, "/reports/3").send(do="approve").headers["location"] == "/reports/3"
    assert rows(site)[1][1] == "Paste the reply"
    assert reply_form(site, "/reports/3").send(do="pasted").headers["location"] == "/reports/1?after=3"
    assert "fixed in rknn-toolkit2 2.3.2" in texts(site.get("/reports/3"), ".thread .sent pre")[0]
    marked = Form(site, "/reports/1", "[name=state]").send(state="answered")
    assert marked.headers["location"] == "/reports/2?after=1"
    with database.read() as connection:
        assert [each.kind for each in actions_on_report(connection, 1)][:2] == ["mark", "discard"]
    assert reply_form(site, "/reports/2").send(do="pasted").headers["location"] == "/inbox?after=2"
    assert titles(site) == [] and "Inbox 0" in texts(site.get("/"), ".counted")
    assert texts(site.get("/bugs/2"), "#reply .notice:not([hidden])") == []
    assert [site.get(f"/api/bugs?needs={need}").json()["total"] for need in ("answer", "draft")] == [0, 0]


def test_a_reply_that_only_promises_an_answer_leaves_the_report_in_the_inbox(sqlite, staff):
    file_bug(sqlite, "Unheard of", None, version="2.3.2", chip="rk3588")
    Form(staff, "/reports/1", "[name=version]").send(kind="question")
    assert reply_form(staff, "/reports/1").send(do="pasted").headers["location"] == "/reports/1"
    assert rows(staff)[0][1] == "Write a reply"
    assert "an engineer will answer" in texts(staff.get("/reports/1"), "#reply .notice")[0]


def test_a_report_of_two_bugs_stays_until_both_are_answered(sqlite, staff):
    file_bug(sqlite, "Two faults", OPEN)
    with sqlite.write() as connection:
        file_new_bug(connection, 1, Filing("other", verbatim("The other"), Reported("rknn-toolkit2")))
    refresh(sqlite, [2])
    assert reply_form(staff, "/reports/1").send(do="pasted").headers["location"] == "/reports/1"
    assert titles(staff) == ["Two faults"]
    Form(staff, "/reports/1", "#reply-text-2").send(do="pasted", text="We are looking into the other.")
    assert titles(staff) == []


def test_a_report_is_passed_on_and_a_colleagues_is_stepped_over(sqlite, staff):
    for title in ("One", "Two", "Three"):
        file_bug(sqlite, title, None)
    passed = Form(staff, "/reports/2", "[name=note]").send(owner="second", note="Yours, I think")
    assert passed.headers["location"] == "/reports/3?after=2"
    assert Form(staff, "/reports/1", "button[name=owner]").send(owner="first").headers["location"] == "/reports/1"
    lists = [titles(staff, query) for query in ("?owner=first", "?owner=second", "?unowned=1")]
    assert lists == [["One"], ["Two"], ["Three"]]
    steps = ("1/next", "3/next", "3/next?back=1", "1/next?owner=second", "3/next?unowned=1")
    assert [staff.get(f"/reports/{step}").headers["location"] for step in steps] == [
        *("/reports/3", "/reports/1", "/reports/1", "/reports/2?owner=second", "/inbox?unowned=1")
    ]
    assert texts(staff.get("/reports/2"), ".handed") == ["first gave the report to second: Yours, I think"]
    assert "first took the report" in texts(staff.get("/bugs/1"), "main")[0]


def test_a_pasted_follow_up_joins_its_report_and_outlasts_a_newer_copy_of_the_thread(database, site):
    file_bug(database, "It fails", None)
    reply_form(site, "/reports/1").send(do="pasted", text="Which version is it?")
    for text in ("By mail: it is 2.3.0.", "In the thread: on\nan RK3566."):
        Form(site, "/reports/1", "[name=follow_up]").send(follow_up=text)
    assert rows(site)[0][:2] == ("It fails", "Wrote again")
    with database.write() as connection:
        known = reports.load_report(connection, 1)
        fetched = replace(known, posts=(known.posts[0], Post("In the thread: on an RK3566. Thanks!")))
        reports.save_report(connection, reports.with_what_is_known(connection, fetched))
    assert texts(site.get("/reports/1"), ".thread .post") == [
        *("It fails", "Which version is it?", "By mail: it is 2.3.0.", "In the thread: on an RK3566. Thanks!")
    ]


def test_what_a_follow_up_or_a_correction_supplies_is_no_longer_asked_for(desk):
    post = Post("My model gives wrong values after conversion.")
    with desk.workspace() as workspace, serving(workspace.database) as site:
        add(workspace, reports.Report("content:1", "post.txt", "Wrong values", b"", (post,)), [])
        draft_replies(workspace.database, [1])
        asked = texts(site.get("/reports/1"), "#reply-text")[0]
        assert "its version" in asked and "target chip" in asked
        Form(site, "/reports/1", "[name=follow_up]").send(follow_up="It fails with rknn-toolkit2 2.3.0.")
        Form(site, "/reports/1", "[name=version]").send(chip="rk3566")
        assert "target chip" not in texts(site.get("/reports/1"), "#reply-text")[0]
        finish_unread(workspace, [])
        assert "its version" not in texts(site.get("/reports/1"), "#reply-text")[0]


@pytest.mark.parametrize(
    "later", ["驱动已升级到0.9.8，还是一样报错", "The driver is updated to 0.9.8, and it still fails."]
)
def test_the_driver_is_the_one_that_the_customer_named_last(later):
    posts = (Post("rknn_init fails on my RK3568 with driver 0.7.2."), Post(later))
    assert read(reports.Report("content:1", "post.txt", "It fails", b"", posts)).reported.driver == "0.9.8"


@pytest.mark.parametrize(("forum", "listed"), [(GitHub, "/acme/npu"), (Discourse, "/c/npu/7")])
def test_an_approved_reply_is_posted_and_the_customers_answer_brings_the_report_back(
    tmp_path, database_url, monkeypatch, forum, listed
):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    desk = Desk(tmp_path, {**QUIET, "TRIAGE_DATABASE_URL": database_url})
    with forum() as server, desk.workspace() as workspace, serving(workspace.database) as site:
        server.threads[1] = "It fails", [Said("customer", "My model does not convert.")]
        server.token, server.key, settings = "secret", ("support", "secret"), workspace.settings
        settings.github_api, settings.github_token = server.url, SecretStr("secret")
        settings.discourse_keys = {server.host: SecretStr("support:secret")}
        watch_id = watch(workspace.database, settings, server.url + listed)
        poll(workspace, watch_id)
        finish_unread(workspace, [])
        reply_form(site, "/reports/1").send(do="approve", text="Please send the model.")
        assert titles(site) == [] and "has yet to post: 1" in site.get("/inbox").text
        server.interruptions.append(as_json({"errors": ["The thread is locked"]}, 422))
        with pytest.raises(TriageError):
            post_draft(workspace, 1)
        assert rows(site)[0][1] == "Could not be posted"
        assert "locked" in texts(site.get("/reports/1"), "#reply .notice.bad")[0]
        post_draft(workspace, 1)
        assert [post.text.partition("\n")[0] for post in server.threads[1][1][1:]] == ["Please send the model."]
        assert titles(site) == []

        server.threads[1][1].append(Said("customer", "I cannot share it."))
        poll(workspace, watch_id)
        assert rows(site)[0][1] == "Wrote again"
        assert texts(site.get("/reports/1"), ".thread .post")[1:] == ["Please send the model.", "I cannot share it."]
        reply_form(site, "/reports/1").send(do="approve", text="Then its log will do.")
        server.threads[1][1].append(Said("customer", "Or would the log do?"))
        poll(workspace, watch_id)
        post_draft(workspace, 2)
        # That reply was approved without sight of their last post.
        assert len(server.threads[1][1]) == 5 and titles(site) == ["It fails"]


def test_reports_of_boards_and_of_the_first_toolkit_are_shown_with_their_own_runs(database, site):
    drivers = {place("2.3.2", "0.9.6"): "error", place("2.3.2", "0.9.8"): "pass"}
    old = {
        place(version, product="rknn-toolkit", chip="rk3399pro"): each
        for version, each in (("1.7.1", "error"), ("1.7.3", "pass"))
    }
    file_bug(database, "On the board", drivers, needs_board=True, version="2.3.2", driver="0.9.6")
    file_bug(database, "On the old NPU", old, product="rknn-toolkit", version="1.7.1")
    assert "2.3.2 with driver 0.9.8" in texts(site.get("/reports/1"), "#reply-text")[0]
    assert "fixed in rknn-toolkit 1.7.3" in texts(site.get("/reports/2"), ".findings")[0]
    assert texts(site.get("/bugs"), ".tabs a") == [
        *("rknn-toolkit2 · board · rk3588 1", "rknn-toolkit · simulator · rk3399pro 1")
    ]
    assert texts(site.get("/bugs?track=rknn-toolkit/simulator/rk3399pro"), "thead th")[1:] == ["1.7.1", "1.7.3"]
    change = next(each for each in texts(site.get("/bugs/1?lang=zh"), "#history li") if "0.9.8" in each)
    assert "驱动" in change and "开发板" in change and "driver" not in change


def test_the_score_is_of_what_was_sent_and_is_offered_to_prometheus(database, site):
    for number, hours in enumerate((2, 4, 30, 1), 1):
        arrived(database, file_bug(database, f"Report {number}", OPEN), hours)
    draft_replies(database, [1, 2, 3, 4])
    drafted = reply_form(site, "/reports/1?reply=zh&markup=bbcode")
    drafted.send(do="save", text="Second thoughts")
    # Back to our own words, and in another language, it is not an edit.
    reply_form(site, "/reports/1").send(do="pasted", text=drafted.fields["text"])
    reply_form(site, "/reports/2").send(do="pasted", text="My own words")
    reply_form(site, "/reports/3").send(do="discard")
    assert shown(reply_form(site, "/reports/3").send(do="pasted"), "[role=alert]")[0].count("cannot be empty") == 1
    reply_form(site, "/reports/3").send(do="pasted", text="Written from nothing")
    with database.write() as connection:
        queue_job(connection, NewJob("a job", JobKind.POLL, "forums", 0))
        assert list_drafts(connection, (), [1])[0].lang == "zh"
    assert texts(site.get("/score"), ".score tbody tr > *") == ["bug", "3", "4 h", "30 h", *["33% (1)"] * 3]
    families = text_string_to_metric_families(site.get("/metrics").text)
    samples = {(each.name, *sorted(each.labels.values())): each.value for f in families for each in f.samples}
    assert [samples["triage_drafts", "bug", fate] for fate in ("unchanged", "edited", "discarded")] == [1, 1, 1]
    assert samples["triage_first_answer_seconds", "0.5", "bug"] // HOUR == 4
    assert (samples["triage_inbox_reports", "bug"], samples["triage_inbox_longest_wait_seconds",] // HOUR) == (1, 1)
    assert (samples["triage_jobs", "forums", "queued"], samples["triage_queue_served", "forums"]) == (1, 0)
