"""A kind of forum is one class and one entry in the registry."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.desk import ROOT
from tests.support.forum_servers import Server, as_json
from triage.domain.report import Post
from triage.settings import Settings
from triage.sources.entry import read_source
from triage.sources.forums import registry
from triage.sources.forums.client import SiteClient
from triage.sources.forums.forum import Forum, ListAddress, Listed, ListPage, Refused, ThreadAddress
from triage.sources.forums.registry import forum_of
from triage.sources.forums.requests import send_reply
from triage.sources.thread import Thread
from triage.store import tables
from triage.workflows.service.watching import poll, watch


class Notes(Forum):
    name = "notes"
    markup = "markdown"
    takes_replies = True

    def thread_at(self, url, origin, settings):
        number = url.partition("/notes/")[2]
        return ThreadAddress(self, origin, "/", int(number)) if number.isdecimal() else None

    def list_at(self, url, origin, settings):
        return ListAddress(ThreadAddress(self, origin, "/", 0)) if url.endswith("/notes") else None

    def url_of(self, address):
        return f"{address.base}notes/{address.number}"

    def fetch_thread(self, client, address):
        answer = client.get(self.url_of(address))
        texts = answer.parsed(list[str])
        return Thread(texts[0], tuple(map(Post, texts)), answer.body, address.key)

    def list_page(self, client, address, page):
        counts = client.get(f"{address.threads.base}notes").parsed(dict[int, int])
        return ListPage([Listed(number, str(count), None) for number, count in counts.items()], has_next=False)

    def check_can_post(self, address, settings):
        pass

    def post_reply(self, client, address, text, token):
        send_reply(client, address.origin, self.url_of(address), text=f"{text} ({token})")
        return self.url_of(address)


class NotesServer(Server):
    def answer(self, request):
        if request.path == "/notes":
            return as_json({number: len(texts) for number, texts in self.threads.items()})
        texts = self.threads[int(request.path.removeprefix("/notes/"))]
        if request.body:
            texts.append(json.loads(request.body)["text"])
        return as_json(texts)


@pytest.fixture
def notes(monkeypatch):
    monkeypatch.setattr(registry, "FORUMS", [*registry.FORUMS, Notes()])
    with NotesServer() as server:
        server.threads = {4: ["Pad fails"], 5: ["Resize fails", "Mine too"]}
        yield server


def test_a_new_forums_thread_is_read_and_answered(notes):
    report = read_source(f"{notes.url}/notes/4", (), Settings())
    assert (report.key, report.posts) == (f"notes:{notes.host}/4", (Post("Pad fails"),))
    assert forum_of(report.key).takes_replies
    address = registry.thread_address(report.source, Settings())
    with closing(SiteClient(address.site(Settings()), Settings())) as client:
        assert not address.forum.holds_reply(client, address, "f00d")
        assert address.forum.post_reply(client, address, "Fixed in 2.3.2", "f00d") == report.source
        assert address.forum.holds_reply(client, address, "f00d")


def test_a_new_forum_is_watched(notes, desk):
    with desk.workspace(TRIAGE_WATCH_DELAY="off") as workspace:
        watch_id = watch(workspace.database, workspace.settings, f"{notes.url}/notes")
        assert poll(workspace, watch_id) == 2
        notes.threads[4].append("Still")
        assert poll(workspace, watch_id) == 1
        with workspace.database.read() as connection:
            sources = {row.source for row in connection.execute(tables.reports.select())}
    assert sources == {f"{notes.url}/notes/4", f"{notes.url}/notes/5"}


def test_a_reports_key_tells_its_forum():
    found = [forum_of(key) for key in ("discuz:a/1", "discourse:a/1", "github:a/b/c/1", "content:ab", "probe:Add")]
    facts = [forum and (forum.markup, forum.takes_replies) for forum in found]
    assert facts == [("bbcode", False), ("markdown", True), ("markdown", True), None, None]


def test_nothing_is_posted_to_a_forum_that_takes_no_replies(notes):
    address = registry.thread_address(f"{notes.url}/thread-7-1-1.html", Settings())
    with pytest.raises(Refused, match="Paste the reply"):
        address.forum.check_can_post(address, Settings())
    assert notes.requests == []


def test_the_registry_loads_no_heavy_library():
    script = "import sys, triage.sources.forums.registry; print({'httpx', 'selectolax', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "set()"
