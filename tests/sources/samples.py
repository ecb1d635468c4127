"""The saved threads, and archives made to order."""

import io
import tarfile
import zipfile
from pathlib import Path

SAVED = sorted(path for path in (Path(__file__).parent / "saved").iterdir() if path.suffix != ".toml")


def zipped(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name if isinstance(name, zipfile.ZipInfo) else zipfile.ZipInfo(name), content, method)
    return data.getvalue()


def tarred(files, compression=""):
    """A (type, target) pair in place of bytes makes a link."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                entry.type, entry.linkname = content
                content = b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()
