"""The templates and the catalogue agree, and the Chinese page is Chinese."""

import re
import string

import jinja2
from jinja2 import nodes

from tests.support.casebook import file_bug
from tests.support.desk import EXAMPLES, ROOT
from tests.support.status_page import serving, texts
from triage.domain.answers.findings import Basis
from triage.domain.bug import Role
from triage.domain.claims import Check
from triage.domain.corrections import Corrections
from triage.domain.drafts import DraftState, Task
from triage.domain.history import ChangeKind
from triage.domain.report import ClaimKind, Post, Report, ReportKind, ReportState
from triage.domain.runs import Outcome, RunnerKind
from triage.domain.score import Fate
from triage.domain.status import Status
from triage.messages import Message, entries_of, verbatim
from triage.reading.readers import read
from triage.store.derived.listing import NEEDS
from triage.store.records.actions import Action
from triage.store.records.edits import set_fields
from triage.store.service.requests import RequestState
from triage.web.templating import templates_in
from triage.workflows.bugs.diff import KINDS
from triage.workflows.bugs.search import Match
from triage.workflows.bugs.verdicts import refresh

WEB = ROOT / "triage" / "web"
TEMPLATES = [path.read_text() for path in WEB.rglob("*.html")]


def calls_of_t():
    for text in TEMPLATES:
        for call in jinja2.Environment().parse(text).find_all(nodes.Call):
            if getattr(call.node, "name", None) == "t":
                yield call.args[0].value, {keyword.key for keyword in call.kwargs}


def test_every_code_in_a_template_exists_and_is_given_its_arguments():
    for code, given in calls_of_t():
        topic, _, name = code.partition(".")
        assert given == {each for _, each, _, _ in string.Formatter().parse(entries_of(topic)[name]["en"]) if each}, (
            code
        )


def test_no_entry_of_the_page_is_unused():
    assert {code for code, _ in calls_of_t() if code.startswith("page.")} == {
        f"page.{name}" for name in entries_of("page")
    }
    source = "".join(path.read_text() for path in WEB.rglob("*.py"))
    assert set(re.findall(r'"web\.([\w-]+)"', source)) == entries_of("web").keys()
    assert set(re.findall(r"\bnames\.(\w+)", "".join(TEMPLATES))) == templates_in("en").globals["names"].keys()


def test_every_value_has_a_name():
    names = templates_in("zh").globals["names"]
    enums = {"status": Status, "outcome": Outcome, "claim": ClaimKind, "check": Check, "role": Role, "match": Match}
    enums |= {"state": ReportState, "request": RequestState, "draft": DraftState, "change": ChangeKind}
    enums |= {"action": Action, "task": Task, "basis": Basis, "draft_fate": Fate}
    for kind, values in {**enums, "runner": RunnerKind, "needs": NEEDS, "kind": ReportKind}.items():
        assert names[kind].keys() == set(values), kind
    assert names["difference"].keys() >= set(KINDS) and names["fact"].keys() >= vars(Corrections()).keys()


def test_every_fact_that_is_read_from_the_examples_has_a_name():
    posts = [Post(path.read_text()) for path in EXAMPLES.iterdir()]
    found = {fact.name for post in posts for fact in read(Report("key", "post.txt", "", b"", (post,))).facts}
    assert {"version", "kind"} <= found <= templates_in("en").globals["names"]["fact"].keys()


def test_a_printed_message_is_in_the_visitors_language_and_escaped():
    message = Message("web.same-login", name=verbatim("<b>"))
    printed = templates_in("zh").from_string('{{ message }} {{ t("page.acting-as", user=message) }}')
    assert printed.render(message=message).count("两个名为 &lt;b&gt; 的账号") == 2


def test_the_chinese_page_has_no_english_sentence(sqlite):
    file_bug(sqlite, "回退", {"2.3.0": "pass", "2.3.2": "mismatch"})
    file_bug(sqlite, "缺少模型", None)
    with sqlite.write() as connection:
        title = Message("title.fault", operators="Resize", symptom=Message("title.wrong-values"))
        set_fields(connection, 1, title=title)
    refresh(sqlite, [1])
    with serving(sqlite) as site:
        assert texts(site.get("/bugs?lang=zh"), ".matrix .name")[0] == "Resize：数值错误"
        assert texts(site.get("/search?q=Resize：数值错误"), ".result h2 a") == ["#1 Resize：数值错误"]
        site.submit("/bugs/1/edit", do="correct", needs_board="no", claim_kind="works", claim_version="2.3.0")
        paths = "/ /bugs /bugs/1 /bugs/2 /bugs/1/runs /reports/1 /reports/2 /search?q=resize /release /runners /add"
        paths += " /inbox /score /history /bugs/1/history"
        refusals = (
            "/bugs/9 /bugs?status=x /bugs?track=x /release?before=x /requests/9 /bugs?page=x /inbox?kind=x /rerun"
        )
        answers = [*map(site.get, f"{paths} {refusals}".split()), site.submit("/bugs/1/edit", do="merge", other="1")]
    statuses = [answer.status_code for answer in answers]
    assert statuses == [*[200] * len(paths.split()), 404, 400, 400, 400, 404, 422, 400, 405, 400]
    for answer in answers:
        shown = re.sub(
            r"<textarea.*?</textarea>|<pre class=.draft.*?</pre>|<code>.*?</code>|<[^>]*>|English",
            "|",
            answer.text,
            flags=re.DOTALL,
        )
        assert re.findall(r"[A-Za-z]+ [a-z]{2,}\b", shown) == [], answer.url


def test_a_title_that_was_only_shown_in_chinese_is_not_saved_over_the_bugs(sqlite):
    file_bug(sqlite, "A bug", None)
    with sqlite.write() as connection:
        set_fields(connection, 1, title=Message("title.wrong-values"))
    refresh(sqlite, [1])
    with serving(sqlite) as site:
        assert site.get("/bugs/1?lang=zh").text.count('value="数值错误"') == 2
        site.submit("/bugs/1/edit", do="correct", title="数值错误", title_shown="数值错误", version="2.3.0")
        bug = site.get("/api/bugs/1").json()
        assert (bug["title"], bug["reports"][0]["version"]) == ("wrong values", "2.3.0")


def test_the_language_follows_the_browser_until_one_is_chosen(sqlite):
    with serving(sqlite) as site:
        assert "Is it known?" in site.get("/").text
        site.headers["accept-language"] = "fr, zh-TW;q=0.8, en;q=0.5"
        assert "这是已知问题吗" in site.get("/").text
        site.get("/bugs?lang=en")
        assert "Is it known?" in site.get("/").text
