"""Real old Pythons, the real packages that 1.x pins and a real sshd, around a stand-in for the vendor's part."""

import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import platformdirs
import pytest
from uv import find_uv_bin

from tests.boards.rig import Rig, configured_sshd
from tests.boards.stand_in import wheels
from tests.support.desk import Desk
from tests.support.needs import lacking
from triage.errors import TriageError
from triage.progress import Progress
from triage.toolkits.pythons import old_python
from triage.toolkits.uv import run_uv

# Kept between runs, unlike the environments, which hold the stand-in's code.
PYTHONS = Path(platformdirs.user_cache_dir("rknn-triage-tests")) / "pythons"


@pytest.fixture(scope="session")
def pythons():
    """conda-forge's where it can be had, since it is what most labs will get."""
    try:
        with mock.patch.dict(os.environ, {"PYENV_ROOT": os.devnull} if shutil.which("micromamba") else {}):
            return {version: old_python(version, PYTHONS, Progress()) for version in ("3.5", "3.6")}
    except TriageError as error:
        lacking(str(error))


@pytest.fixture(scope="session")
def old_toolkits(pythons, tmp_path_factory):
    """A cache with 1.3.0, 1.3.2 and the private 1.3.3, each installed as a lab would install it."""
    desk = Desk(tmp_path_factory.mktemp("old-toolkits"))
    desk.cache.mkdir()
    (desk.cache / "pythons").symlink_to(PYTHONS)
    sources = {"1.3.0": wheels.wheel, "1.3.2": wheels.release_archive, "1.3.3": wheels.wheel}
    installs = [
        desk.start("toolkit", "install", f"rknn-toolkit=={version}", "--from", pack(desk.folder, version))
        for version, pack in sources.items()
    ]
    for install, (_, errors) in [(install, install.communicate()) for install in installs]:
        assert install.returncode == 0, errors
    return desk.cache


@pytest.fixture(scope="session")
def environment_with(pythons, tmp_path_factory):
    """Makes an environment as somebody would by hand, with no torch. Returns its Python."""

    def make(version):
        folder = tmp_path_factory.mktemp(f"by-hand-{version}")
        subprocess.run([find_uv_bin(), "venv", "-q", "--python", pythons["3.6"], folder / "venv"], check=True)
        python, wheel = folder / "venv/bin/python", wheels.wheel(folder, version, requires=())
        packages = [wheel, "onnx==1.4.1", "numpy==1.16.3", "protobuf==3.6.1"]
        run_uv(["pip", "install", "--python", python, *packages], folder, Progress())
        return python

    return make


@pytest.fixture(scope="session")
def board_python(pythons, tmp_path_factory):
    """The shell words that start Debian 9's Python, with numpy and the lite runtime."""
    folder = tmp_path_factory.mktemp("board-packages")
    run_uv(["pip", "install", "--target", folder, "--python-version", "3.5", "numpy==1.16.3"], folder, Progress())
    for name, text in wheels.files("rknnlite", "1.4.0").items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (folder / "rknn_toolkit_lite-1.4.0.dist-info").mkdir()
    return f"PYTHONPATH={folder} OPENBLAS_NUM_THREADS=1 exec {pythons['3.5']}"


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (program and shutil.which("ssh")):
        lacking("OpenSSH's server and client are not installed")
    return configured_sshd(program, tmp_path_factory.mktemp("sshd"))


@pytest.fixture
def rig(old_toolkits, tmp_path):
    """A lab with 1.3.2, and a board that has not been added yet."""
    with Rig(tmp_path, old_toolkits) as made:
        yield made.install("1.3.2")


@pytest.fixture
def ssh_rig(rig, sshd, board_python):
    return rig.reach_by_ssh(sshd, board_python)


@pytest.fixture(params=["adb", "ssh"])
def either_rig(request):
    return request.getfixturevalue("rig" if request.param == "adb" else "ssh_rig")
