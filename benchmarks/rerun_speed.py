"""Times `triage rerun` on small reproducers against a bare fork loop.

    python -m benchmarks.rerun_speed [--toolkit SPEC] [--cases 200] [--repeats 3]

The toolkit must be installed. Both use all cores, and are timed as whole processes.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from benchmarks.commands import triage

BARE = Path(__file__).with_name("bare_toolkit.py")
JOBS = len(os.sched_getaffinity(0))
ACTIVATIONS = ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "Softplus")


def write_cases(root: Path, count: int) -> list[Path]:
    folders = []
    for number in range(count):
        channels, side = 2 + number % 8 + number // 200 * 8, 4 + number % 200 // 8
        model = onnx.parser.parse_model(
            f"""<ir_version: 7, opset_import: ["" : 13]>
            g (float[1, 3, {side}, {side}] x) => (float[1, {channels}, {side}, {side}] y) {{
                c = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x, w)
                y = {ACTIVATIONS[number % len(ACTIVATIONS)]} (c)
            }}"""
        )
        random = np.random.RandomState(number)
        weights = random.standard_normal((channels, 3, 3, 3)).astype(np.float32) / 5
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        folder = root / f"case-{number}"
        folder.mkdir(parents=True)
        onnx.save(model, folder / "model.onnx")
        np.save(folder / "input_0.npy", random.standard_normal((1, 3, side, side)).astype(np.float32))
        (folder / "bug.toml").write_text(
            f'format = 1\ntitle = "case {number}"\n[reported]\ntoolkit = "rknn-toolkit2"\n'
            '[[reproducers]]\nmodel = "model.onnx"\ninputs = ["input_0.npy"]\n'
        )
        folders.append(folder)
    return folders


def bare(python: str, folders: list[Path]) -> None:
    # The same thread settings as triage gives its parents, so that only the harness differs.
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    subprocess.run([python, BARE, str(JOBS), *folders], env=environment, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toolkit", default="rknn-toolkit2==2.3.2")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        folders = write_cases(root / "cases", options.cases)
        python = json.loads(triage(root / "fresh", "toolkit", "install", options.toolkit, "--json").output)[0]["python"]
        triage(root / "fresh", "import", str(root / "cases"))
        ours, forks = [], []
        for repeat in range(options.repeats):
            home = shutil.copytree(root / "fresh", root / f"home-{repeat}")
            measured = triage(home, "rerun", "--toolkit", options.toolkit, "--json")
            summary = json.loads(measured.output)
            ours.append(measured.seconds)
            if {bug["status"] for bug in summary["changed"]} != {"not-reproduced"} or summary["runs"] != options.cases:
                sys.exit(f"Not every case ran once and passed: {summary}")
            started = time.monotonic()
            bare(python, folders)
            forks.append(time.monotonic() - started)
    rerun, loop = statistics.median(ours), statistics.median(forks)
    print(f"{options.cases} cases on {JOBS} cores, {options.toolkit}")
    print(f"triage rerun        {rerun:6.1f} s  (median of {[round(each, 1) for each in ours]})")
    print(f"bare fork loop      {loop:6.1f} s  (median of {[round(each, 1) for each in forks]})")
    print(f"rerun takes {rerun / loop:.2f} times the loop")


if __name__ == "__main__":
    main()
