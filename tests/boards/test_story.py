"""What the forum threads of 2020 tell, replayed through the command line."""

import shutil

from tests.boards.rig import SERIAL
from tests.support.desk import ROOT

PAD, PRELU, DECONV = "Pad (constant)", "PRelu", "ConvTranspose"


def bug(rig, title):
    (found,) = [each for each in rig.json("list") if each["title"].startswith(title)]
    return rig.json("show", found["id"])


def cells(bug, runner, route="onnx"):
    """Of its first original of that route."""
    reproducer = next(each for each in bug["reproducers"] if each["route"] == route and each["role"] == "original")
    history = [cell for cell in reproducer["history"] if cell["runner"] == runner]
    return [(cell["version"], cell["driver"], cell["outcome"], cell["change"]) for cell in history]


def checks(bug):
    return [(claim["kind"], claim["version"], claim["check"]) for claim in bug["claims"] if claim["version"]]


def test_the_threads_story(rig):
    for name in ("zero-pad", "prelu-slope-layout", "conv-transpose-channels"):
        shutil.copytree(ROOT / "reproducers" / name, rig.folder / "corpus" / name)
    rig.call("import", rig.folder / "corpus")
    rig.install("1.3.0", "1.3.2", with_torch=True).call("rerun", "--no-minimize")

    pad = bug(rig, PAD)
    assert pad["status"] == "partly-fixed"
    assert cells(pad, "simulator") == [("1.3.0", None, "mismatch", None), ("1.3.2", None, "pass", "fixed")]
    assert cells(pad, "simulator", "pytorch") == [("1.3.0", None, "error", None), ("1.3.2", None, "error", None)]
    assert checks(pad) == [("fixed", "1.3.2", "contradicted"), ("fails", "1.3.2", "confirmed")]
    still_failing = [("fails", "1.3.0", "confirmed"), ("fails", "1.3.2", "confirmed")]
    for title in (PRELU, DECONV):
        found = bug(rig, title)
        assert (found["status"], checks(found)) == ("open", [*still_failing, ("promised", "1.3.3", "unverified")])

    # The private build arrives. It mends PRelu, but a promise that needs a driver is for a board to check.
    rig.install("1.3.3", with_torch=True).call("rerun", "--no-minimize")
    prelu, deconv = bug(rig, PRELU), bug(rig, DECONV)
    assert (prelu["status"], checks(prelu)) == ("fixed", [*still_failing, ("promised", "1.3.3", "confirmed")])
    assert cells(prelu, "simulator")[-1] == ("1.3.3", None, "pass", "fixed")
    assert checks(deconv)[-1] == ("promised", "1.3.3", "unverified")

    assert rig.exported_script_gives(prelu, "1.3.2", "1.3.3") == [1, 0]
    assert rig.exported_script_gives(pad, "1.3.3") == [1]

    # On the board, the new toolkit alone only moves the failure.
    rig.add_board("--no-check", "--toolkit", "rknn-toolkit==1.3.2", "--toolkit", "rknn-toolkit==1.3.3")
    on_the_board = ("rerun", "--no-minimize", "--runner", "pro", "--bug", deconv["id"])
    rig.call(*on_the_board)
    deconv = bug(rig, DECONV)
    assert cells(deconv, "board") == [("1.3.2", "1.3.0", "error", None), ("1.3.3", "1.3.0", "error", "changed")]
    assert checks(deconv)[-1] == ("promised", "1.3.3", "unverified")
    assert deconv["status"] == "open"

    assert rig.exported_script_gives(deconv, "1.3.3", board=("rk3399pro", SERIAL)) == [1]

    # Nobody tells triage of the new driver.
    rig.set(driver="1.3.3")
    rig.call(*on_the_board)
    deconv = bug(rig, DECONV)
    assert [cell[:3] for cell in cells(deconv, "board")] == [
        ("1.3.2", "1.3.0", "error"),
        ("1.3.2", "1.3.3", "error"),
        ("1.3.3", "1.3.0", "error"),
        ("1.3.3", "1.3.3", "pass"),
    ]
    assert cells(deconv, "board")[-1][3] == "fixed"
    assert (deconv["status"], checks(deconv)[-1]) == ("fixed", ("promised", "1.3.3", "confirmed"))
    assert "Fixed in 1.3.3 with driver 1.3.3 (changed: toolkit and driver)" in rig.call("show", deconv["id"])
    assert rig.exported_script_gives(deconv, "1.3.3", board=("rk3399pro", SERIAL)) == [0]
