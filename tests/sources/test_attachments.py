import gzip
import io
import stat
import struct
import sys
import tarfile
import tracemalloc
import zipfile
from functools import partial

import numpy as np
import onnx
import pytest

from tests.sources.samples import rarred, seven_zipped, tarred, zipped
from tests.support.models import HEALTHY
from triage.errors import InputError
from triage.settings import Settings
from triage.sources import limits
from triage.sources.entry import read_source

WEIGHTS = np.arange(4, dtype=np.float32).tobytes()
TORCHSCRIPT = zipped({"net/data.pkl": b"not a pickle", "net/version": b"3", "net/code/a.py": b"pass"})
POST = {"post.txt": b"It fails."}


def external_model(location, **place):
    """Its weights are an initializer, and a constant inside a branch."""
    tensor = onnx.TensorProto(name="w", dims=[4], data_type=onnx.TensorProto.FLOAT, data_location="EXTERNAL")
    for key, value in {"location": location, **place}.items():
        tensor.external_data.add(key=key, value=str(value))
    model = onnx.ModelProto.FromString(HEALTHY)
    model.graph.initializer.append(tensor)
    branch = onnx.helper.make_graph([onnx.helper.make_node("Constant", [], ["c"], value=tensor)], "branch", [], [])
    model.graph.node.append(onnx.helper.make_node("If", ["x"], ["z"], then_branch=branch))
    return model.SerializeToString()


def weights_in(data):
    graph = onnx.ModelProto.FromString(data).graph
    tensors = [graph.initializer[0], graph.node[-1].attribute[0].g.node[0].attribute[0].t]
    assert not any(tensor.external_data or tensor.data_location for tensor in tensors)
    return {tensor.raw_data for tensor in tensors}


@pytest.mark.parametrize(
    ("name", "data", "stored_as"),
    [
        ("net.onnx", HEALTHY, "net.onnx"),
        ("net.txt", HEALTHY, "net.txt.onnx"),
        ("net.onnx.gz", gzip.compress(HEALTHY), None),
        ("net.pt", TORCHSCRIPT, "net.pt"),
        ("net.zip", TORCHSCRIPT, "net.zip.pt"),
        ("inputs.npz", zipped({"x.npy": b"\x93NUMPY"}), "inputs.npz"),
        ("input.npy", b"\x93NUMPY\x01\x00", "input.npy"),
        ("net.tflite", b"\x1c\0\0\0TFL3", "net.tflite"),
        ("net.pb", b"\x08\x01\x12\x00", "net.pb"),
        ("net.h5", b"\x89HDF\r\n\x1a\n", "net.h5"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_alone_is_a_report_with_no_posts(read, name, data, stored_as):
    report = read({name: data})
    assert report.posts == ()
    assert report.attachments == ({stored_as: data} if stored_as else {"net.onnx": HEALTHY})


def test_a_model_on_standard_input_gets_a_name(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(HEALTHY)))
    assert read_source("-", (), Settings()).attachments == {"model.onnx": HEALTHY}


@pytest.mark.parametrize(
    "pack", [zipped, seven_zipped, rarred, *(partial(tarred, compression=each) for each in ("", "gz", "bz2", "xz"))]
)
def test_an_archive_is_unpacked_under_the_shortest_distinct_names(read, pack):
    files = {"case/net.onnx": HEALTHY, "case/net.pt": TORCHSCRIPT, "old/run.log": b"old", "new/run.log": b"new"}
    files |= {"case/inner.zip": zipped({"convert.py": b"pass"}), "__MACOSX/._net.onnx": b"x", "demo.mp4": b"x"}
    assert read({**POST, "upload": pack(files)}).attachments == {
        "net.onnx": HEALTHY,
        "net.pt": TORCHSCRIPT,
        "old/run.log": b"old",
        "new/run.log": b"new",
        "convert.py": b"pass",
    }


def test_two_archives_with_the_same_paths_keep_both(read):
    report = read({"a.zip": zipped({"run.log": b"a"}), "b.zip": zipped({"run.log": b"b"})})
    assert report.attachments == {"a.zip/run.log": b"a", "b.zip/run.log": b"b"}


def test_names_in_gbk_are_read(read):
    archive = zipped({"abcd.onnx": HEALTHY}).replace(b"abcd", "模型".encode("gbk"))
    assert list(read({"a.zip": archive}).attachments) == ["模型.onnx"]


def test_weights_beside_a_model_are_inlined(read, tmp_path):
    (tmp_path / "net.data").write_bytes(b"skip" + WEIGHTS + b"rest")
    report = read({"net.onnx": external_model("net.data", offset=4, length=16)})
    assert weights_in(report.attachments["net.onnx"]) == {WEIGHTS}


@pytest.mark.parametrize(
    "files",
    [
        {"a.zip": zipped({"m/net.onnx": external_model("./w/net.data"), "m/w/net.data": WEIGHTS})},
        {**POST, "elsewhere/net.data": WEIGHTS, "net.onnx": external_model("net.data")},
    ],
)
def test_weights_that_came_along_are_inlined_and_not_kept_twice(read, files):
    attachments = read(files).attachments
    assert list(attachments) == ["net.onnx"]
    assert weights_in(attachments["net.onnx"]) == {WEIGHTS}


@pytest.mark.parametrize(
    ("location", "place", "cause"),
    [
        ("../private.bin", {}, "outside its own folder"),
        ("sub\\..\\..\\private.bin", {}, "outside its own folder"),
        ("{tmp}/private.bin", {}, "outside its own folder"),
        ("link.bin", {}, "link that leads outside"),
        ("absent.bin", {}, "absent.bin, which is not beside it"),
        ("net.data", {"length": 17}, "cut short"),
        ("net.data", {"offset": -1}, "lie outside"),
        ("net.data", {"offset": "x"}, "not a number"),
    ],
)
def test_bad_external_data_is_refused(read, tmp_path, location, place, cause):
    (tmp_path / "m").mkdir()
    (tmp_path / "private.bin").write_bytes(WEIGHTS)
    (tmp_path / "m/net.data").write_bytes(WEIGHTS)
    (tmp_path / "m/link.bin").symlink_to(tmp_path / "private.bin")
    with pytest.raises(InputError, match=cause):
        read({"m/net.onnx": external_model(location.format(tmp=tmp_path), **place)})


def test_a_model_in_an_archive_cannot_reach_the_disk(read, tmp_path):
    (tmp_path / "net.data").write_bytes(WEIGHTS)
    with pytest.raises(InputError, match="not beside it"):
        read({"a.zip": zipped({"net.onnx": external_model("net.data")})})


def _patched_entry(archive, offset, layout, value):
    """Changes a field of the first entry in a zip's directory."""
    data = bytearray(archive)
    struct.pack_into(layout, data, data.index(b"PK\x01\x02") + offset, value)
    return bytes(data)


def _zip_link(target):
    entry = zipfile.ZipInfo("net.onnx")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped({entry: target})


def _nested(depth):
    return zipped({"inner.zip": _nested(depth - 1)}) if depth else b"log"


ZEROS = bytes(limits.MB)
BAD_ARCHIVES = {
    "parent": (lambda: zipped({"a/../../x.py": b"x"}), "path that leads outside"),
    "absolute": (lambda: tarred({"/x.py": b"x"}), "path that leads outside"),
    "windows": (lambda: zipped({"C:\\x.py": b"x"}), "path that leads outside"),
    "symlink": (lambda: tarred({"a/x": (tarfile.SYMTYPE, "../../x")}), "link that leads outside"),
    "hard link": (lambda: tarred({"a/x": (tarfile.LNKTYPE, "../x")}), "link that leads outside"),
    "zip link": (lambda: _zip_link(b"../x"), "link that leads outside"),
    "bomb": (lambda: gzip.compress(ZEROS) * 20 + gzip.compress(ZEROS) * 60, "archive bomb"),
    "nested bomb": (lambda: zipped(dict.fromkeys("abcd", gzip.compress(ZEROS) * 30)), "archive bomb"),
    "claims much": (lambda: _patched_entry(zipped({"x": b"x"}), 24, "<I", 1 << 31), "archive bomb"),
    "claims little": (lambda: _patched_entry(zipped({"x": ZEROS}), 24, "<I", 10), "headers are false"),
    "model bomb": (lambda: _patched_entry(TORCHSCRIPT, 24, "<I", 1 << 31), "archive bomb"),
    "deep": (lambda: _nested(limits.MAX_ARCHIVE_DEPTH + 1), "nested more than"),
    "many": (lambda: zipped(dict.fromkeys(map(str, range(limits.MAX_ARCHIVE_MEMBERS + 1)), b""), 0), "files allowed"),
    "long header": (lambda: tarred({"1" * 100_000: b"x"}), "extended header"),
    "password": (lambda: _patched_entry(zipped({"x": b"x"}), 8, "<H", 1), "password"),
    "bzip2 in zip": (lambda: zipped({"x": b"x"}, zipfile.ZIP_BZIP2), "not compressed with deflate"),
    "cut": (lambda: tarred({"x": HEALTHY}, "gz")[:-30], "damaged"),
    "not one": (lambda: b"text", "damaged"),
    "empty rar": (lambda: b"Rar!\x1a\x07\x00", "damaged|holds no model"),
    "only a film": (lambda: zipped({"demo.mp4": b"x"}), "holds no model"),
    "rar parent": (lambda: rarred({"../x.py": b"x"}), "path that leads outside"),
    "rar password": (lambda: rarred({"x.py": b"x"}, flags=0x04), "password"),
    "rar cut": (lambda: rarred({"x": HEALTHY})[:-30], "damaged"),
    "7z parent": (lambda: seven_zipped({"../x.py": b"x"}), "path that leads outside"),
    "7z bomb": (lambda: seven_zipped({"x": ZEROS * 65}), "archive bomb"),
    "7z cut": (lambda: seven_zipped({"x": HEALTHY})[:-30], "damaged"),
    "7z deep": (lambda: seven_zipped({"x.rar": rarred({"x.zip": _nested(2)})}), "nested more than"),
    "7z many": (
        lambda: seven_zipped(dict.fromkeys(map(str, range(limits.MAX_ARCHIVE_MEMBERS + 1)), b"")),
        "files allowed",
    ),
}


@pytest.mark.parametrize("case", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_with_its_cause(read, case):
    make, cause = BAD_ARCHIVES[case]
    with pytest.raises(InputError, match=cause):
        read({"upload.zip": make()})


@pytest.mark.parametrize("data", [b"", b"text", rarred({"../x.py": b"x"}), rarred({"x.py": b"x"}, flags=0x04)])
def test_an_attachment_that_cannot_be_read_is_named_and_the_post_goes_on(read, data):
    report = read({**POST, "bad.rar": data, "net.onnx": HEALTHY})
    assert report.posts == read(POST).posts
    assert report.attachments == {"net.onnx": HEALTHY}
    assert [each.name for each in report.unfetched] == ["bad.rar"]


def test_a_bad_file_in_an_archive_costs_only_itself(read):
    report = read({"case.zip": zipped({"net.onnx": HEALTHY, "old.7z": b"7z\xbc\xaf\x27\x1c", "notes.docx": b"x"})})
    assert report.attachments == {"net.onnx": HEALTHY}
    assert [each.name for each in report.unfetched] == ["old.7z", "notes.docx"]


def test_without_libarchive_the_note_says_how_to_get_it(read, monkeypatch):
    monkeypatch.setenv("LIBARCHIVE", "no-such-library")
    for name in [name for name in sys.modules if name.startswith("libarchive")]:
        monkeypatch.delitem(sys.modules, name)
    (note,) = read({**POST, "case.rar": rarred({"x.py": b"x"})}).unfetched
    assert "apt-get install libarchive" in str(note)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.onnx").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="512 MB"):
            read_source(str(tmp_path / "big.onnx"), (), Settings())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < limits.MAX_FILE_BYTES / 8


def test_two_different_attachments_may_not_share_a_name(read):
    with pytest.raises(InputError, match="same file name"):
        read({**POST, "a/run.log": b"a", "b/run.log": b"b"})
