"""The README's commands work as written, and the manual names nothing that is not there."""

import re
import shlex
import subprocess

import pytest

from tests.releases.interface import commands
from tests.support.desk import EXAMPLES, ROOT
from tests.support.status_page import served_by_command
from tests.support.workers import running_worker
from triage.settings import Settings

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def shell_lines(text):
    lines = [line for block in SHELL_BLOCK.findall(text) for line in block.replace("\\\n", " ").splitlines()]
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def test_the_readme_from_top_to_bottom(desk, toolkits):
    desk.borrow(toolkits, "2.3.0", "2.3.2")
    (desk.folder / "examples").symlink_to(EXAMPLES)
    printed = {}
    for program, *arguments in shell_lines(README):
        if program == "scripts/demo":
            environment = desk.environment(TRIAGE_HOME=str(desk.folder / "demo"))
            printed["demo"] = subprocess.check_output(ROOT / program, env=environment, text=True)
        elif program == "triage":
            if arguments == ["rerun"]:
                # The intermittent crash with its hundreds of runs, and the hunted bugs, have tests of their own.
                bugs = [bug for bug in desk.json("list") if "triage hunt" not in bug["description"]]
                arguments += [f"--bug={bug['id']}" for bug in bugs if "aborts some builds" not in bug["title"]]
                assert len(arguments) == len(bugs)
            printed[arguments[0]] = desk.run(*arguments).stdout
        else:
            # The one that runs this test, and the one that only sets the PATH.
            assert [program, *arguments] in (["scripts/test"], ["source", ".venv/bin/activate"])

    assert "GridSample converts on" in printed["demo"]
    assert "`disable_rules=['convert_reducemean_to_einsum']` to rknn.config(). Verified" in printed["demo"]
    assert "2 separate faults" in printed["demo"] and "Use the mended model" in printed["demo"]
    assert "Bug 1: Resize (linear): wrong values" in printed["add"]
    assert "2.3.2 已修复" in printed["reply"]
    assert [desk.run_script(version, desk.folder / "bug-1").returncode for version in ("2.3.0", "2.3.2")] == [1, 0]
    assert {"fixed", "regressed", "open", "needs-runner"} <= set(printed["list"].split())

    assert "`triage serve`" in README
    assert "`triage worker`" in README
    with served_by_command(desk) as visitor, running_worker(desk) as worker:
        worker.until(lambda: worker.events("listening"))
        assert "Resize (linear): wrong values" in visitor.get("/bugs/1").text


@every_page
def test_each_command_and_flag_exists(page):
    text, known = page.read_text(), dict(commands())
    inline = [span.split() for span in re.findall(r"`(triage [^`]+)`", SHELL_BLOCK.sub("", text))]
    for words in (line[line.index("triage") :] for line in shell_lines(text) + inline if "triage" in line):
        command = max((each for each in known if list(each) == words[: len(each)]), key=len)
        rest = words[len(command) :]
        if any(len(other) > len(command) and other[: len(command)] == command for other in known):
            assert not rest or not re.fullmatch("[a-z]+", rest[0]), words
        assert {word.partition("=")[0] for word in rest if word.startswith("--")} <= known[command] | {"--help"}, words


@every_page
def test_each_setting_exists(page):
    elsewhere = re.findall(r"TRIAGE_[A-Z_]+", "".join(map(_text, ["triage/locations.py", "docker-compose.yml"])))
    in_tests = re.findall(r"TRIAGE_[A-Z_0-9]+", "".join(map(_text, (ROOT / "tests").rglob("conftest.py"))))
    known = {f"TRIAGE_{name.upper()}" for name in Settings.model_fields} | {*elsewhere, *in_tests}
    assert set(re.findall(r"TRIAGE_[A-Z_0-9]*[A-Z0-9]", page.read_text())) - known == set()


@every_page
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert PAGES[1:] and [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README] == []


def _text(path):
    return (ROOT / path).read_text()
