"""The page as staff use it: Chromium, `triage serve`, `triage worker` and real toolkits."""

import shutil
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.browser import opened
from tests.support.casebook import file_bug
from tests.support.desk import EXAMPLES, ROOT
from tests.support.status_page import served_by_command, serving
from tests.support.workers import running_worker
from triage.workflows.replies.drafting import draft_replies

CUSTOMERS_LOG = """I rknn-toolkit2 version: 2.3.2
I OpFusing 0:  12%|██▍                 | 12/100 [00:00<00:00, 310.44it/s]
Ruler: reduce_reshape_op_around_concat
Op type: Concat
Op name: /angle_head/Concat_4
E build: Traceback (most recent call last):
  File "rknn/api/graph_optimizer.py", line 2201, in rknn.api.graph_optimizer.GraphOptimizer.fuse_ops
  File "rknn/api/ir_graph.py", line 1688, in rknn.api.ir_graph.IRGraph.remove_node
KeyError: '/angle_head/Sin_output_0_rs'
"""
_WORK_MS = 600_000


def copied_reply(page, button):
    # The page's script runs only when all of it has come.
    page.wait_for_load_state()
    page.get_by_role("button", name=button, exact=True).click()
    # Unlike the tick on the button, this stays.
    expect(page.locator("[data-copy][type=button]")).to_have_attribute("data-label", button)
    return page.evaluate("navigator.clipboard.readText()")


def test_from_a_pasted_post_to_its_verdict(chromium, desk, toolkits):
    desk.borrow(toolkits, "2.3.0", "2.3.2")
    with served_by_command(desk) as site, opened(chromium, site, locale="zh-CN") as page:
        page.goto("/")
        page.get_by_role("navigation").get_by_role("link", name="添加帖子").click()
        page.get_by_label("帖子的网址或正文").fill((EXAMPLES / "upsampling-post.txt").read_text())
        page.get_by_role("button", name="添加并运行").click()
        expect(page.get_by_text("后台任务未在运行")).to_be_visible()
        with running_worker(desk, TRIAGE_OFFLINE="1"):
            expect(page.locator(".progress .status:is(.done, .failed)")).to_be_visible(timeout=_WORK_MS)
        expect(page.locator(".result")).to_contain_text("已在 2.3.2 修复；在 2.3.0 上失败。")
        page.locator(".result a").click()
        expect(page.locator(".timeline")).to_contain_text("据称已修复 实测证实")
        expect(page.locator(".graph .operator .title")).to_have_text(["Resize"])
        expect(page.locator(".maps figcaption")).to_have_text(["期望值", "实际值", "差值"])
        expect(page.locator("#workarounds")).to_contain_text("optimization_level=2")
        assert "rknn-toolkit2 2.3.2 已修复" in copied_reply(page, "复制")
        with page.expect_download() as download:
            page.get_by_role("link", name="复现用例").click()
        assert "bug-1/repro.py" in zipfile.ZipFile(download.value.path()).namelist()


def test_from_a_pasted_error_to_the_bug_and_its_reply(chromium, desk, toolkits):
    desk.borrow(toolkits, "2.3.2")
    for name in ("maxpool-3d", "concat-repeated-input"):
        shutil.copytree(ROOT / "reproducers" / name, desk.folder / "corpus" / name)
    desk.run("import", desk.folder / "corpus")
    desk.run("rerun")
    with served_by_command(desk) as site, opened(chromium, site, locale="en-GB") as page:
        page.goto("/")
        page.get_by_role("textbox", name="Search").fill(CUSTOMERS_LOG)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("This error is known.")
        page.locator(".result a").first.click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("Concat")
        expect(page.locator(".verdict")).to_contain_text("Fails on 2.3.2: KeyError")
        reply = copied_reply(page, "Copy")
        assert "disable_rules=['reduce_reshape_op_around_concat']" in reply and "Your model" not in reply
        page.go_back()
        expect(page.get_by_role("heading", level=1)).to_have_text("This error is known.")


@pytest.mark.parametrize("locale", ["en-US", "zh-CN"])
def test_no_page_is_wider_than_a_phone(chromium, sqlite, locale):
    runs = dict.fromkeys(("1.6.0", "2.1.0", "2.2.0", "2.3.0", "2.3.2"), "mismatch") | {"2.5.0": "pass"}
    draft_replies(sqlite, [file_bug(sqlite, "Resize_" * 30, runs, log="x" * 500, fixed_in="2.3.2")])
    with serving(sqlite) as site, opened(chromium, site, locale=locale, viewport={"width": 360, "height": 640}) as page:
        site.submit("/add", text="y" * 300)
        paths = "/ /bugs /bugs/1 /bugs/1/runs /reports/1 /search?q=resize /release /runners /add /requests/1 /api"
        for path in paths.split():
            assert page.goto(path).status == 200, path
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_filters_are_kept_in_the_address_and_forms_work(chromium, sqlite):
    file_bug(sqlite, "Mended", {"2.3.0": "error", "2.3.2": "pass"})
    draft_replies(sqlite, [file_bug(sqlite, "Still there", {"2.3.2": "crash"}, ("Conv",))])
    with serving(sqlite) as site, opened(chromium, site) as page:
        page.goto("/bugs")
        page.get_by_label("Operator").select_option("Conv")
        page.wait_for_url("**/bugs?operator=Conv")
        expect(page.locator(".matrix .name")).to_have_text(["Still there"])
        page.get_by_role("link", name="Still there").click()
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#reply")).to_contain_text("Approved; paste it")
        page.get_by_role("textbox", name="Note").fill("Told the NPU team")
        page.get_by_role("button", name="Add note").click()
        expect(page.locator("#notes li")).to_contain_text("Told the NPU team")
        page.wait_for_load_state()
        page.get_by_label("Language").select_option("zh")
        expect(page.locator("#reply-text")).to_contain_text("实测结果")
