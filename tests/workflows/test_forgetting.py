"""After a report is forgotten, nothing of its customer's is left, and nothing of anyone else's is lost."""

import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
import sqlalchemy as sa

from tests.support.customers import TRAINED, file_customer, files_in, files_with, large_file, tables_with
from tests.support.evidence import place
from tests.support.status_page import serving, texts
from triage.domain.report import Post, Report
from triage.domain.results import Result
from triage.domain.runs import Outcome
from triage.domain.status import Status
from triage.errors import InputError
from triage.messages import Message, verbatim
from triage.progress import Progress
from triage.store.backups import back_up
from triage.store.database import Database, sqlite_file
from triage.store.derived.verdicts import views
from triage.store.forgetting.reports import was_forgotten
from triage.store.records.reports import load_report, save_report
from triage.store.records.reproducers import load_reproducer
from triage.store.records.runs import append_run, register_environment
from triage.store.service import requests
from triage.store.service.notices import save_notice
from triage.store.service.workers import record_error
from triage.store.tables import reports, transitions
from triage.workflows.bugs.edit import Edit, edit_bug
from triage.workflows.bugs.merging import unmerge_bug
from triage.workflows.bugs.verdicts import conclude
from triage.workflows.replies.drafting import draft_replies
from triage.workflows.service.forgetting import forget, forget_expired, preview
from triage.workflows.service.requests import request_add, request_rerun


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        yield database


@pytest.fixture
def sqlite(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path / 'test.db'}")) as database:
        yield database


def bugs_in(database):
    with database.read() as connection:
        return views(connection)


def size_of(database, url):
    if file := sqlite_file(url):
        return sum(map(len, files_in(file.parent, f"{file.name}*").values()))
    with database.read() as connection:
        return connection.scalar(
            sa.text("SELECT pg_total_relation_size('blobs') + pg_total_relation_size('request_files')")
        )


def leave_traces(database, customer, said):
    """In the tables that no key ties to a report."""
    added, rerun = request_add(database, "staff", text=f"{said} fails."), request_rerun(database, "staff")
    failed = request_add(database, "staff", files={"big.bin": large_file(said)})
    fault = Message("work.not-minimized", bug=customer.bug, why=verbatim(said))
    changed = requests.ChangedBug(customer.bug, None, Status.OPEN, verbatim(said), verbatim(said))
    with database.write() as connection:
        requests.finish_request(connection, added, requests.AddResult(customer.report, (), (customer.bug,)))
        requests.finish_request(connection, failed, None, verbatim(said))
        requests.finish_request(connection, rerun, requests.RerunResult(changed=(changed,), faults=(fault,)), fault)
        record_error(connection, Message("job.on-simulators"), fault)
        save_notice(connection, "digest", "2.5.0", f"Fixed:\n- Bug {customer.bug} (fixed), {said}\n- Bug 77, other")


@pytest.mark.parametrize("small", ["neutral", "as 0.1.0"])
def test_no_marker_is_left_in_any_table_file_or_backup(database, database_url, tmp_path, small):
    first = file_customer(database, "acme", small)
    leave_traces(database, first, "acmepost")
    second = file_customer(database, "zenith", small, layers=4)
    draft_replies(database, [first.bug])
    assert [each.merged for each in bugs_in(database).values()] == [(second.bug,)]
    everywhere = {"posts", "blobs", "drafts", "requests", "request_files", "notices", "troubles", "search_terms"}
    assert tables_with(database_url, "acmepost") >= everywhere
    assert tables_with(database_url, "acmenet") >= {"blobs", "runs", "advice", "mendings", "verdicts"}
    with database.read() as connection:
        others_report = load_report(connection, second.report)
    size = size_of(database, database_url)

    forget(database, first.report, "staff")

    assert tables_with(database_url, "acme") == set()
    back_up(database_url, tmp_path / "backup.db", False, Progress())
    assert files_with(files_in(tmp_path, "*.db*"), "acme") == []
    assert size_of(database, database_url) < size
    with database.read() as connection:
        assert load_report(connection, second.report) == others_report
        for each in (second.original, second.small, second.variant):
            assert load_reproducer(connection, each.id).id == each.id
    assert bugs_in(database)[first.bug].status is Status.OPEN
    unmerge_bug(database, second.bug)


def test_a_report_that_shares_its_bug_with_none_leaves_only_its_neutral_reproducer(database, database_url, tmp_path):
    customer = file_customer(database, "acme")
    draft_replies(database, [customer.bug])
    edit_bug(database, customer.bug, Edit("staff", title="For acmepost", note="Phoned acmepost."))
    leave_traces(database, customer, "acmepost")
    told = preview(database, customer.report)
    assert told.kept_reproducers == (customer.small.id,)
    assert tables_with(database_url, "acme")

    assert forget(database, customer.report, "staff") == told

    (bug,) = bugs_in(database).values()
    assert [(each.id, len(each.history)) for each in bug.reproducers] == [(customer.small.id, 1)]
    assert (bug.status, bug.boundary.chips) == (Status.OPEN, (("rk3588", "error"),))
    assert tables_with(database_url, "acme") == set()
    assert tables_with(database_url, "bug 77") == {"notices"}
    back_up(database_url, tmp_path / "backup.db", False, Progress())
    assert files_with(files_in(tmp_path, "*.db*"), "acme") == []
    assert draft_replies(database, [customer.bug]) == []


def test_a_fix_of_the_reproducer_that_stays_keeps_its_place_in_the_history(sqlite):
    customer = file_customer(sqlite, "acme")
    with sqlite.write() as connection:
        for each, (version, outcome), parent in product(
            (customer.original, customer.small), {"2.3.2": Outcome.ERROR, "2.5.0": Outcome.PASS}.items(), "abcde"
        ):
            append_run(connection, each.id, register_environment(connection, place(version)), Result(outcome, parent))
        conclude(connection, [customer.bug])
        connection.execute(transitions.update(), {"created_at": datetime(2020, 1, 2, tzinfo=UTC)})

    forget(sqlite, customer.report, "staff")

    changes = [(at[:10], each) for at, each in bugs_in(sqlite)[customer.bug].transitions if each.kind != "status"]
    assert [(day, each.value, each.reproducer_id) for day, each in changes] == [
        ("2020-01-02", "fixed", customer.small.id)
    ]


@pytest.mark.parametrize("how", [{"small": None}, {"weights": TRAINED}])
def test_a_bug_goes_with_its_last_report_unless_a_reproducer_stays(sqlite, tmp_path, how):
    customers = [file_customer(sqlite, name, layers=len(name), **how) for name in ("acme", "zenith")]
    assert len(bugs_in(sqlite)) == 1
    for customer in customers:
        assert forget(sqlite, customer.report, "staff").kept_reproducers == ()
    assert bugs_in(sqlite) == {}
    assert files_with(files_in(tmp_path), "acme") == files_with(files_in(tmp_path), "zenith") == []
    assert file_customer(sqlite, "third").report not in [each.report for each in customers]
    forget(sqlite, customers[0].report, "staff")
    with pytest.raises(InputError, match="no report 9"):
        forget(sqlite, 9, "staff")


def test_a_source_counts_as_forgotten_until_staff_add_it_again(sqlite):
    key = "github:example.org/team/repo/7"
    forget(sqlite, file_customer(sqlite, "acme", key=key).report, "staff")
    with sqlite.write() as connection:
        assert was_forgotten(connection, key) and not was_forgotten(connection, f"{key}0")
        save_report(connection, Report(key, "", "Again", b"", (Post("Again"),)))
        assert not was_forgotten(connection, key)


def test_retention_takes_the_reports_that_have_been_quiet_for_that_long(database, database_url):
    old, followed_up, _ = (file_customer(database, name, layers=len(name)) for name in ("acme", "zenith", "third"))
    with database.write() as connection:
        for customer, asked_at in ((old, 0), (followed_up, time.time())):
            long_ago = {"created_at": datetime.now(UTC) - timedelta(days=31), "asked_at": asked_at}
            connection.execute(reports.update().filter_by(id=customer.report), long_ago)
    assert forget_expired(database, 30 * 86400) == [old.report]
    assert forget_expired(database, 30 * 86400) == []
    assert tables_with(database_url, "acme") == set()


def test_the_page_says_what_will_stay_and_then_forgets(sqlite, tmp_path):
    customer = file_customer(sqlite, "acme")
    with serving(sqlite) as site:
        assert 'href="/reports/1/forget"' in site.get("/reports/1").text
        assert customer.small.id[:12] in texts(site.get("/reports/1/forget"), "#stays li")[0]
        assert site.post("/reports/1/forget", data={"token": "stale"}).status_code == 403
        assert files_with(files_in(tmp_path), "acme")
        assert site.submit("/reports/1/forget").status_code == 303
        assert texts(site.get("/reports/1/forget?lang=zh"), "h1") == ["报告 1 已被永久删除。"]
        for address in ("/", "/inbox", "/bugs/1", "/reports/1", "/bugs/1/reproducer.zip", "/api/bugs/1/reply"):
            assert site.get(address).status_code == 200, address
        assert files_with(files_in(tmp_path), "acme") == []
