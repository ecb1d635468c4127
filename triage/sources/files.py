"""Reports from files on disk and from standard input."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from triage.domain.report import Report
from triage.domain.reproducer import digest
from triage.errors import InputError
from triage.sources.decoding import decode_text, tidy
from triage.sources.plain_thread import split_thread

MAX_TEXT_BYTES = 8 << 20
MAX_FILE_BYTES = 512 << 20


def read_report(source: str, attachments: Sequence[Path] = ()) -> Report:
    name = "standard input" if source == "-" else tidy(Path(source).name)
    data = _checked(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), name) if source == "-" else read_file(Path(source))
    attached = {tidy(path.name): read_file(path) for path in attachments}
    if len(attached) < len(attachments):
        raise InputError("Two attachments have the same file name. Rename one.")
    if is_onnx(name, data):
        attached[name if name.lower().endswith(".onnx") else "model.onnx"] = data
        return Report(_key("", attached), name, name, b"", (), attached)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{name} is larger than the {MAX_TEXT_BYTES >> 20} MB allowed for a post.")
    text = decode_text(data, name)
    if not text.strip():
        raise InputError(f"{name} is empty.")
    title, posts = split_thread(text)
    return Report(_key(text, attached), name, title or name, data, posts, attached)


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return _checked(file.read(MAX_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def is_onnx(name: str, data: bytes) -> bool:
    # An ONNX file starts with its IR version: field 1, a small number.
    return name.lower().endswith(".onnx") or (data[:1] == b"\x08" and data[1:2] < b"\x20")


def _checked(data: bytes, name: str) -> bytes:
    if not data:
        raise InputError(f"{name} is empty.")
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than the {MAX_FILE_BYTES >> 20} MB allowed for a file.")
    return data


def _key(text: str, attachments: dict[str, bytes]) -> str:
    """The same for the same content, whatever its file name, encoding or line ends."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    return "content:" + digest(json.dumps([lines, sorted(map(digest, attachments.values()))]).encode())
