"""The folder into which staff put private wheels and release archives."""

import platform
import re
import sys
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

from triage.domain.products import Toolkit
from triage.errors import InputError

_NAME = re.compile(
    r"(rknn[-_]toolkit2?)-v?(\d+(?:\.\d+)+(?:(?:a|b|rc|\.dev|\.post)\d+)?)(?:[-+_].*)?\.(?:whl|tar\.gz|tgz|zip)", re.I
)
# A file that has changed within this time may still be arriving.
_QUIET_SECONDS = 10


@dataclass(frozen=True)
class Dropped:
    path: Path
    # Changes when the file is replaced.
    fingerprint: str
    # None if its name does not tell.
    toolkit: Toolkit | None


def dropped_files(folder: Path) -> list[Dropped]:
    """Those that have arrived whole. Of several for one release, the latest that fits this machine."""
    chosen: dict[Toolkit | Path, tuple[tuple[bool, bool, float], Dropped]] = {}
    for path in sorted(folder.glob("[!.]*")):
        try:
            if not (path.name.lower().endswith((".whl", ".tar.gz", ".tgz", ".zip")) and path.is_file()):
                continue
            status = path.stat()
        except FileNotFoundError:
            continue
        # A zip file's directory is at its end.
        is_whole = path.suffix in (".whl", ".zip") and _opens(path)
        if not is_whole and time.time() - status.st_ctime < _QUIET_SECONDS:
            continue
        dropped = Dropped(path, f"{path.name!a} {status.st_size} {status.st_mtime_ns}", _toolkit_in(path.name))
        rank = (*_fit(path.name), status.st_mtime)
        if rank >= chosen.get(dropped.toolkit or path, (rank,))[0]:
            chosen[dropped.toolkit or path] = rank, dropped
    return [dropped for _, dropped in chosen.values()]


def _opens(path: Path) -> bool:
    try:
        zipfile.ZipFile(path).close()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False
    return True


def _toolkit_in(name: str) -> Toolkit | None:
    found = _NAME.fullmatch(name) if name.isprintable() else None
    try:
        return Toolkit.parse(f"{found[1]}=={found[2]}") if found else None
    except InputError:
        return None


def _fit(name: str) -> tuple[bool, bool]:
    if not name.endswith(".whl"):
        return True, True
    # rknn-toolkit 1.x has no wheel for any Python that triage runs on, and its recipes are for 3.6.
    pythons = f"-cp{sys.version_info.major}{sys.version_info.minor}-", "-cp36-" * ("toolkit2" not in name), "-py3-"
    return platform.machine() in name or "-any." in name, any(each and each in name for each in pythons)
