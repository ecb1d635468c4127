"""From a post to a verdict, through the command line, on real releases."""

import json

from tests.support.desk import EXAMPLES, outcomes
from tests.support.models import POOL_3D, model


def verified(bug):
    return {each["summary"]: each["passes_on"] for each in bug["workarounds"] if each["verified"]}


def test_a_new_release_rechecks_workarounds(desk, toolkits):
    desk.borrow(toolkits, "2.3.2")
    added = desk.run("add", desk.write("model.onnx", POOL_3D), "--json")
    first_run = "on 2.3.2, rknn-toolkit2 simulator (rk3588): crash"
    assert added.stderr.count(first_run) == 1
    assert added.stderr.index(first_run) < added.stderr.index("Minimizing")
    (bug,) = json.loads(added.stdout)["bugs"]
    rewrite = "3-D MaxPool → 2-D MaxPool over H and W, then over D"
    assert verified(bug)[rewrite] == ["2.3.2"]
    desk.borrow(toolkits, "2.5.0").run("rerun")
    bug = desk.json("show", 1)
    assert verified(bug)[rewrite] == ["2.3.2", "2.5.0"]
    variant = next(each["variant"] for each in bug["workarounds"] if each["summary"] == rewrite)
    desk.run("export", 1, "out", "--reproducer", variant[:12])
    assert desk.run_script("2.5.0", desk.folder / "out").returncode == 0


def test_a_rule_that_hides_another_is_followed_to_it(desk, toolkits):
    attention = model(
        """g (float[1, 2, 4, 2] x) => (float[1, 2, 1, 2] y) <float[1, 2, 1, 2] query = {1, 2, -1, 0.5}> {
            keys = Transpose <perm = [0, 1, 3, 2]> (x)
            scores = MatMul(query, keys)
            shares = Softmax(scores)
            mixed = MatMul(shares, x)
            y = Relu(mixed)
        }"""
    )
    desk.borrow(toolkits, "2.5.0")
    (bug,) = desk.json("add", desk.write("model.onnx", attention))["bugs"]
    rules = ["fuse_matmul_softmax_matmul_to_sdpa", "fuse_exmatmul_add_mul_exsoftmax13_exmatmul_to_sdpa"]
    assert verified(bug)[f"disable_rules={rules}"] == ["2.5.0"]


def test_posts_come_out_fixed_and_regressed_as_releases_arrive(desk, toolkits):
    desk.borrow(toolkits, "2.3.0")
    added = desk.json("add", EXAMPLES / "upsampling-post.txt")
    assert added["reported"] == {"toolkit": "rknn-toolkit2", "version": "2.3.0", "driver": None, "chip": "rk3588"}
    assert [(bug["status"], bug["title"]) for bug in added["bugs"]] == [("open", "Resize (linear): wrong values")]
    assert desk.json("add", EXAMPLES / "pooling-head-post.md")["bugs"][0]["status"] == "not-reproduced"

    desk.borrow(toolkits, "2.3.2")
    assert "Bug 2 has regressed" in desk.run("rerun", "--fail-on-regression", status=1).stderr
    upsampling, head = desk.json("list")
    assert (upsampling["status"], head["status"]) == ("fixed", "regressed")
    small, original = upsampling["reproducers"]
    assert (small["minimized"], small["ops"], small["original"]) == (True, ["Resize"], original["id"])
    assert outcomes(small) == outcomes(original) == [("2.3.0", "mismatch", None), ("2.3.2", "pass", "fixed")]
    assert all(cell["runs"] >= 5 and cell["parents"] >= 2 for cell in original["history"])
    assert "side = 24, from the text" in original["assumptions"]
    assert [(claim["kind"], claim["version"], claim["check"]) for claim in upsampling["claims"]] == [
        ("fails", "2.3.0", "confirmed"),
        ("fixed", "2.3.2", "confirmed"),
    ]
    assert head["reproducers"][0]["ops"] == ["ReduceMean", "LayerNormalization"]

    assert verified(upsampling)["optimization_level=2"] == ["2.3.0"]
    assert [(each["kind"], each["source"]) for each in upsampling["explanations"]] == [("border", "measured")]
    assert {"fails": ["2", "4"], "passes": ["3", "8"]}.items() <= upsampling["boundary"][0].items()
    # The error names no rule, so this one was found among those that fired.
    assert verified(head)["disable_rules=['convert_reducemean_to_einsum']"] == ["2.3.2"]
    reply = desk.json("reply", 1)
    assert reply["lang"] == "zh"
    for words in ("2.3.2 已修复", "optimization_level=2。已在 2.3.0 验证", "ReduceMean + LayerNormalization", "边缘"):
        assert words in reply["text"]
    # A mended copy would have our random weights, not theirs.
    assert "model.onnx" not in reply["text"]
    assert "Use rknn-toolkit2 2.3.0." in desk.run("reply", 2).stdout

    desk.borrow(toolkits, "2.5.0")
    assert [(each["id"], each["was"], each["status"]) for each in desk.json("rerun")["changed"]] == [
        (2, "regressed", "fixed")
    ]
    head = desk.json("show", 2, "--logs")
    assert outcomes(head["reproducers"][0]) == [
        ("2.3.0", "pass", None),
        ("2.3.2", "error", "regressed"),
        ("2.5.0", "pass", "fixed"),
    ]
    assert "Invalid rank for input" in head["logs"][0]["log"]
    statuses = [each["value"] for each in head["transitions"] if each["kind"] == "status"]
    assert statuses == ["needs-runner", "not-reproduced", "regressed", "fixed"]

    before = desk.json("list")
    assert desk.json("rerun")["runs"] == 0
    assert desk.json("add", EXAMPLES / "upsampling-post.txt")["report"] == added["report"]
    assert desk.json("list") == before
    assert "Fixed in 2.3.2" in desk.run("show", 1).stdout

    desk.run("export", 1, "out")
    on_bad, on_good = (desk.run_script(version, desk.folder / "out") for version in ("2.3.0", "2.3.2"))
    assert (on_bad.returncode, on_good.returncode) == (1, 0), on_bad.stderr + on_good.stderr
    assert "the outputs are wrong" in on_bad.stderr
