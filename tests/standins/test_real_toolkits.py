"""From a log or an operator's name to a stand-in, on real releases."""

import json

import pytest

from tests.support.desk import outcomes
from triage.domain.bug import fails_as_reported
from triage.domain.runs import Outcome
from triage.sources.saved import report_from_bytes
from triage.workflows.intake.filings import take_in

BANNER = "The model is private.\n```\nI rknn-toolkit2 version: 2.3.0\n"
ATTENTION = """E build: inputs or 'outputs' must be set!
W build: Show op fuse match nodes:
Rule: fuse_matmul_softmax_matmul_to_sdpa
Subgraph:
Op type: MatMul
Op name: MatMul_7
  Input:
    onnx::MatMul_11 : [1, 4, 1, 32]
    onnx::MatMul_12 : [1, 4, 32, 196]
```"""
CONCAT = """W build: Show op fuse match nodes:
Rule: reduce_reshape_op_around_concat
Subgraph:
Op type: Concat
Op name: /box/Concat
  Input:
    /box/Transpose_output_0_rs : [1, 8, 1, 6]
    /box/Transpose_output_0_rs : [1, 8, 1, 6]
  Output:
    /box/Concat_output_0-rs : [1, 16, 1, 6]
  Attribute:
    axis : 1
E build: Traceback (most recent call last):
  File "rknn/api/ir_graph.py", line 1730, in rknn.api.ir_graph.IRGraph.remove_node
KeyError: '/box/Transpose_output_0_rs'
```"""


def read(workspace, text):
    intake = take_in(workspace, report_from_bytes("post.md", text.encode()), workspace.simulators)
    (filing,) = intake.filings
    return filing


def shows_it(workspace, filing):
    (entry,) = filing.entries
    result = workspace.simulators[0].run(entry.reproducer, "rk3588")
    return entry.stand_in and fails_as_reported(result.signature, filing.reported)


@pytest.fixture
def workspace(shared_workspace, monkeypatch):
    """With time enough on the busiest machine."""
    monkeypatch.setattr(shared_workspace.settings, "search_timeout", 600)
    return shared_workspace


def test_a_dump_that_is_cut_short_gets_its_other_nodes_a_constant_and_a_consumer(workspace):
    filing = read(workspace, BANNER + ATTENTION)
    assert shows_it(workspace, filing)
    reproducer = filing.entries[0].reproducer
    assert reproducer.ops == ("Transpose", "MatMul", "Softmax", "MatMul", "Relu")
    # Found small, and then borne out at the log's own sizes.
    assert reproducer.input_shapes == [[1, 4, 196, 32], [1, 4, 196, 32]]


def test_a_dump_gets_the_producer_that_its_rule_needs(workspace):
    assert shows_it(workspace, read(workspace, BANNER + CONCAT))


def test_a_search_ends_with_its_budget_and_says_so(workspace, monkeypatch):
    monkeypatch.setattr(workspace.settings, "search_timeout", 1e-3)
    monkeypatch.setattr(workspace.settings, "jobs", 1)
    filing = read(workspace, BANNER + CONCAT)
    assert "ran out of time" in str(filing.entries[0].assumptions[-1])
    assert any(ask.code == "ask.model" for ask in filing.missing)


def test_a_named_operator_gets_the_probe_that_fails_as_reported(workspace):
    filing = read(workspace, "rknn-toolkit2 2.3.0: my model has a GRU op, and build ends in Segmentation fault.")
    assert shows_it(workspace, filing) and filing.entries[0].reproducer.ops == ("GRU",)


@pytest.mark.parametrize(
    "text",
    [
        # Its probes crash there, but with no such line.
        "rknn-toolkit2 2.3.0 fails on a GRU op:\nE RKNN: [10:00:00.000] GRU hidden size is too large",
        # They crash only in 2.3.0.
        "rknn-toolkit2 2.3.2: my model has a GRU op, and build ends in Segmentation fault.",
        # Only its 8-bit probes fail.
        "rknn-toolkit2 2.3.2 fails to convert the Add op.",
    ],
)
def test_a_probe_that_fails_in_another_way_is_not_adopted(workspace, text):
    filing = read(workspace, text)
    assert filing.reported.operators and filing.entries == ()


def test_probing_files_a_fix_as_one_bug_and_only_once(desk, toolkits):
    desk.borrow(toolkits, "2.3.0", "2.3.2")
    first = desk.run("probe", "--op", "GRU", "--op", "relu", "--json")
    assert "Probing" in first.stderr
    summary = json.loads(first.stdout)
    (bug,) = summary["bugs"]
    assert (bug["title"], bug["status"], summary["changed"]) == ("GRU: SIGSEGV at build", "fixed", 2)
    assert summary["outcomes"]["rknn-toolkit2==2.3.2"].get(Outcome.CRASH) is None
    for reproducer in bug["reproducers"]:
        assert outcomes(reproducer) == [("2.3.0", "crash", None), ("2.3.2", "pass", "fixed")]
    again = desk.run("probe", "--op", "GRU", "--json")
    assert "Probing" not in again.stderr and len(desk.json("list")) == 1
    assert "no probes of an operator 'Frobnicate'" in desk.run("probe", "--op", "Frobnicate", status=2).stderr
    listed = desk.run("supports", "GRU", "--json")
    assert "Measuring" not in listed.stderr and "direction=reverse" in listed.stdout
