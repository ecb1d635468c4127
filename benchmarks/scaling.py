"""Measures commands at a usual size of post, model and corpus, and at ten times that.

python -m benchmarks.scaling [post] [nodes] [weights] [corpus]

rknn-toolkit2 2.3.0 must be installed.
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx

from benchmarks.commands import Measured, triage
from benchmarks.crowd import prose
from benchmarks.everyday import EXAMPLES
from benchmarks.networks import Network
from benchmarks.rerun_speed import write_cases

FACTOR = 10
_TOOLKIT = ("--toolkit", "rknn-toolkit2==2.3.0")


def _add_and_check(folder: Path, source: Path) -> dict[str, Measured]:
    added = triage(folder / "home", "add", source, *_TOOLKIT, "--json")
    (bug,) = json.loads(added.output)["bugs"]
    if (bug["status"], bug["reproducers"][0]["ops"]) != ("open", ["Resize"]):
        sys.exit(f"{source.name} did not come down to its Resize: {bug['summary']} {bug['reproducers'][0]['ops']}")
    return {f"add, {source.stat().st_size / 1000:,.0f} kB": added}


def post(folder: Path, scale: int) -> dict[str, Measured]:
    """An example post, followed by talk and a verbose log."""
    chance = random.Random(0)
    talk = [prose(chance, lang, 40) + "." for _ in range(20 * scale) for lang in ("zh", "en")]
    log = [f"D fold_constant remove nodes = ['/layer{n}/Shape', '/layer{n}/Gather']" for n in range(200 * scale)]
    source = folder / "post.txt"
    source.write_text("\n\n".join([(EXAMPLES / "upsampling-post.txt").read_text(), *talk, "\n".join(log)]))
    return _add_and_check(folder, source)


def _network(folder: Path, blocks: int, channels: int) -> dict[str, Measured]:
    net = Network()
    x = net.conv("image", 3, channels)
    for _ in range(blocks):
        # Kept within bounds, so that float16 holds it at any depth.
        x = net.add("Tanh", net.blocks(x, 1, channels, channels))
    x = net.add("Add", net.conv(x, channels, 3), "image")
    onnx.save(net.model(12, net.conv(net.doubled(x), 3, 4, 1)), folder / "model.onnx")
    return _add_and_check(folder, folder / "model.onnx")


def nodes(folder: Path, scale: int) -> dict[str, Measured]:
    return _network(folder, 20 * scale, 8)


def weights(folder: Path, scale: int) -> dict[str, Measured]:
    return _network(folder, 4, round(200 * scale**0.5))


def corpus(folder: Path, scale: int) -> dict[str, Measured]:
    home = folder / "home"
    write_cases(folder / "cases", 100 * scale)
    return {
        "import": triage(home, "import", folder / "cases"),
        "rerun": triage(home, "rerun", *_TOOLKIT),
        "rerun with nothing due": triage(home, "rerun", *_TOOLKIT),
        "list": triage(home, "list"),
    }


CASES: dict[str, Callable[[Path, int], dict[str, Measured]]] = {
    each.__name__: each for each in (post, nodes, weights, corpus)
}


def main() -> None:
    growths = []
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
            before, after = CASES[name](Path(usual), 1), CASES[name](Path(large), FACTOR)
        for (what, one), (larger, ten) in zip(before.items(), after.items(), strict=True):
            growths += [ten.seconds / one.seconds, ten.megabytes / one.megabytes]
            print(
                f"{name}: {' → '.join(dict.fromkeys([what, larger]))}: {one.seconds:.1f} → {ten.seconds:.1f} s,"
                f" {one.megabytes:.0f} → {ten.megabytes:.0f} MB",
                flush=True,
            )
    sys.exit(0 if max(growths) <= FACTOR else "Something grew faster than its work.")


if __name__ == "__main__":
    main()
