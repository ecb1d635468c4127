"""A build that never ends, on the real release that has one."""

from tests.support.desk import outcomes
from tests.support.models import model
from triage.domain.runs import Outcome
from triage.store.records.bugs import load_bugs
from triage.workflows.running.campaign import Campaign


def two_sums(last):
    return model(
        f"""g (float[1, 1, 8, 1] x) => (float[1, 1] y) <int64[1] last = {{3}}, int64[1] next = {{2}}> {{
            rows = ReduceSum <keepdims = 0> (x, last)
            total = ReduceSum <keepdims = 0> (rows, next)
            y = {last}(total)
        }}"""
    )


def test_a_hang_is_located_minimized_and_worked_around(desk, toolkits):
    desk.borrow(toolkits, "2.5.0")
    (bug,) = desk.json("add", desk.write("sums.onnx", two_sums("Sigmoid")), TRIAGE_RUN_TIMEOUT="1")["bugs"]
    small = bug["reproducers"][0]
    assert (small["minimized"], small["ops"]) == (True, ["ReduceSum", "ReduceSum"])
    assert outcomes(small) == [("2.5.0", "timeout", None)]
    assert "disable_rules=['fuse_rs_conv']" in [each["summary"] for each in bug["workarounds"] if each["verified"]]
    assert "repeats fuse_rs_conv without end" in desk.run("show", 1).stdout
    assert desk.json("rerun", "--bug=1", TRIAGE_RUN_TIMEOUT="1")["runs"] == 0


def test_hangs_on_the_one_warm_release_are_cut_short_by_another_releases_time(desk, toolkits):
    desk.borrow(toolkits, "2.3.2", "2.5.0")
    for last in ("Sigmoid", "Tanh"):
        desk.run("add", "--no-run", desk.write(f"{last}.onnx", two_sums(last)))
    with desk.workspace(TRIAGE_JOBS="2", TRIAGE_RUN_TIMEOUT="100") as workspace:
        workspace.runners()[-1].start()
        Campaign(workspace, workspace.runners()).run([1, 2], first_look_only=True)
        with workspace.database.read() as connection:
            runs = [run for bug in load_bugs(connection, [1, 2]) for run in bug.originals[0].history.runs]
    assert [run.time_limit < 100 for run in runs if run.outcome is Outcome.TIMEOUT] == [True, True]
