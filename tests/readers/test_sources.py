import io
import os
import zipfile
from pathlib import Path

from hilum import Refusal
from hilum.readers import walk


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def walked(root, *paths):
    def load(source):
        try:
            return source.load()
        except Refusal as refusal:
            return refusal.code

    return {str(Path(source.name).relative_to(root)): load(source) for source in walk(paths or [root])}


def test_folders_and_nested_zips_are_walked_in_order_without_clutter(tmp_path):
    (tmp_path / "b").write_bytes(zipped({"x/1": b"one", "inner.zip": zipped({"2": b"two"}), "__MACOSX/1": b""}))
    for name in ("a", "DICOMDIR", ".DS_Store"):
        (tmp_path / name).write_bytes(b"file")
    assert list(walked(tmp_path).items()) == [("a", b"file"), ("b/inner.zip/2", b"two"), ("b/x/1", b"one")]


def test_naming_a_dicomdir_walks_its_disc(tmp_path):
    for name in ("DICOMDIR", "IM1"):
        (tmp_path / name).write_bytes(b"file")
    assert walked(tmp_path, tmp_path / "DICOMDIR") == {"IM1": b"file"}


def test_what_cannot_be_opened_is_refused_and_stops_nothing(tmp_path):
    (tmp_path / "cut.zip").write_bytes(zipped({"1": b"one"})[:-10])
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "missing").symlink_to(tmp_path / "nowhere")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "z").write_bytes(b"last")
    assert walked(tmp_path) == {"cut.zip": "damaged_file", "missing": "not_found", "pipe": "unreadable", "z": b"last"}


def test_limits_of_nesting_and_size(tmp_path, monkeypatch):
    monkeypatch.setattr("hilum.readers.sources.MAX_FILE_BYTES", 2000)
    content = b"core"
    for _ in range(4):
        content = zipped({"z": content})
    (tmp_path / "deep").write_bytes(content)
    (tmp_path / "large").write_bytes(zipped({"zeros": bytes(100_000)}))
    assert walked(tmp_path) == {"deep/z/z/z": "too_large", "large/zeros": "too_large"}
