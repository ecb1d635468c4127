import json

import pytest

from tests.support.models import HEALTHY
from triage.domain.products import Toolkit
from triage.toolkits.recipes import recipes_for


def pins(version):
    return [
        [r for r in recipe.requirements if "onnx" in r] for recipe in recipes_for(Toolkit("rknn-toolkit2", version))
    ]


def test_a_release_without_a_recipe_tries_the_nearest_older_one_and_then_looser_pins():
    assert pins("2.3.2") == [["onnx==1.16.1", "onnxruntime==1.18.1"]]
    assert pins("2.9.0") == [["onnx==1.16.1", "onnxruntime==1.18.1"], ["onnx<=1.18.0"]]
    assert pins("2.1.0") == [["onnx<=1.18.0"]]


@pytest.mark.parametrize("spec", ["rknn-toolkit2", "2.3.2", "numpy==2.0", "rknn-toolkit2>=2", "rknn-toolkit2==../x"])
def test_a_bad_name_is_bad_usage(desk, spec):
    assert "does not name a toolkit" in desk.run("toolkit", "install", spec, status=2).stderr


def test_a_wheel_of_another_release_is_refused(desk):
    wheel = desk.write("rknn_toolkit2-2.3.0-cp311-cp311-linux_x86_64.whl", b"")
    assert "2.3.0, not" in desk.run("toolkit", "install", "rknn-toolkit2==2.3.2", "--from", wheel, status=2).stderr


def test_two_installs_at_once_build_one_checked_environment(desk, toolkits):
    installs = [desk.start("toolkit", "install", "rknn-toolkit2==2.3.2", "--json") for _ in range(2)]
    (first, first_errors), (second, second_errors) = (install.communicate() for install in installs)
    assert json.loads(first) == json.loads(second) == desk.json("toolkit", "list")
    assert (first_errors + second_errors).count("Building an environment") == 1
    packages = json.loads(first)[0]["packages"]
    assert (packages["rknn-toolkit2"], packages["onnx"]) == ("2.3.2", "1.16.1")
    assert "opencv-python" not in packages

    # A rebuild that fails its check leaves the working build in place.
    failed = desk.run(
        "toolkit", "install", "--force", "rknn-toolkit2==2.3.2", status=1, TRIAGE_TORCH_REQUIREMENT="torch==0.0.1"
    )
    assert "was not installed" in failed.stderr
    assert desk.json("toolkit", "list") == json.loads(first)
    (build,) = desk.cache.glob("environments/*/build-*")

    # Broken afterwards, it gives a message and no verdict.
    (onnx_package,) = build.glob("lib/*/site-packages/onnx")
    onnx_package.rename(onnx_package.with_name("gone"))
    broken = desk.run("add", desk.write("model.onnx", HEALTHY), "--json", status=1)
    assert "does not work" in broken.stderr
    assert "install --force" in broken.stderr
    (bug,) = json.loads(broken.stdout)["bugs"]
    assert (bug["status"], bug["reproducers"][0]["history"]) == ("needs-runner", [])

    desk.run("toolkit", "remove", "rknn-toolkit2==2.3.2")
    assert desk.json("toolkit", "list") == []
    assert not build.exists()
    assert "is not installed" in desk.run("toolkit", "remove", "rknn-toolkit2==2.3.2", status=2).stderr
