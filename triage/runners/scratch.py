"""The folder in which one process keeps its jobs' files."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "rknn-triage-jobs-"
# A folder is unlocked for a moment after it is made.
_GRACE_SECONDS = 60


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Locked while in use, so that a later process can clear what a killed one left: customers' models."""
    _clear_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        with _locked(folder):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _clear_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(_PREFIX + "*"):
        with suppress(OSError), _locked(folder):
            status = folder.lstat()
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > _GRACE_SECONDS:
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
