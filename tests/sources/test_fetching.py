"""Against loopback servers only. `foreign` stands for every host that is not the source's own."""

import gzip
import json
import time
from contextlib import closing
from datetime import date

import httpx
import pytest

from tests.sources.samples import zipped
from tests.support.forum_servers import Discourse, Discuz, GitHub, Reply, Said, Server, as_json, redirect
from tests.support.models import BILINEAR, HEALTHY
from tests.support.screenshots import photograph, screenshot
from triage.errors import InputError, TriageError
from triage.reading.screenshots import text_of_screenshots
from triage.settings import Settings
from triage.sources import limits
from triage.sources.entry import read_source
from triage.sources.forums.addresses import origin_of
from triage.sources.forums.client import SiteClient
from triage.sources.forums.forum import Site

THREAD_PATHS = {Discuz: "/thread-7-2-1.html", Discourse: "/t/it-fails/7/3", GitHub: "/acme/npu/issues/7"}


def serving(kind):
    @pytest.fixture
    def server():
        with kind() as running:
            yield running

    return server


discuz, discourse, github, foreign = map(serving, (Discuz, Discourse, GitHub, Server))


@pytest.fixture(params=THREAD_PATHS)
def site(request):
    with request.param() as running:
        running.threads[7] = ("转换失败", [Said("asker", "It fails.")])
        yield running


def fetch(site, path=None, attachments=(), **settings):
    url = site.url + (path or THREAD_PATHS[type(site)])
    return read_source(url, attachments, Settings(github_api=site.url, **settings))


def lock(site):
    """Makes it need credentials, and gives the settings that hold them."""
    site.cookie, site.key, site.token = "x_auth=s3cret", ("triage", "s3cret"), "s3cret"
    secrets = {"forum_cookies": {site.host: "x_auth=s3cret"}, "discourse_keys": {site.host: "triage:s3cret"}}
    return {**secrets, "github_token": "s3cret"}


def test_every_page_is_read_in_order(site):
    replies = [Said(f"user{n}", f"回复 {n}\n    x = {n}", "2025-04-05") for n in range(44)]
    site.per_page = 15
    site.threads[7][1].extend(replies)
    report = fetch(site)
    assert report.title == "转换失败"
    assert [post.text for post in report.posts] == ["转换失败\n\nIt fails.", *(said.text for said in replies)]
    assert (report.posts[-1].author, report.posts[-1].posted_on) == ("user43", date(2025, 4, 5))


def test_a_new_reply_keeps_the_key(site):
    before = fetch(site)
    site.threads[7][1].append(Said("staff", "> It fails.\n\nFixed in 2.3.2."))
    after = fetch(site)
    assert after.key == before.key
    assert [post.text for post in after.posts] == [before.posts[0].text, "Fixed in 2.3.2."]


def test_a_login_wall_names_the_setting_that_opens_it(site):
    credentials = lock(site)
    setting = {Discuz: "forum_cookies", Discourse: "discourse_keys", GitHub: "TRIAGE_GITHUB_TOKEN"}[type(site)]
    with pytest.raises(InputError, match=setting):
        fetch(site)
    assert fetch(site, **credentials).title == "转换失败"


def test_a_deleted_thread_is_bad_input(site):
    site.threads.clear()
    with pytest.raises(InputError, match="does not exist"):
        fetch(site)


@pytest.mark.parametrize("status", [200, 403])
def test_a_block_page_is_not_an_empty_thread(site, status):
    site.interruptions.append(Reply(b"<html><script>challenge()</script></html>", status))
    with pytest.raises(TriageError, match="block") as raised:
        fetch(site)
    assert raised.value.exit_status == 1


def test_offline_contacts_nothing(site, monkeypatch):
    monkeypatch.setenv("TRIAGE_OFFLINE", "1")
    with pytest.raises(TriageError, match="TRIAGE_OFFLINE"):
        fetch(site)
    assert site.requests == []


def test_a_proxy_that_cannot_be_used_is_named(foreign, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks://{foreign.host}")
    with pytest.raises(TriageError, match="ALL_PROXY"):
        fetch(foreign, "/net.onnx")
    assert foreign.requests == []


def test_a_foreign_host_is_fetched_only_when_allowed_and_never_sees_credentials(site, foreign):
    credentials = lock(site)
    foreign.files = {"/a.onnx": HEALTHY, "/b.onnx": BILINEAR}
    site.files["/b.onnx"] = redirect(f"{foreign.url}/b.onnx")
    site.threads[7][1].append(Said("asker", f"{foreign.url}/a.onnx，还有 {site.url}/b.onnx."))
    report = fetch(site, allowed_hosts=["127.0.0.1", f"https://{foreign.host}"], **credentials)
    assert (foreign.requests, report.attachments) == ([], {})
    assert ["allowed_hosts" in str(note) for note in report.unfetched] == [True, True]
    report = fetch(site, allowed_hosts=[foreign.host], **credentials)
    assert (report.attachments, report.unfetched) == ({"a.onnx": HEALTHY, "b.onnx": BILINEAR}, ())
    assert not any("s3cret" in str(request.headers) for request in foreign.requests)


def test_a_thread_may_not_redirect_to_a_foreign_host(site, foreign):
    site.interruptions.append(redirect(f"{foreign.url}/"))
    with pytest.raises(InputError, match="allowed_hosts"):
        fetch(site)
    assert foreign.requests == []


def test_a_posted_link_cannot_borrow_the_credentials(site):
    credentials = lock(site)
    site.files["/admin/backup.tar.gz"] = Reply(status=403)
    link = '<a class="attachment" href="/uploads/%2e%2e/admin/backup.tar.gz">b.tar.gz</a>'
    site.threads[7][1].append(Said("asker", f"{site.url}/admin/backup.tar.gz", extra={"cooked": link}))
    fetch(site, **credentials)
    asked = [request for request in site.requests if "backup" in request.path]
    assert asked
    assert not any("s3cret" in str(request.headers) for request in asked)


@pytest.mark.parametrize("site", [Discuz, Discourse], indirect=True)
def test_uploads_are_fetched_with_credentials_and_failures_are_listed(site, foreign):
    foreign.files["/x"] = b"pass"
    files = {"case.zip": zipped({"net.onnx": HEALTHY}), "demo.mp4": b"film", "run.py": redirect(f"{foreign.url}/x")}
    files |= {"gone.onnx": Reply(status=404), "wall.pt": b"<html>Log in", "bad.zip": zipped({"../x": b"x"})}
    site.threads[7][1].extend([Said("asker", "Files:", files=files), Said("asker", "New:", files={"run.py": b"new"})])
    report = fetch(site, allowed_hosts=[foreign.host], **lock(site))
    assert report.attachments == {"net.onnx": HEALTHY, "run.py": b"pass", "run-2.py": b"new"}
    why = {each.name: str(each.why) for each in report.unfetched}
    assert why.keys() == {"gone.onnx", "wall.pt", "bad.zip"}
    assert "404" in why["gone.onnx"] and "web page" in why["wall.pt"] and "outside" in why["bad.zip"]
    asked = " ".join(f"{request.path} {request.query}" for request in site.requests)
    assert ("7-1-0" in asked, "7-1-1" in asked) == (True, False), "the archive, and not the film"
    assert "s3cret" not in str(foreign.requests[0].headers)


def test_the_screenshots_of_whoever_opened_a_thread_are_read(site, foreign):
    site.files["/up/own.png"], site.files["/up/photo.jpg"] = screenshot("Segmentation fault"), photograph()
    addresses = [f"{site.url}/up/own.png", f"{site.url}/up/photo.jpg", f"{foreign.url}/far.png"]

    def showing(author, addresses):
        tags = "".join(f'<img src="{each}">' for each in addresses)
        return Said(author, f"See {tags}", extra={"cooked": tags} if isinstance(site, Discourse) else {})

    site.threads[7] = ("Fails", [showing("asker", addresses), showing("other", [f"{site.url}/up/other.png"])])
    if isinstance(site, Discuz):
        page = httpx.get(f"{site.url}/forum.php?mod=viewthread&tid=7", trust_env=False).content
        site.files["/forum.php"] = page.replace(b"&lt;", b"<").replace(b"&gt;", b">").replace(b"&quot;", b'"')
    report = fetch(site)
    assert report.attachments.keys() == {"own.png", "own.png.from-picture.txt"}
    assert text_of_screenshots(report) == "Segmentation fault"
    assert [each.name for each in report.unfetched] == ["far.png"]
    assert not foreign.requests and "/up/other.png" not in [request.path for request in site.requests]


def test_files_attached_by_hand_join_a_fetched_thread(site, tmp_path):
    (tmp_path / "net.onnx").write_bytes(HEALTHY)
    assert fetch(site, attachments=[tmp_path / "net.onnx"]).attachments == {"net.onnx": HEALTHY}


def test_discuz_gives_one_report_for_a_saved_page_and_any_address(discuz, read):
    discuz.threads[7] = ("转换失败", [Said("asker", "one\ntwo"), Said("staff", "three"), Said("asker", "four")])
    first = fetch(discuz)
    by_post = fetch(discuz, "/forum.php?mod=redirect&goto=findpost&pid=7002")
    assert (by_post.key, by_post.posts) == (first.key, first.posts)
    discuz.files["/npu/7.html"] = page = first.raw.split(b"</html>")[0]
    assert fetch(discuz, "/npu/7.html").posts == first.posts
    saved = read({"page.html": page})
    assert (saved.key, saved.posts) == (first.key, first.posts[:2])
    assert saved.unfetched[0].why.code == "source.other-pages"


def test_a_named_encoding_holds_for_a_fetched_page(discuz):
    discuz.files["/forum.php"] = '<html><p id="postmessage_1">Ошибка</p>'.encode("koi8-r")
    report = read_source(discuz.url + THREAD_PATHS[Discuz], (), Settings(), "koi8-r")
    assert report.posts[0].text == "Ошибка"


def test_discuz_paging_ends_when_a_page_repeats(discuz):
    discuz.files["/forum.php"] = b'<html><p id="postmessage_1">Same</p><div class="pg"><a class="nxt">More</a></div>'
    assert [post.text for post in fetch(discuz).posts] == ["Same"]
    assert len(discuz.requests) == 2


def test_discourse_leaves_out_quotations_and_whispers_and_can_do_without_markdown(discourse):
    cooked = (
        '<aside class="quote" data-post="1"><blockquote>Fails.</blockquote></aside>\n'
        '<p>Try <img class="emoji" alt=":x:"></p>\n<pre><code>if a:\n\tb()\n</code></pre>'
    )
    said = [
        Said("asker", "Fails. ![a|9x9](upload://a.png)"),
        Said("staff", '[quote="asker, post:1, topic:7"]\nFails.\n[/quote]\nSince when?'),
        Said("staff", "For staff only.", extra={"post_type": 4}),
        Said("staff", "", extra={"raw": None, "cooked": cooked}),
    ]
    discourse.threads[7] = ("Pad", said)
    report = fetch(discourse)
    expected = ["Pad\n\nFails. [image]", "Since when?", "Try :x:\n```\nif a:\n\tb()\n```"]
    assert [post.text for post in report.posts] == expected
    assert json.loads(report.raw)[0]["title"] == "Pad"


def test_github_follows_a_transfer_and_fetches_files_but_not_the_pictures_of_others(github):
    text = f"[run.log]({github.url}/user-attachments/files/5/run.log)\r\n<img src='{github.url}/a.png'>"
    github.threads[9] = ("Pad", [Said("asker", None, extra={"user": None}), Said("staff", text)])
    github.files["/repos/acme/npu/issues/7"] = redirect("/repos/acme/npu/issues/9", 301)
    github.files["/user-attachments/files/5/run.log"] = b"E build"
    report = fetch(github)
    assert [(post.author, post.text[-7:]) for post in report.posts] == [(None, "Pad"), ("staff", "[image]")]
    assert report.attachments == {"run.log": b"E build"}
    assert "/a.png" not in [request.path for request in github.requests]


@pytest.mark.parametrize(("status", "cause"), [(410, "is deleted"), (401, "valid token")])
def test_github_refusals_are_explained(github, status, cause):
    github.interruptions.append(as_json({}, status))
    with pytest.raises(InputError, match=cause):
        fetch(github)


def test_an_address_may_be_a_file_but_not_any_page(foreign):
    foreign.files = {"/net.onnx": HEALTHY, "/news": b"<html><p>News"}
    assert fetch(foreign, "/net.onnx").attachments == {"net.onnx": HEALTHY}
    with pytest.raises(InputError, match="is not a Discuz! thread"):
        fetch(foreign, "/news")


class TestClient:
    @pytest.fixture
    def pauses(self):
        return []

    @pytest.fixture
    def client(self, foreign, pauses):
        foreign.files["/"] = b"done"
        with closing(SiteClient(Site([origin_of(foreign.url)]), Settings(), pauses.append)) as client:
            yield client

    def test_retries_wait_as_long_as_the_site_asks(self, client, foreign, pauses):
        past = {"Retry-After": "Wed, 01 Jan 2020 00:00:00 GMT"}
        foreign.interruptions += [Reply(status=429, headers={"Retry-After": 7}), Reply(status=503, headers=past)]
        foreign.interruptions.append(Reply(b"cut", headers={"Content-Length": 9}))
        assert client.get(foreign.url).body == b"done"
        assert pauses == [7, 0, 2]

    def test_a_long_wait_is_reported_and_not_sat_out(self, client, foreign, pauses):
        spent = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3600}
        foreign.interruptions.append(Reply(status=403, headers=spent))
        with pytest.raises(TriageError, match=r"rate limit.*Try again in"):
            client.get(foreign.url)
        assert pauses == []

    def test_retries_end(self, client, foreign):
        foreign.files["/"] = Reply(status=502)
        with pytest.raises(TriageError, match="HTTP 502") as raised:
            client.get(foreign.url)
        assert (raised.value.exit_status, len(foreign.requests)) == (1, limits.MAX_ATTEMPTS)

    def test_silence_times_out(self, foreign, pauses):
        foreign.files["/"] = Reply(hangs=True)
        client = SiteClient(Site([origin_of(foreign.url)]), Settings(fetch_timeout=0.05), pauses.append)
        with closing(client), pytest.raises(TriageError, match=r"no answer within 0\.05 s"):
            client.get(foreign.url)

    def test_a_post_that_may_have_arrived_is_not_sent_again(self, client, foreign):
        foreign.interruptions += [Reply(status=429), Reply(status=502)]
        with pytest.raises(TriageError, match="HTTP 502"):
            client.post(foreign.url, data={"message": "hi"})
        assert [request.body for request in foreign.requests] == [b"message=hi"] * 2

    def test_session_cookies_go_back_to_their_origin(self, client, foreign):
        foreign.interruptions.append(Reply(status=302, headers={"Location": "/", "Set-Cookie": "salt=1; Path=/"}))
        client.get(foreign.url)
        assert [request.headers["Cookie"] for request in foreign.requests] == [None, "salt=1"]

    @pytest.mark.parametrize(
        ("reply", "cause"),
        [
            (redirect("/"), "redirects more than"),
            (redirect("http://["), "neither the source's host"),
            (Reply(headers={"Content-Length": 1 << 40}), "larger than"),
            (Reply(gzip.compress(bytes(9 * limits.MB)), headers={"Content-Encoding": "gzip"}), "larger than"),
            (Reply(b"x", headers={"Content-Encoding": "gzip, gzip"}), "not asked for"),
        ],
    )
    def test_a_hostile_answer_is_refused(self, client, foreign, reply, cause):
        foreign.files["/"] = reply
        with pytest.raises(TriageError, match=cause):
            client.get(foreign.url)
