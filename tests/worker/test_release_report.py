"""What a comparison covers, its gate, and the forms that it is written in."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from tests.support.casebook import file_bug
from tests.support.desk import EXAMPLES
from tests.support.evidence import place
from tests.support.status_page import serving, texts
from tests.worker.records import Written
from triage.cli.app import app
from triage.domain.places import Place
from triage.domain.runs import Outcome
from triage.domain.signature import Signature
from triage.domain.suite import Measurement, NetworkPair
from triage.errors import InputError
from triage.standins.architectures import ARCHITECTURES
from triage.store.records.runs import register_environment
from triage.store.records.suite import save_measurement
from triage.workflows.bugs.diff import compare
from triage.workflows.bugs.gate import load_gate
from triage.workflows.running.suite import run_suite

OLD, NEW = "rknn-toolkit2==2.3.0", "rknn-toolkit2==2.5.0"
RESNET = Measurement("ResNet-18", "int8", "digest", Outcome.PASS, None, 0.02, 1.0, 900_000, ("Reshape",))
SECRET = "acme <&\x1b 机密"


def history(database, number, title, *outcomes):
    """On 2.3.0, 2.3.2 and 2.5.0: an outcome and its number of runs, or None."""
    bug = Written(database, number, title)
    for version, outcome in zip(("2.3.0", "2.3.2", "2.5.0"), outcomes, strict=True):
        if outcome:
            bug.ran(version, *outcome, Signature("build", "KeyError", line=SECRET) if outcome[0] == "error" else None)
    return bug


def measured(database, version, found):
    with database.write() as connection:
        save_measurement(connection, register_environment(connection, place(version)), found)


@pytest.fixture
def diff(desk, monkeypatch):
    """The command, in this process, on a fix, a regression, a bug that stays and a network that got worse."""
    with desk.workspace() as workspace:
        history(workspace.database, 1, SECRET, ("error", 5), ("pass", 5), ("pass", 1))
        history(workspace.database, 2, SECRET, ("pass", 1), ("pass", 5), ("error", 5))
        history(workspace.database, 3, SECRET, ("mismatch", 1), None, ("mismatch", 1))
        history(workspace.database, 4, SECRET, ("pass", 1), None, ("infra", 1))
        measured(workspace.database, "2.3.0", RESNET)
        measured(workspace.database, "2.5.0", replace(RESNET, error=0.2))
    for name, value in desk.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("TRIAGE_DATABASE_URL", raising=False)
    return lambda *arguments: CliRunner().invoke(app, ["diff", *map(str, arguments)], catch_exceptions=False)


def test_every_bug_is_accounted_for(workspace):
    database = workspace.database
    history(database, 1, "fixed between", ("error", 5), ("pass", 5), ("pass", 1))
    history(database, 2, "broke between", ("pass", 5), ("error", 5), ("error", 1))
    history(database, 3, "there and back", ("pass", 5), ("error", 5), ("pass", 5))
    history(database, 4, "stays", ("error", 1), None, ("error", 1))
    history(database, 5, "stalled", ("pass", 1), None, ("infra", 1))
    history(database, 6, "too new", None, None, ("error", 1))
    history(database, 7, "one run fails", ("pass", 5), ("pass", 1), ("error", 1))
    file_bug(database, "other product", {"2.3.0": "error", "2.5.0": "pass"}, product="rknn-toolkit")
    file_bug(
        database, "board", {"2.3.0": "pass", "2.5.0": "pass", place("2.5.0", "0.9.8"): "mismatch"}, needs_board=True
    )
    file_bug(database, "no model")
    history(database, 11, "fixed, and fails again", ("error", 5), ("pass", 5), ("error", 1))
    with database.read() as connection:
        found = compare(connection, Place.parse(OLD), Place.parse(NEW))
    assert [(row.bug, row.kind, row.changed_in) for row in found.rows] == [
        (2, "regressed", "2.3.2"),
        (1, "fixed", "2.3.2"),
        (8, "fixed", None),
        (7, "unconfirmed", None),
    ]
    assert ([row.bug for row in found.still_broken], found.counts["still_broken"]) == ([4, 11], 2)
    assert [(each.bug, each.changes) for each in found.detours] == [(3, (("regressed", "2.3.2"), ("fixed", "2.5.0")))]
    causes = [(each.bug, each.cause) for each in found.not_compared]
    assert causes == [(5, "unchecked"), (8, "needs-runner"), (9, "elsewhere"), (6, "not-run"), (10, "needs-info")]
    assert found.counts["not_compared"] == 5
    assert str(found.not_compared[3].why) == f"not run in {OLD}/simulator/rk3588"
    # Not of the other product's bug, which nobody has seen fixed, nor of the fix that did not last.
    assert [(each.bug, each.kind) for each in found.to_tell] == [(1, "fixed"), (2, "regressed"), (3, "fixed")]
    with serving(database) as site:
        page = site.get("/release", params={"before": OLD, "after": NEW, "lang": "zh"})
    assert [len(texts(page, f"#{name} li")) for name in ("still_broken", "not_compared", "to_tell")] == [2, 5, 3]
    assert texts(page, "#not_compared small")[-1] == "没有复现用例。"


def test_the_gate_fails_until_each_regression_is_accepted(diff, desk):
    assert diff(OLD, NEW).exit_code == 0
    failed = diff(OLD, NEW, "--fail-on-regression")
    assert (failed.exit_code, "Regressed: bug 2, ResNet-18 int8 (rk3588)." in failed.stderr) == (1, True)
    reproducer = json.loads(diff(OLD, NEW, "--json").stdout)["gate"]["blocking"][0]["reproducer"]
    entries = [f'reproducer = "{reproducer[:12]}"', "bug = 1", 'network = "resnet-18"\naspect = "size"']
    text = f'baseline = "{OLD}"' + "".join(f'\n[[accepted]]\nwhy = "planned"\n{each}' for each in entries)
    failed = diff(NEW, "--gate", desk.write("gate.toml", text), "--fail-on-regression")
    assert (failed.exit_code, "no regression here: 1, resnet-18." in failed.stderr) == (1, True)
    gate = desk.write("gate.toml", text.replace("size", "accuracy"))
    assert diff(NEW, "--gate", gate, "--fail-on-regression").exit_code == 0
    assert diff(NEW, "--gate", gate, "--fail-on-gaps").exit_code == 1
    assert diff(NEW, "--gate", gate, "--fail-on-gaps", "--accept", 4).exit_code == 0
    with pytest.raises(InputError, match="older than the baseline"):
        diff("rknn-toolkit2==2.2.0", "--gate", gate)


@pytest.mark.parametrize(
    ("text", "fault"),
    [("[[accepted]]\nbug = 1", "why"), ("[[accepted]]\nwhy = 'all'", "names a bug"), ("base = 1", "base")],
)
def test_a_gate_file_that_could_accept_too_much_is_refused(desk, text, fault):
    with pytest.raises(InputError, match=fault):
        load_gate(desk.write("gate.toml", text))
    assert load_gate(EXAMPLES / "gate.toml").accepted


def test_junit_fails_only_what_blocks(diff):
    root = ElementTree.fromstring(diff(OLD, NEW, "--format", "junit", "--accept", 2).stdout)
    cases = [(case.get("name")[:5], case[0].tag) for case in root.iter("testcase")]
    assert cases == [("Bug 1", "system-out"), *((f"Bug {n}", "skipped") for n in (2, 3, 4)), ("ResNe", "failure")]
    assert [root[0].get(name) for name in ("tests", "failures", "skipped")] == ["5", "1", "3"]
    assert "acme <&  机密" in root[0][0].get("name")


def test_notes_are_in_both_languages_and_hold_no_word_of_a_customers(diff):
    notes = diff(OLD, NEW, "--format", "notes").stdout
    assert "- Some models with Relu no longer fail with an error (rk3588, bug 1). Since 2.3.2.\n" in notes
    assert "## 新增问题\n\n- 部分含 Relu 的模型会报错（rk3588，问题 2）。\n" in notes
    assert "ResNet-18 (int8) is less accurate" in notes
    assert not [word for word in ("acme", "机密", "forum.invalid") if word in notes]
    english, chinese = (diff(OLD, NEW, "--format", "notes", "--lang", lang).stdout for lang in ("en", "zh"))
    assert notes == f"{english}\n{chinese}" and "## 新增问题" in chinese


@pytest.mark.parametrize(
    ("change", "worse"),
    [
        ({"error": 0.028, "cpu_seconds": 1.9, "file_bytes": 950_000}, []),
        ({"error": 0.04, "file_bytes": 1_000_000}, ["accuracy", "size"]),
        ({"on_cpu": ("Reshape", "Softmax"), "cpu_seconds": 2.5}, ["fallbacks", "time"]),
        ({"outcome": Outcome.CRASH}, ["outcome"]),
    ],
)
def test_a_network_is_worse_only_beyond_noise_and_time_never_gates(change, worse):
    pair = NetworkPair(RESNET, replace(RESNET, **change), "rk3588")
    assert (pair.worse, pair.better, pair.regressions) == (worse, [], [each for each in worse if each != "time"])


def test_the_suite_measures_a_real_release_once(shared_workspace):
    assert all(build().graph.node for build in ARCHITECTURES.values())
    runners = shared_workspace.runners(["rknn-toolkit2==2.3.2"])
    first = run_suite(shared_workspace, runners, networks=["crnn"])
    ((plain, quantized),) = first.measured.values()
    assert 0 < plain.error < 0.01 < quantized.error < 0.2
    assert (plain.on_cpu, plain.file_bytes > 100_000, plain.cpu_seconds > 0) == (("Reshape",), True, True)
    assert run_suite(shared_workspace, runners, networks=["crnn"]) == first
