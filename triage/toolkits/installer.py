"""Builds, checks and publishes one toolkit's environment."""

import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from triage.domain.products import Toolkit, version_key
from triage.domain.reproducer import digest
from triage.errors import InputError, RunnerError, TriageError
from triage.progress import Progress
from triage.runners.sandbox import Policy
from triage.runners.simulator import Installation, Simulator
from triage.settings import Settings
from triage.toolkits.recipes import Recipe, recipes_for
from triage.toolkits.shelf import Shelf
from triage.toolkits.uv import UvError, package_list, run_uv


@dataclass
class Installer:
    shelf: Shelf
    settings: Settings
    policy: Policy
    progress: Progress
    _cpu_index_unreachable: bool = False

    def install(self, toolkit: Toolkit, wheel: Path | None = None, force: bool = False) -> Installation:
        """An earlier build stays in place until the new one has passed its check."""
        recipes = recipes_for(toolkit)
        wheel_digest = _digest_of_wheel(wheel, toolkit) if wheel else None
        with self.shelf.locked(toolkit, self.progress):
            present = self.shelf.find(toolkit)
            same = present and (not wheel or self.shelf.wheel_digest(toolkit) == wheel_digest)
            if present and same and present.python.exists() and not force:
                self.progress.note(f"{toolkit} is already installed")
                return present
            faults = []
            for recipe in recipes:
                try:
                    folder = self._build(toolkit, recipe, wheel)
                    self._check(toolkit, folder)
                except (UvError, RunnerError) as fault:
                    faults.append(str(fault))
                else:
                    return self.shelf.publish(toolkit, folder, package_list(folder), wheel_digest)
            raise TriageError(f"{toolkit} was not installed: {faults[-1]}")

    def _build(self, toolkit: Toolkit, recipe: Recipe, wheel: Path | None) -> Path:
        folder = self.shelf.new_folder(toolkit)
        self.progress.note(f"Building an environment for {toolkit}")
        python = _python_of_wheel(wheel) if wheel else recipe.python
        own_python_fits = SpecifierSet(python).contains(platform.python_version())
        chosen = sys.executable if own_python_fits else python
        run_uv(["venv", "--no-project", "--python", chosen, folder], folder, self.progress)

        overrides = [f"{name} ; sys_platform == 'none'" for name in recipe.leave_out]
        overrides += [self.settings.torch_requirement] if self.settings.torch_requirement else []
        (folder / "overrides.txt").write_text("\n".join(overrides) + "\n")
        command: list[str | Path] = ["pip", "install", "--python", folder / "bin" / "python"]
        command += ["--override", "overrides.txt", wheel.resolve() if wheel else str(toolkit)]
        command += recipe.requirements
        with self.progress.task(f"Installing {toolkit} and its dependencies"):
            run_uv([*command, *self._torch_source(command, folder)], folder, self.progress)
        return folder

    def _torch_source(self, command: list[str | Path], folder: Path) -> list[str]:
        if source := self.settings.torch_source:
            if "://" in source:
                return ["--index", source]
            path = Path(source).expanduser().resolve()
            if not path.exists():
                raise InputError(f"TRIAGE_TORCH_SOURCE names {path}, which does not exist.")
            return ["--find-links", str(path if path.is_dir() else path.parent)]
        cpu = ["--torch-backend", "cpu"]
        if not self._cpu_index_unreachable:
            try:
                run_uv([*command, *cpu, "--dry-run"], folder, Progress(), UV_HTTP_RETRIES="0")
                return cpu
            except UvError as error:
                if "torch" not in str(error).replace(str(folder), ""):
                    raise
                self._cpu_index_unreachable = "Failed to fetch" in str(error)
        self.progress.note("  No CPU build of torch can be had; the package index's own is larger (5 GB)")
        return []

    def _check(self, toolkit: Toolkit, folder: Path) -> None:
        python = folder / "bin" / "python"
        unchecked = Simulator(Installation(toolkit, python, {}, "", 0), self.policy, self.settings.run_timeout)
        with self.progress.task(f"Checking {toolkit} with a healthy model"):
            try:
                unchecked.sandbox.start()
            finally:
                unchecked.sandbox.close()
        # Jobs cannot write bytecode, and would compile this part anew in every run of the PyTorch route.
        for toolkit_package in folder.glob("lib/*/site-packages/rknn"):
            subprocess.run([python, "-m", "compileall", "-qq", toolkit_package], check=False)


def _digest_of_wheel(wheel: Path, toolkit: Toolkit) -> str:
    try:
        name, version, _, _ = parse_wheel_filename(wheel.name)
        content = wheel.read_bytes()
    except InvalidWheelFilename:
        raise InputError(f"{wheel} is not named like a wheel. Keep the vendor's file name.") from None
    except OSError as error:
        raise InputError(f"Cannot read {wheel}: {error.strerror}.") from None
    if name != toolkit.product or version_key(toolkit.version) not in (version, version_key(version.public)):
        raise InputError(f"{wheel.name} holds {name}=={version}, not {toolkit}.")
    return digest(content)


def _python_of_wheel(wheel: Path) -> str:
    interpreters = sorted(tag.interpreter for tag in parse_wheel_filename(wheel.name)[3])
    return f"==3.{interpreters[0][3:]}.*" if interpreters[0].startswith("cp3") else ">=3.8"
