"""Installing and adopting 1.x, and finding its wheel wherever it is given."""

import functools
import http.server
import os
import shutil
import threading
import zipfile

import pytest

from tests.boards.stand_in import wheels
from tests.support.desk import ROOT
from triage.domain.products import Toolkit
from triage.errors import InputError, TriageError
from triage.progress import Progress
from triage.settings import Settings
from triage.toolkits.cache import ToolkitCache
from triage.toolkits.pythons import old_python
from triage.toolkits.recipes import release_archive
from triage.toolkits.wheels import wheel_from

TOOLKIT = Toolkit("rknn-toolkit", "1.3.2")


def found_in(source, offline=False):
    with wheel_from(source, TOOLKIT, "3.6".__eq__, Settings(offline=offline), Progress()) as wheel:
        return wheel.name, wheel.read_bytes()


def test_a_public_release_and_a_private_build_get_the_releases_own_pins(old_toolkits):
    installations = ToolkitCache(old_toolkits).installed()
    assert sorted(each.toolkit.version for each in installations) == ["1.3.0", "1.3.2", "1.3.3"]
    for installation in installations:
        pins = [installation.packages.get(name) for name in ("onnx", "torch", "tensorflow", "opencv-python")]
        assert pins == ["1.4.1", "1.2.0", "1.11.0", None]
        assert (installation.python.parents[1] / "lib/python3.6").is_dir()


def test_only_a_public_release_has_an_archive():
    assert release_archive(TOOLKIT).endswith("/v1.3.2/rknn-toolkit-v1.3.2-packages.tar.gz")
    with pytest.raises(InputError, match="not a public release"):
        release_archive(Toolkit("rknn-toolkit", "1.3.3"))


def test_the_wheel_is_found_in_a_zip_file_and_at_an_address(tmp_path):
    archive, wheel = wheels.release_archive(tmp_path, "1.3.2"), wheels.wheel(tmp_path, "1.3.2")
    with zipfile.ZipFile(tmp_path / "packages.zip", "w") as packed:
        packed.write(wheel, f"工具/{wheel.name}")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        try:
            for source in (tmp_path / "packages.zip", f"{site}/{archive.name}", f"{site}/{wheel.name}?token=1"):
                assert found_in(source) == (wheel.name, wheel.read_bytes())
            with pytest.raises(TriageError, match=r"/gone answers 404"):
                found_in(f"{site}/gone?token=secret")
            with pytest.raises(TriageError, match="TRIAGE_OFFLINE"):
                found_in(f"{site}/{wheel.name}", offline=True)
        finally:
            server.shutdown()


def test_a_source_that_cannot_be_used_is_refused_with_its_cause(tmp_path):
    whole = wheels.release_archive(tmp_path, "1.3.2").read_bytes()
    (tmp_path / "cut.tar.gz").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "page.tar.gz").write_text("<html>Please log in</html>")
    (tmp_path / "renamed.whl").touch()
    for source, cause in {
        tmp_path / "cut.tar.gz": "cut short",
        tmp_path / "page.tar.gz": "is not a wheel",
        tmp_path / "renamed.whl": "vendor's file name",
        tmp_path / "absent.zip": "No such file",
        tmp_path: "Is a directory",
        wheels.release_archive(tmp_path, "1.4.0"): "no wheel of rknn-toolkit==1.3.2",
        wheels.wheel(tmp_path, "1.3.2", "cp36-cp36m-win_amd64"): "not for Linux",
    }.items():
        with pytest.raises(InputError, match=cause):
            found_in(source)


def test_with_no_old_python_and_no_conda_the_message_names_both(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PYENV_ROOT", os.devnull)
    with pytest.raises(TriageError, match=r"python3\.6 on the PATH, or install micromamba"):
        old_python("3.6", tmp_path, Progress())


def test_an_adopted_release_with_no_simulator_gives_conversion_only_results(rig, environment_with):
    python = environment_with("1.7.5")
    (adopted,) = rig.json("toolkit", "adopt", python)
    assert (adopted["spec"], adopted["adopted"]) == ("rknn-toolkit==1.7.5", True)
    for name in ("prelu-slope-layout", "conv-wide-padding"):
        shutil.copytree(ROOT / "reproducers" / name, rig.folder / "corpus" / name)
    rig.call("import", rig.folder / "corpus")
    rig.call("rerun", "--no-minimize")
    bugs = {bug["title"].partition(":")[0]: rig.json("show", bug["id"]) for bug in rig.json("list")}
    newest = {title: bug["reproducers"][0]["history"][-1] for title, bug in bugs.items()}
    # Converting mends a build error, and says nothing of wrong values.
    assert {title[:4]: cell["outcome"] for title, cell in newest.items()} == {"PRel": "pass", "Conv": "inconclusive"}
    assert all("conversion only" in str(cell) for cell in newest.values())
    assert rig.exported_script_gives(bugs["PRelu"], "1.3.2", "1.7.5") == [1, 2]

    # Somebody upgrades a package in it.
    (libraries,) = python.parents[1].glob("lib/*/site-packages")
    (libraries / "other-1.0.dist-info").mkdir()
    with rig.opened() as workspace, pytest.raises(TriageError, match="changed since it was adopted"):
        workspace.simulators[-1].start()
    rig.call("toolkit", "remove", "rknn-toolkit==1.7.5")
    assert python.exists()


def test_an_environment_with_no_toolkit_is_not_adopted(desk, pythons):
    assert "has neither" in desk.run("toolkit", "adopt", pythons["3.6"], status=2).stderr
