import io
import subprocess
import zipfile
from dataclasses import replace

import onnx
import pytest

from tests.support.desk import Desk
from tests.support.models import HEALTHY, model
from tests.support.status_page import serving, texts
from triage.domain.advice import Workaround
from triage.domain.corrections import Corrections
from triage.domain.results import Result
from triage.domain.runs import Outcome
from triage.errors import InputError
from triage.messages import verbatim
from triage.sources.saved import report_from_bytes
from triage.store.records.bugs import load_bugs
from triage.store.records.reproducers import load_reproducer
from triage.workflows.add import add
from triage.workflows.advice.workarounds import Search, Subject
from triage.workflows.mending.mend_file import mend_file
from triage.workflows.replies.reply import draft_reply

# The LayerNormalization stops the build for want of an epsilon. Behind that, the MaxPool aborts it.
TWO_FAULTS = model(
    """g (float[1, 2, 2, 4, 4] x) => (float[1, 2, 2, 4] y)
        <int64[4] shape = {1, 2, 2, 4}, float[4] g = {1, 2, 3, 4}, float[4] b = {0, 1, 0, 1}> {
        p = MaxPool <kernel_shape = [1, 2, 2], strides = [1, 2, 2]> (x)
        r = Reshape(p, shape)
        y = LayerNormalization <axis = -1> (r, g, b)
    }""",
    opset=17,
)
POST = "rknn-toolkit2 2.3.2 on rk3588: my model, which pools frames and normalizes them, does not convert."
# The toolkit takes no operator whose output's size depends on the data.
HOPELESS = model("g (float[1, 4] x) => (int64[2, N] y) { r = Relu(x)  y = NonZero(r) }")


def on_2_3_2(workspace):
    return workspace.runners(["rknn-toolkit2==2.3.2"])


def smallest_ops(bug):
    return next(each.ops for each in bug.reproducers if each.minimized)


def runs_to_verify_the_mended_model(workspace, bug_id, **changes):
    (runner,) = on_2_3_2(workspace)
    with workspace.database.read() as connection:
        (bug,) = load_bugs(connection, [bug_id])
        mended = load_reproducer(connection, bug.sources[0].mendings[0].working[0].reproducer_id)
    subject = Subject(workspace, bug, bug.originals[0], mended, mended)
    search = Search(subject, runner, replace(*runner.environments(set()), **changes), Result(Outcome.ERROR))
    return len(search.trial(Workaround("rewrite", verbatim("mended"), mended.id), mended).results)


def test_the_command_files_each_fault_and_writes_a_script_that_checks_itself(desk, toolkits):
    desk.borrow(toolkits, "2.3.2")
    told = desk.json("mend", desk.write("net.onnx", TWO_FAULTS), "--toolkit", "rknn-toolkit2==2.3.2", "-o", "out")
    assert told["mended"] and len(told["changes"]) == 2
    assert [bug["reproducers"][0]["ops"] for bug in told["bugs"]] == [["LayerNormalization"], ["MaxPool"]]
    assert all(bug["status"] == "open" and bug["workarounds"][0]["verified"] for bug in told["bugs"])

    (python,) = (toolkits / "environments/rknn-toolkit2-2.3.2").glob("*/bin/python")
    folder = desk.folder / "out"
    assert subprocess.run([python, folder / "convert.py"], capture_output=True).returncode == 0
    assert (folder / "model.rknn").stat().st_size

    changed = onnx.load(folder / "model.onnx")
    next(each for each in changed.graph.initializer if each.name == "g").float_data[0] = 9
    onnx.save(changed, folder / "model.onnx")
    wrong = subprocess.run([python, folder / "convert.py"], capture_output=True, text=True)
    assert wrong.returncode == 1 and "not the original's" in wrong.stderr
    assert not (folder / "model.rknn").exists()


def test_adding_a_post_files_each_fault_and_offers_the_mended_model(shared_workspace, tmp_path):
    def posted(text):
        return report_from_bytes("post.txt", text.encode(), [Desk(tmp_path).write("net.onnx", TWO_FAULTS)])

    added = add(shared_workspace, posted(POST), on_2_3_2(shared_workspace))
    assert sorted(map(smallest_ops, added.bugs)) == [("LayerNormalization",), ("MaxPool",)]
    for bug in added.bugs:
        reply = draft_reply(shared_workspace.database, bug.id, added.report_id).text
        assert "2 separate faults" in reply and "mended model" in reply and "3-D MaxPool" in reply
        newcomer = draft_reply(shared_workspace.database, bug.id, added.report_id, to_newcomer=True).text
        assert "mended model" not in newcomer

    with serving(shared_workspace.database) as site:
        assert "2.3.2" in texts(site.get(f"/bugs/{added.bugs[0].id}"), "#mended small")[-1]
        assert (
            "Send it to the customer"
            in texts(site.get(f"/reports/{added.report_id}"), ".compose .notice:not([hidden])")[-1]
        )
        packed = zipfile.ZipFile(io.BytesIO(site.get(f"/reports/{added.report_id}/mended.zip").content))
        assert {"model.onnx", "convert.py"} <= {name.partition("/")[2] for name in packed.namelist()}
        assert site.get(f"/reports/{added.report_id}/mended.zip?model=none").status_code == 404

    assert runs_to_verify_the_mended_model(shared_workspace, added.bugs[0].id) == 0
    assert runs_to_verify_the_mended_model(shared_workspace, added.bugs[0].id, build="rebuilt") == 1

    again = add(shared_workspace, posted(f"{POST} I have tried it twice more since then, on another machine."), [])
    assert [bug.id for bug in again.bugs] == [bug.id for bug in added.bugs]
    assert all(len(each.ops) == 1 for bug in again.bugs for each in bug.originals)


def test_a_healthy_model_is_left_as_it_is_and_files_nothing(shared_workspace, desk):
    given = Corrections(chip="rk3566", mean=[1, 2, 3], std=[4, 5, 6])
    path = desk.write("net.onnx", HEALTHY)
    summary = mend_file(shared_workspace, path, *on_2_3_2(shared_workspace), given, desk.folder / "out")
    assert summary.obstacle is None and summary.bugs == () == summary.mended.changes
    script = (desk.folder / "out/convert.py").read_text()
    assert "target_platform='rk3566'" in script and "std_values=[[4, 5, 6]]" in script


def test_a_fault_without_a_cure_is_filed_and_nothing_is_written(shared_workspace, desk):
    path = desk.write("net.onnx", HOPELESS)
    summary = mend_file(shared_workspace, path, *on_2_3_2(shared_workspace), Corrections(), desk.folder / "out")
    assert summary.obstacle.code == "mending.no-cure"
    assert list(map(smallest_ops, summary.bugs)) == [("NonZero",)]
    assert not (desk.folder / "out").exists()


@pytest.mark.parametrize(
    ("name", "content", "given", "folder", "code"),
    [
        ("net.onnx", HEALTHY, Corrections(mean=[0, 0]), "out", "mending.mean-does-not-fit"),
        ("net.onnx", HEALTHY, Corrections(chip="rk3399pro"), "out", "input.no-chip-of-product"),
        ("post.txt", POST, Corrections(), "out", "mending.not-onnx"),
        ("model.onnx", HEALTHY, Corrections(), ".", "export-folder.not-empty"),
    ],
    ids=["mean", "chip", "no model", "over itself"],
)
def test_what_cannot_be_meant_is_refused(shared_workspace, desk, name, content, given, folder, code):
    with pytest.raises(InputError) as refusal:
        mend_file(shared_workspace, desk.write(name, content), *on_2_3_2(shared_workspace), given, desk.folder / folder)
    assert refusal.value.message.code == code
