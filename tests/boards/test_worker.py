"""A lab machine's worker, with the stand-in board."""

from tests.support.forum_servers import Webhook
from tests.support.models import model
from tests.support.workers import work_once

# The stand-in's drivers before 1.3.3 refuse it.
DECONV = model(
    """g (float[1, 1, 1, 1] x) => (float[1, 1, 1, 1] y) <float[1, 1, 1, 1] w = {2}> {
        y = ConvTranspose <kernel_shape = [1, 1]> (x, w)
    }""",
    opset=9,
    ir_version=4,
)


def test_a_board_is_left_to_its_own_worker_which_notices_a_new_driver(rig, postgres_server):
    rig.variables |= {"TRIAGE_DATABASE_URL": postgres_server.new_database(), "TRIAGE_MINIMIZE_TIMEOUT": "0.1"}
    rig.add_board("--no-check")

    def queues(worker):
        return {event["queue"].partition("/")[0] for event in worker.events("job started")}

    rig.install("1.3.3").run("toolkit", "remove", "rknn-toolkit==1.3.2")
    rig.run("add", rig.write("m.onnx", DECONV), "--no-run", "--chip", "rk3399pro", "--needs-board")
    assert (queues(work_once(rig)), rig.jobs()) == ({"simulators"}, [])
    own = ("--board", "pro", "--boards-only")
    assert queues(work_once(rig, *own)) == {"board"}
    assert rig.json("show", 1)["status"] == "open"

    rig.set(driver="1.3.3")
    with Webhook() as hook:
        work_once(rig, *own, TRIAGE_DRIVER_EVERY="1s", TRIAGE_NOTIFY_URLS=hook.target, TRIAGE_OFFLINE="0")
    (digest,) = hook.messages
    assert digest["title"].startswith("rknn-toolkit 1.3.3 on the rk3399pro board with driver 1.3.3 against")
    assert "Fixed:\n- Bug 1 (fixed)" in digest["message"]
