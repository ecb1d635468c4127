import csv
import io
import zipfile
from dataclasses import replace

import pytest
import sqlalchemy as sa
from selectolax.lexbor import LexborHTMLParser

from benchmarks import crowd, page_speed
from tests.support.casebook import bugs_linked, file_bug
from tests.support.desk import Desk
from tests.support.evidence import place
from tests.support.status_page import serving, texts
from triage.corpus.manifest import parse_manifest
from triage.domain.boards import Board, LinkKind
from triage.domain.signature import Signature
from triage.messages import verbatim
from triage.store.database import Database
from triage.store.service.boards import StoredBoard, add_board
from triage.store.service.workers import beat, record_error
from triage.web import schemas
from triage.workflows.bugs.diff import compare
from triage.workflows.replies.drafting import draft_replies
from triage.workflows.service.requests import request_rerun

FIXED = {"2.3.0": "mismatch", "2.3.2": "pass"}
BROKEN = {"2.3.0": "pass", "2.3.2": "error"}
STEP = "before=rknn-toolkit2==2.3.0&after=rknn-toolkit2==2.3.2"


def test_every_page_of_an_empty_database_and_every_bad_address(site):
    for language in ("en", "zh"):
        for (
            path
        ) in "/ /inbox /score /history /metrics /bugs /release /runners /add /api /search?q=c1 /bugs?version=٣".split():
            assert site.get(path, headers={"accept-language": language}).status_code == 200, path
    for path in ("/bugs/1", "/bugs/0", "/bugs/x", f"/bugs/{2**64}", "/reports/1", "/runs/1/log", "/requests/1", "/x"):
        answer = site.get(path)
        assert (answer.status_code, "There is no such page" in answer.text) == (404, True), path
    for query in ("status=closed", "track=x", "track=a/b/c", "page=0", f"page={2**64}", "chip=%00", "needs=x"):
        assert site.get(f"/bugs?{query}").status_code in (400, 422), query
        assert site.get(f"/api/bugs?{query}").json()["detail"]
    assert "Nothing has been run in" in site.get(f"/release?{STEP}").text


def test_home_tells_what_the_release_changed_and_what_needs_a_person(database, site):
    fixed, broken = file_bug(database, "Mended", FIXED), file_bug(database, "Broken", BROKEN)
    lied_about = file_bug(database, "Lied about", {"2.3.0": "error", "2.3.2": "error"}, fixed_in="2.3.2")
    draft_replies(database, [fixed])
    with database.write() as connection:
        add_board(connection, Board("shelf", "rk3588", LinkKind.ADB, "serial-1"))
        beat(connection, "id", "workspace-pc", ["posts"], [], good_for=-1)
        record_error(connection, verbatim("A forum"), verbatim("It answered 503"))
    StoredBoard(database, "shelf").note_health("rknn-toolkit2==2.3.2", verbatim("It does not answer"), {})
    home = site.get("/")
    assert texts(home, ".counted") == [
        *("It broke 1", "It fixed 1"),
        *("Inbox 3", "Contradicted claims 1", "Likely duplicates 0"),
    ]
    assert bugs_linked(home.text) == [broken, fixed, lied_about]
    for notice in ("No worker is running", "workspace-pc has gone silent", "shelf is sick"):
        assert notice in home.text
    assert bugs_linked(site.get("/bugs?needs=claim").text) == [lied_about]
    runners = site.get("/runners").text
    assert "It answered 503" in runners and "It does not answer" in runners and "serial-1" not in runners


def test_what_a_driver_broke_is_not_put_down_to_the_simulators_release(sqlite):
    file_bug(sqlite, "Mended", FIXED)
    file_bug(sqlite, "By the driver", {place("2.3.2", "1.0"): "pass", place("2.3.2", "2.0"): "error"})
    with serving(sqlite) as site:
        home = site.get("/")
    headings = ["rknn-toolkit2 2.3.2 simulator · rk3588", "rknn-toolkit2 2.3.2 board · rk3588 · driver 2.0"]
    assert texts(home, ".release") == headings
    assert texts(home, ".counted")[:4] == ["It broke 0", "It fixed 1", "It broke 1", "It fixed 0"]


def test_the_matrix_says_in_words_what_is_measured_reported_flaky_and_not_run(database, site):
    fixed = file_bug(database, "Mended", FIXED, fixed_in="2.5.0")
    flaky = file_bug(database, "Now and then", {"2.3.0": ["pass", "crash", "pass"]}, ("Conv",), chip="rk3566")
    broken = file_bug(database, "Broken", BROKEN, ("Conv", "Relu"))
    on_boards = {place("2.3.2", "1.0"): "error", place("2.3.2", "2.0"): "pass"}
    driver = file_bug(database, "By the driver", on_boards, needs_board=True)
    matrix = site.get("/bugs")
    assert texts(matrix, "thead th") == ["Bug", "2.3.0", "2.3.2", "2.5.0"]
    assert texts(matrix, "tbody td") == [
        *("✓pass", "✕errorregressed", "not run"),
        *("≈flaky 1/3", "not run", "not run"),
        *("≠mismatch", "✓passfixed", "“said fixed"),
    ]
    boards = site.get("/bugs?track=rknn-toolkit2/board/rk3588")
    assert texts(boards, "thead th")[1:] == ["2.3.2driver 1.0", "2.3.2driver 2.0"]
    assert bugs_linked(boards.text) == [driver]
    for query, bugs in {
        "status=flaky&status=regressed": [broken, flaky],
        "operator=conv2d": [broken, flaky],
        "operator=Conv&version=2.3.0&status=": [flaky],
        "chip=RK3566": [flaky],
        "version=2.3.0": [flaky, fixed],
        "operator=Gemm": [],
    }.items():
        assert bugs_linked(site.get(f"/bugs?{query}").text) == bugs, query


def test_a_bugs_page_holds_its_evidence(database, site):
    file_bug(database, "Mended", FIXED, log="The toolkit's log", fixed_in="2.3.2", files={"网络.onnx": b"bytes"})
    page = site.get("/bugs/1")
    assert texts(page, ".verdict .sentence") == ["Fixed Fixed in 2.3.2; fails on 2.3.0."]
    assert texts(page, ".timeline td.claims p") == ["“said fixed confirmed Mended"]
    assert texts(page, ".graph .operator .title") == ["Tanh", "Resize", "Neg"]
    assert texts(page, "figcaption") == ["Expected", "Actual", "Difference"]
    assert "[0, 1, :, :]" in page.text and "8 of 128" in page.text
    assert texts(page, "#logs pre") == ["The toolkit's log"]
    assert "fixed in rknn-toolkit2 2.3.2" in texts(page, "#reply-text")[0]
    assert "已修复" in texts(site.get("/bugs/1?to=1&reply=zh&markup=bbcode"), "#reply-text")[0]
    to_newcomer = texts(site.get("/bugs/1?to=new"), "#reply-text")[0]
    assert "Your model" in texts(page, "#reply-text")[0]
    assert "Your model" not in to_newcomer and "fixed in rknn-toolkit2 2.3.2" in to_newcomer
    assert texts(site.get("/bugs/1/runs?version=2.3.0"), "tbody .mark") == ["≠mismatch"] * 5
    assert site.get("/reports/1/attachment", params={"name": "网络.onnx"}).content == b"bytes"
    names = zipfile.ZipFile(io.BytesIO(site.get("/bugs/1/reproducer.zip").content)).namelist()
    assert {"bug-1/model.onnx", "bug-1/repro.py", "bug-1/input_0.npy"} <= set(names)


def test_a_reproducer_is_downloaded_without_the_customers_title(sqlite):
    file_bug(sqlite, "Bell\a and \x1b[2J", FIXED)
    with serving(sqlite) as site:
        folder = zipfile.ZipFile(io.BytesIO(site.get("/bugs/1/reproducer.zip").content))
    assert parse_manifest(folder.read("bug-1/bug.toml").decode(), "bug.toml").title == "Bug 1"


def test_a_native_error_line_is_a_warning_only_where_the_run_went_well(sqlite):
    log = "E RKNN: [10:00:00.000] Unkown op target: 0\nE RKNN: [10:00:00.001] Gru batch must be 1"
    file_bug(sqlite, "Passes", {"2.3.2": "pass"}, log=log)
    file_bug(sqlite, "Crashes", {"2.3.2": "crash"}, log=log)
    with serving(sqlite) as site:
        warnings = [texts(site.get(f"/bugs/{bug}"), "#logs .inconclusive + code") for bug in (1, 2)]
    assert warnings == [["Gru batch must be 1"], []]


def test_a_reported_failure_is_listed_only_if_no_run_shows_it(sqlite):
    told = (Signature(kind="mismatch"), Signature(kind="timeout"))
    file_bug(sqlite, "Unrun", {}, signatures=told)
    file_bug(sqlite, "Run", {"2.3.2": "mismatch"}, signatures=told)
    with serving(sqlite) as site:
        listed = [texts(site.get(f"/bugs/{bug}"), "#logs .said + code") for bug in (1, 2)]
    assert listed == [["wrong values", "timeout"], ["timeout"]]


def test_another_products_release_is_no_workaround(sqlite):
    elsewhere = {
        place(version, product="rknn-toolkit"): each for version, each in (("1.7.1", "error"), ("1.7.3", "pass"))
    }
    file_bug(sqlite, "Mended", {**elsewhere, **FIXED})
    with serving(sqlite) as site:
        assert texts(site.get("/bugs/1"), "#workarounds code") == ["rknn-toolkit2 2.3.2"]
        assert texts(site.get("/search?q=mended"), ".result code") == ["rknn-toolkit2 2.3.2"]


def test_two_environments_are_compared(database, site):
    fixed, broken = file_bug(database, "=已修复()", FIXED), file_bug(database, "Broken", BROKEN)
    same = file_bug(database, "Same", {"2.3.0": "error", "2.3.2": "error"})
    assert texts(site.get("/release"), ".tiles > *") == ["1Regressed", "1Fixed", "1The same", "1Still broken"]
    assert bugs_linked(site.get(f"/release?{STEP}").text) == [broken, fixed, same]
    assert texts(site.get(f"/release?{STEP}&kind=fixed"), ".differences .number") == [f"#{fixed}"]
    rows = csv.DictReader(io.StringIO(site.get(f"/release.csv?{STEP}").content.decode("utf-8-sig")))
    assert [(row["kind"], row["title"]) for row in rows] == [
        *(("regressed", "Broken"), ("fixed", "'=已修复()"), ("still-broken", "Same")),
        *(("tell", "'=已修复()"), ("tell", "Broken")),
    ]
    assert "Resize no longer" in site.get(f"/release.md?{STEP}").text


def test_the_api_pages_through_what_the_command_prints(tmp_path, sqlite):
    for title, runs in (("One", FIXED), ("Two", BROKEN), ("Three", None)):
        file_bug(sqlite, title, runs, fixed_in="2.3.2")
    with serving(sqlite) as site:
        first = site.get("/api/bugs?per_page=2").json()
        second = site.get(first["next"]).json()
        printed = Desk(tmp_path, {"TRIAGE_DATABASE_URL": str(sqlite.engine.url)}).json("list")
        assert (first["bugs"] + second["bugs"], first["total"], second["next"]) == (printed, 3, None)
        assert site.get("/api/bugs/2").json() == printed[1]
        schemas.BugPage(**first)
        assert schemas.Found(**site.post("/api/search", json={"q": "two"}).json()[0]).id == 2
        assert site.get(f"/api/diff?{STEP}").json()["counts"]["fixed"] == 1
        reply = schemas.Reply(**site.get("/api/bugs/1/reply?lang=zh").json())
        assert (reply.bug_id, reply.report_id, reply.lang, reply.findings[0].basis) == (1, 1, "zh", "measured")
        assert {"/api/bugs", "/api/bugs/{number}", "/healthz"} <= site.get("/openapi.json").json()["paths"].keys()


def test_a_posters_words_stay_text_on_every_page(sqlite):
    words = '"></textarea></title><x-tag onclick=a>{{7*7}}\u202e'
    log = f"E build: ValueError: {words}"
    file_bug(sqlite, words, BROKEN, (words,), log, words, "2.3.2", "javascript:a", {words: b"<x-tag>"}, driver=words)
    draft_replies(sqlite, [1])
    with serving(sqlite) as site:
        site.submit("/bugs/1/edit", do="note", note=words)
        site.submit("/add", text=words)
        paths = (
            "/",
            "/inbox",
            "/bugs",
            "/bugs/1",
            "/bugs/1/runs",
            "/reports/1",
            "/release",
            "/runners",
            "/add",
            "/requests/1",
        )
        answers = [*map(site.get, paths), site.post("/search", data={"q": log + "\n."})]
        answers += [site.get("/bugs", params={"status": words}), site.get("/release", params={"before": words})]
        for answer in answers:
            assert "&lt;x-tag" in answer.text and "\u202e" not in answer.text, answer.url
            assert not LexborHTMLParser(answer.text).css("x-tag, [onclick], [href^=javascript]"), answer.url
            assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert site.get("/runs/6/log").headers["content-type"].startswith("text/plain")
        assert (
            site.get("/reports/1/attachment", params={"name": words}).headers["content-disposition"][:10]
            == "attachment"
        )


def test_without_its_database_the_page_says_so(sqlite, monkeypatch):
    with serving(sqlite) as site:
        monkeypatch.setattr(sqlite, "engine", sa.create_engine(f"{sqlite.engine.url}.gone/test.db"))
        assert site.get("/healthz").status_code == 503
        assert "unable to open database file" in site.get("/").text


@pytest.fixture(scope="module")
def crowds(tmp_path_factory):
    databases = {bugs: Database(f"sqlite:///{tmp_path_factory.mktemp('crowd') / 'test.db'}") for bugs in (20, 60)}
    for bugs, database in databases.items():
        crowd.fill(database, bugs)
        request_rerun(database, "staff", 1)
    yield databases
    for database in databases.values():
        database.close()


def test_no_page_makes_more_queries_for_more_bugs(crowds):
    # The same bugs and searches are asked for in both.
    few, many = (page_speed.most_queries(database, 20, requests=3) for database in crowds.values())
    # A list that is empty among the few costs no query.
    assert {page: (few[page], count) for page, count in many.items() if count > few[page] + 1} == {}
    assert min(many.values()) > 0


def test_a_page_of_a_comparison_is_that_part_of_the_whole(crowds):
    sides = page_speed.PLACES[0][0], page_speed.PLACES[0][-1]
    with crowds[60].read() as connection:
        whole, part = compare(connection, *sides), compare(connection, *sides, slice(2, 5), "fixed")
    fixed = [row for row in whole.rows if row.kind == "fixed"]
    cut_short = {name: getattr(whole, name)[:50] for name in ("still_broken", "not_compared")}
    assert len(fixed) > 5 and part == replace(whole, rows=fixed[2:5], **cut_short)


def test_the_matrix_puts_the_newest_first_whichever_other_tracks_they_are_on(database, site):
    also_on_a_board = {"2.3.0": "error", place("2.3.0", "1.0"): "error"}
    bugs = [file_bug(database, f"Bug {n}", also_on_a_board if n % 2 else {"2.3.0": "error"}) for n in range(4)]
    matrix = site.get("/bugs")
    assert bugs_linked(matrix.text) == bugs[::-1]
    assert texts(matrix, ".tabs .count") == ["4", "2"]


def test_the_matrix_is_paged_and_keeps_its_filters(crowds):
    with serving(crowds[60]) as site:
        first = site.get("/bugs?chip=rk3588")
        following = LexborHTMLParser(first.text).css_first("[rel=next]").attributes["href"]
        assert following == "?chip=rk3588&page=2"
        assert sorted(bugs_linked(first.text) + bugs_linked(site.get(f"/bugs{following}").text)) == [*range(1, 61)]
