"""Answered threads and documents are found across languages, and only what is public and close enters a draft."""

import io
from pathlib import Path

import platformdirs
import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from tests.support.forms import reply_form
from tests.support.needs import lacking
from tests.support.status_page import serving, texts
from triage.domain.report import Post, Report
from triage.store.derived.passages import threads_to_index
from triage.workflows.add import add
from triage.workflows.earlier.indexing import update_index
from triage.workflows.earlier.keys import Keys
from triage.workflows.earlier.searching import closest_passages
from triage.workflows.replies.reply import draft_reply
from triage.workflows.service.forgetting import forget

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PUBLIC = "https://github.com/airockchip/rknn-toolkit2/issues/"
THREADS = {
    1: ("The fan of my board is far too loud", "How can I make the cooling quieter?", "Lower its PWM duty."),
    2: ("Licence for commercial products", "May we sell a device with this in it?", "Ask the sales office."),
    3: ("Camera image is upside down", "The sensor is mounted the other way round.", "Set the flip control."),
}


def thread(number, title, question, answer=None, site=PUBLIC):
    posts = (Post(f"{title}\n\n{question}", "customer"), *([Post(answer, "support")] if answer else []))
    return Report(f"github:{site}{number}", f"{site}{number}", title, b"", posts)


def with_history(workspace, site=PUBLIC):
    for number, texts_of_it in THREADS.items():
        add(workspace, thread(number, *texts_of_it, site=site), [])
    return workspace


@pytest.fixture
def by_meaning(desk):
    kept = Path(platformdirs.user_cache_dir("rknn-triage-tests")) / "embeddings"
    kept.mkdir(parents=True, exist_ok=True)
    desk.cache.mkdir()
    (desk.cache / "embeddings").symlink_to(kept)
    with desk.workspace(TRIAGE_EMBEDDING_MODEL=MODEL) as workspace:
        if why := Keys(workspace, may_download=True).why_by_words:
            lacking(str(why))
        yield workspace


def pdf(*pages):
    writer, file = PdfWriter(), io.BytesIO()
    font = DictionaryObject(
        {NameObject(f"/{k}"): NameObject(f"/{v}") for k, v in {"Subtype": "Type1", "BaseFont": "Helvetica"}.items()}
    )
    for text in pages:
        page, content = writer.add_blank_page(600, 800), ContentStream(None, writer)
        page[NameObject("/Resources")] = DictionaryObject(
            {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
        )
        content.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("question", "found"), [("风扇噪音太大", 1), ("可以商用吗，需要授权吗", 2), ("摄像头画面是倒的", 3)]
)
def test_a_chinese_question_finds_the_english_answer(by_meaning, question, found):
    (closest,) = closest_passages(with_history(by_meaning), question, 1)
    assert (closest.report_id, closest.text) == (found, THREADS[found][2])


@pytest.mark.parametrize(
    ("site", "question", "is_linked"),
    [
        (PUBLIC, "The fan of the board is too loud", True),
        (PUBLIC, "My board is hot", False),
        ("https://github.com/acme/private/issues/", "The fan of the board is too loud", False),
    ],
)
def test_only_a_close_and_public_thread_is_linked_and_none_of_its_words(by_meaning, site, question, is_linked):
    added = add(
        with_history(by_meaning, site), thread(9, question, "How do I get the cooling quieter?" * is_linked), []
    )
    reply = draft_reply(by_meaning.database, added.bugs[0].id)
    assert (f"{site}1" in reply.text, "PWM" in reply.text, reply.needs_person) == (is_linked, False, True)


def test_without_the_model_staff_still_see_the_closest_by_words_until_it_is_forgotten(desk):
    with desk.workspace() as workspace:
        added = add(with_history(workspace), thread(9, *THREADS[1][:2]), [])
        assert PUBLIC not in draft_reply(workspace.database, added.bugs[0].id).text
        with serving(workspace.database) as site:
            assert "Lower its PWM duty." in texts(site.get("/reports/4"), "#earlier li")[0]
            assert 1 in [each.report_id for each in closest_passages(workspace, "loud fan", 5)]
            forget(workspace.database, 1, "staff")
            page = site.get("/reports/4")
            assert page.status_code == 200 and "PWM" not in page.text
        update_index(workspace)
        assert 1 not in [each.report_id for each in closest_passages(workspace, "loud fan", 5)]


def test_documents_are_indexed_by_section_and_page_and_a_bad_one_is_named(desk):
    desk.write("docs/faq.md", "# Cooling\nLower the fan's duty.\n```\n# not a heading\n```\n## 许可\n商用请联系销售。")
    desk.write("docs/sub/guide.pdf", pdf("Contents", "The watchdog restarts a stuck NPU."))
    desk.write("docs/broken.pdf", b"%PDF-1.4 nothing")
    desk.write("docs/links.toml", '"sub/guide.pdf" = "https://example.com/guide.pdf"')
    desk.variables["TRIAGE_DOCUMENTS_FOLDER"] = str(desk.folder / "docs")
    indexed = desk.json("answers", "index", status=1)
    assert (indexed["passages"], indexed["by_meaning"], "broken.pdf" in indexed["unread"][0]) == (4, False, True)

    def found(words):
        return [(each["title"], each["link"]) for each in desk.json("answers", "search", words)]

    assert found("watchdog") == [("guide, p. 2", "https://example.com/guide.pdf#page=2")]
    assert found("商用") == [("许可", None)]
    for name in ("faq.md", "broken.pdf"):
        (desk.folder / "docs" / name).unlink()
    assert (desk.json("answers", "index")["passages"], found("商用")) == (2, [])
    desk.write("docs/links.toml", '"sub/guide.pdf" = "javascript:alert(1)"')
    assert "links.toml must give an address" in desk.run("answers", "index", status=2).stderr


def test_threads_that_are_indexed_are_not_due_again(desk):
    with desk.workspace() as workspace:
        workspace.settings.embedding_model = "off"
        for number in (1, 2):
            added = add(
                workspace,
                Report(f"content:{number}", "post", "Cores", b"", (Post(f"How do I use {number} cores?"),)),
                [],
            )
            with serving(workspace.database) as site:
                reply_form(site, f"/reports/{added.report_id}").send(do="pasted", text="Set the mask.")
        assert update_index(workspace).passages == 2
        with workspace.database.read() as connection:
            assert threads_to_index(connection, "") == {}
