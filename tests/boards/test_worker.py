"""A lab machine's worker, with the stand-in board."""

from tests.boards.rig import TANH
from tests.support.forum_servers import Webhook
from tests.support.workers import work_once


def test_a_board_is_left_to_its_own_worker_which_notices_a_new_driver(rig, postgres_server):
    rig.variables["TRIAGE_DATABASE_URL"] = postgres_server.new_database()
    rig.add_board("--no-check")

    def queues(worker):
        return {event["queue"].partition("/")[0] for event in worker.events("job started")}

    rig.run("add", rig.write("m.onnx", TANH), "--no-run", "--chip", "rk3399pro", "--needs-board")
    assert (queues(work_once(rig)), rig.jobs()) == ({"simulators"}, [])
    own = ("--board", "pro", "--boards-only")
    assert queues(work_once(rig, *own)) == {"board"}

    rig.set(driver="1.3.3")
    with Webhook() as hook:
        work_once(rig, *own, TRIAGE_DRIVER_EVERY="1s", TRIAGE_NOTIFY_URLS=hook.target, TRIAGE_OFFLINE="0")
    (digest,) = hook.messages
    assert digest["title"].startswith("rknn-toolkit 1.3.2 on the rk3399pro board with driver 1.3.3 against")
    assert "0 regressed, 0 fixed, 1 the same" in digest["message"]
    history = rig.json("show", 1)["reproducers"][0]["history"]
    assert [(cell["driver"], cell["runs"]) for cell in history if cell["driver"]] == [("1.3.0", 1), ("1.3.3", 1)]
