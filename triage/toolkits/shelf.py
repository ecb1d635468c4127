"""The installed toolkits, as the cache folder holds them.

`toolkits/NAME.json` describes a checked environment under `environments/`. Replacing that one file is what
installs a build, so nobody ever sees half of one.
"""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from triage.domain.products import Toolkit
from triage.domain.reproducer import digest
from triage.errors import TriageError
from triage.progress import Progress
from triage.runners.simulator import Installation

_FORMAT = 1


class Shelf:
    def __init__(self, cache: Path) -> None:
        self._manifests = cache / "toolkits"
        self._environments = cache / "environments"

    def installed(self) -> list[Installation]:
        found = map(self._read, self._manifests.glob("*.json"))
        return sorted(found, key=lambda installation: installation.toolkit.order)

    def find(self, toolkit: Toolkit) -> Installation | None:
        return self._read(self._manifest(toolkit)) if self.holds(toolkit) else None

    def holds(self, toolkit: Toolkit) -> bool:
        return self._manifest(toolkit).exists()

    def wheel_digest(self, toolkit: Toolkit) -> str | None:
        """Of the file it was installed from, if it did not come from the index."""
        found: str | None = json.loads(self._manifest(toolkit).read_bytes()).get("wheel")
        return found

    @contextmanager
    def locked(self, toolkit: Toolkit, progress: Progress) -> Iterator[None]:
        """Held while a release is changed. Leaving it clears builds that are not, or no longer, installed."""
        self._manifests.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._manifest(toolkit).with_suffix(".lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            progress.note(f"Waiting for another process that is installing {toolkit}")
            lock.acquire()
        try:
            yield
        finally:
            try:
                self._clear_unused(toolkit)
            finally:
                lock.release()

    def new_folder(self, toolkit: Toolkit) -> Path:
        parent = self._environments / _name(toolkit)
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="build-", dir=parent))
        folder.chmod(parent.stat().st_mode)
        return folder

    def publish(self, toolkit: Toolkit, folder: Path, packages: dict[str, str], wheel: str | None) -> Installation:
        manifest = self._manifest(toolkit)
        content = {
            "format": _FORMAT,
            "toolkit": str(toolkit),
            "folder": folder.name,
            "built_at": time.time(),
            "wheel": wheel,
            "packages": packages,
        }
        unfinished = manifest.with_suffix(".part")
        with unfinished.open("w") as file:
            json.dump(content, file, indent=1, sort_keys=True)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(manifest)
        return self._read(manifest)

    def withdraw(self, toolkit: Toolkit) -> None:
        self._manifest(toolkit).unlink(missing_ok=True)

    def _manifest(self, toolkit: Toolkit) -> Path:
        return self._manifests / f"{_name(toolkit)}.json"

    def _read(self, manifest: Path) -> Installation:
        try:
            content = json.loads(manifest.read_bytes())
            toolkit = Toolkit.parse(content["toolkit"])
            python = self._environments / _name(toolkit) / content["folder"] / "bin" / "python"
            # A private wheel may differ from the public one of the same version.
            build = digest(json.dumps([content["packages"], content["wheel"]], sort_keys=True).encode())
            return Installation(toolkit, python, content["packages"], build, content["built_at"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise TriageError(f"{manifest} is damaged ({error}). Delete it and install again.") from None

    def _clear_unused(self, toolkit: Toolkit) -> None:
        installation = self.find(toolkit)
        for folder in (self._environments / _name(toolkit)).glob("build-*"):
            if not (installation and installation.python.is_relative_to(folder)):
                shutil.rmtree(folder, ignore_errors=True)


def _name(toolkit: Toolkit) -> str:
    return f"{toolkit.product}-{toolkit.version}"
