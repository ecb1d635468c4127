import csv
import io
import sys

import pytest

from tests.support.evidence import place
from tests.support.forum_servers import Reply, Webhook
from tests.worker.records import Written
from triage.domain.places import Place
from triage.domain.report import Claim, ClaimKind
from triage.domain.signature import Signature
from triage.errors import InputError
from triage.progress import Progress
from triage.settings import Settings
from triage.store.service.notices import save_notice
from triage.store.service.upkeep import make_everything_due
from triage.store.service.workers import service_status
from triage.workflows.bugs.diff import compare
from triage.workflows.bugs.diff_text import as_csv, as_markdown
from triage.workflows.service.digests import expect_digests, write_digests
from triage.workflows.service.notifying import Notifier

OLD, NEW = "rknn-toolkit2==2.3.0", "rknn-toolkit2==2.3.2"
PROMISE = Claim(ClaimKind.FIXED, "rknn-toolkit2", "2.3.2", "fixed in 2.3.2")


def compared(workspace, before=OLD, after=NEW):
    with workspace.database.read() as connection:
        return compare(connection, Place.parse(before), Place.parse(after))


def kinds(comparison):
    return {str(row.title): row.kind for row in comparison.rows}


def test_only_confirmed_changes_on_one_track_are_fixes_and_regressions(workspace):
    numbers = iter(range(1, 100))

    def bug(title, **options):
        return Written(workspace.database, next(numbers), title, **options)

    bug("fixed").ran("2.3.0", "error").ran("2.3.2", "pass").ran(place("2.3.2", "0.9.8"), "mismatch")
    bug("regressed").ran("2.3.0", "pass").ran("2.3.2", "crash")
    bug("other words").ran("2.3.0", "error").ran("2.3.2", "error", signature=Signature("load", "ValueError"))
    bug("fewer words").ran("2.3.0", "error").ran("2.3.2", "error", signature=Signature("build", "KeyError"))
    bug("one run").ran("2.3.0", "error").ran("2.3.2", "pass", 1)
    bug("flaky").ran("2.3.0", "crash").ran("2.3.0", "pass").ran("2.3.2", "pass")
    bug("stand-in", stand_in=True).ran("2.3.0", "mismatch").ran("2.3.2", "pass")
    bug("silent").ran("2.3.0", "error").ran("2.3.2", "infra")
    bug("other chip").ran(place("2.3.0", chip="rk3566"), "error").ran(place("2.3.2", chip="rk3566"), "pass")
    promised = bug("promised", claims=[PROMISE]).ran("2.3.0", "error").ran("2.3.2", "error")

    found = compared(workspace)
    assert kinds(found) == {
        "regressed": "regressed",
        "fixed": "fixed",
        "other chip": "fixed",
        "other words": "changed",
        "one run": "unconfirmed",
        "flaky": "unconfirmed",
        "stand-in": "differs",
    }
    assert (found.counts["same"], found.counts["not_compared"]) == (2, 1)
    assert [(bug.id, claim.quote) for bug, claim in found.contradicted] == [(promised.id, PROMISE.quote)]
    assert [thread.title for thread in found.awaiting if not thread.has_news] == ["fewer words", "silent"]
    assert compared(workspace, NEW, OLD) == found
    assert kinds(compared(workspace, NEW, f"{NEW}/board/rk3588/0.9.8")) == {"fixed": "differs"}
    with pytest.raises(InputError, match=r"Nothing has been run in rknn-toolkit2==2.5.0. There are runs in: rknn"):
        compared(workspace, OLD, "rknn-toolkit2==2.5")
    with pytest.raises(InputError, match="the same environment"):
        compared(workspace, NEW, f"{NEW}/simulator/rk3588")


def test_a_title_stays_text_in_every_form(desk):
    title = '=HYPERLINK("x"), <img src=x> [a](b) @everyone\x1b[2J\n# 标题'
    with desk.workspace() as workspace:
        Written(workspace.database, 1, title).ran("2.3.0", "error").ran("2.3.2", "pass")
        comparison = compared(workspace)
    rows = list(csv.DictReader(io.StringIO(as_csv(comparison))))
    assert [(row["kind"], row["title"][:12]) for row in rows] == [
        ("fixed", "'=HYPERLINK("),
        ("tell", "'=HYPERLINK("),
        ("awaiting", "'=HYPERLINK("),
    ]
    markdown = as_markdown(comparison)
    assert all(word in markdown for word in ("HYPERLINK", "img src", "everyone", "标题"))
    assert not [each for each in ("<img", "[a](b)", "@everyone", "\x1b", "\n# 标题") if each in markdown]
    assert desk.run("diff", OLD, NEW, "--format", "markdown").stdout == markdown
    table = desk.run("diff", OLD, NEW).stdout
    assert "1 fixed" in table and "HYPERLINK" in table
    assert "\x1b" not in table


def test_a_release_gets_one_digest_and_history_gets_none(workspace):
    bug = Written(workspace.database, 1).ran("2.2.0", "error").ran("2.3.0", "error")
    builds = {Place("rknn-toolkit2", version): "a" for version in ("2.2.0", "2.3.0", "2.3.2")}
    expect_digests(workspace.database, builds)
    assert write_digests(workspace.database, builds) == []
    bug.ran("2.3.2", "pass")
    expect_digests(workspace.database, builds)
    assert write_digests(workspace.database, builds) == ["rknn-toolkit2 2.3.2 against rknn-toolkit2 2.3.0"]

    # Another machine's build has the same results. A later build has others.
    for build, titles in (("a", 0), ("b", 0), ("c", 1)):
        if titles:
            bug.ran(place("2.3.2", build=build, built_at=1), "error")
        expect_digests(workspace.database, rebuilt := {**builds, Place("rknn-toolkit2", "2.3.2"): build})
        assert len(write_digests(workspace.database, rebuilt)) == titles


def test_each_target_gets_a_notice_once_whatever_the_others_do(workspace):
    with Webhook() as well, Webhook() as down:
        settings = Settings(notify_urls=f"{well.target}, {down.target}/secret?format=text,")

        def restart_and_send():
            notifier = Notifier(workspace.database, settings, Progress())
            if notifier.has_work():
                notifier.send_what_is_due()
            with workspace.database.write() as connection:
                make_everything_due(connection)
                return [f"{error.subject}{error.message}" for error in service_status(connection).errors]

        with workspace.database.write() as connection:
            assert save_notice(connection, "key", "Title", "正文")
            assert not save_notice(connection, "key", "Again", "")
        assert not Notifier(workspace.database, settings.model_copy(update={"offline": True}), Progress()).has_work()
        down.interruptions.append(Reply(status=500))
        (error,) = restart_and_send()
        assert "target 2" in error
        assert "secret" not in error
        assert restart_and_send() == restart_and_send() == []
        assert [(each["title"], each["message"]) for each in well.messages + down.messages] == [("Title", "正文")] * 2
    with pytest.raises(InputError, match="not an Apprise URL"):
        Notifier(workspace.database, Settings(notify_urls="nonsense"), Progress())


def test_a_notice_that_one_target_may_have_missed_stays_on_record(workspace, monkeypatch):
    with Webhook() as first, Webhook() as second:
        settings = Settings(notify_urls=f"{first.target} {second.target}")
        with workspace.database.write() as connection:
            save_notice(connection, "key", "Title", "Body")
        with monkeypatch.context() as killed, pytest.raises(SystemExit):
            killed.setattr("apprise.Apprise.notify", lambda *_, **__: sys.exit())
            Notifier(workspace.database, settings, Progress()).send_what_is_due()
        Notifier(workspace.database, settings, Progress()).send_what_is_due()
        assert len(first.messages + second.messages) == 1
    with workspace.database.read() as connection:
        assert ["may not have it" in str(error.message) for error in service_status(connection).errors] == [True]
