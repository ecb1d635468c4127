"""Times a short post that is added through the page to a warm worker, beside `triage add`, on every toolkit.

python -m benchmarks.warm_worker
"""

import json
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.commands import triage
from benchmarks.everyday import POSTS
from tests.support.desk import Desk
from tests.support.status_page import served_by_command
from tests.support.workers import running_worker
from triage.locations import Locations

_WARMING = "MaxPool3d crashes the build: `nn.MaxPool3d((1, 2, 2))` on a tensor of shape (1, 2, 2, 4, 4)."


def through_the_page(visitor: httpx.Client, text: str) -> float:
    started = time.monotonic()
    request = visitor.post("/api/reports", json={"text": text}).raise_for_status().json()
    while request["state"] not in ("done", "failed"):
        time.sleep(0.05)
        request = visitor.get(f"/api/requests/{request['id']}").json()
    if request["error"]:
        raise SystemExit(request["error"])
    return time.monotonic() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        versions = [each["version"] for each in json.loads(triage(root, "toolkit", "list", "--json").output)]
        desk = Desk(root / "desk").borrow(Locations.from_environment().cache, *versions)
        with (
            served_by_command(desk) as visitor,
            running_worker(desk, TRIAGE_HUNT_BUDGET="off", TRIAGE_KEEP_WARM="1h", TRIAGE_WORKER_POLL="0.25") as worker,
        ):
            worker.until(lambda: worker.events("listening"))
            through_the_page(visitor, _WARMING)
            warm = []
            for post in POSTS:
                # Posts do not come back to back.
                time.sleep(20)
                warm.append(through_the_page(visitor, post.read_text()))
        for post, seconds in zip(POSTS, warm, strict=True):
            cold = triage(root / post.stem, "add", post).seconds
            print(
                f"{post.name} on {len(versions)} releases: {seconds:.1f} s, {seconds / cold:.2f} of add's {cold:.1f} s"
            )


if __name__ == "__main__":
    main()
