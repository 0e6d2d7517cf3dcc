import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from session_browser.domain.errors import NotFound, Refused, WriteFailed
from session_browser.domain.records import SessionRecord
from session_browser.export.formats import FORMATS, export_to_file
from session_browser.export.job import Choices
from tests.export.building import FIXTURES, changed, exported, import_bytes, one_turn, store

posix = pytest.mark.skipif(os.name == "nt", reason="needs links, modes or pipes")


@pytest.fixture(autouse=True)
def _session(archive):
    one_turn(archive, changes=[changed("x", None, b"a\n")])


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_gets_what_a_stream_gets(archive, tmp_path, kind):
    assert export_to_file(archive, "s", kind, tmp_path / "out", Choices(masked=False)) == ([], [])
    assert (tmp_path / "out").read_bytes() == exported(archive, kind)


def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(archive, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(WriteFailed, match="No space left"):
        export_to_file(archive, "s", "md", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "earlier"
    assert sorted(os.listdir(tmp_path)) == ["archive", "out"]


@pytest.mark.parametrize(("name", "cause"), [("missing/out", "No such file"), ("archive", "is a folder")])
def test_an_unusable_path_names_the_cause(archive, tmp_path, name, cause):
    with pytest.raises(WriteFailed, match=cause):
        export_to_file(archive, "s", "md", tmp_path / name)


def test_an_unknown_session_makes_no_file(archive, tmp_path):
    with pytest.raises(NotFound):
        export_to_file(archive, "nobody", "md", tmp_path / "out")
    assert os.listdir(tmp_path) == ["archive"]


@posix
def test_the_archive_and_agents_files_are_never_overwritten(archive, tmp_path):
    (tmp_path / "link").symlink_to(archive.path)
    (tmp_path / "imported").write_text("a log")
    store(archive, SessionRecord("other"), source=tmp_path / "imported")
    shutil.copy(next(FIXTURES.glob("codex-basic/home/**/rollout-*.jsonl")), tmp_path / "not imported")
    for name in (archive.path, f"{archive.path}-wal", "link", "imported", "not imported"):
        with pytest.raises(Refused):
            export_to_file(archive, "s", "md", tmp_path / name)


def test_an_earlier_export_can_be_replaced_even_once_imported(archive, tmp_path):
    import_bytes(archive, tmp_path / "out", exported(archive, "json"))
    export_to_file(archive, "s", "md", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == exported(archive, "md")


@posix
def test_a_replaced_file_keeps_its_mode_and_the_link_to_it(archive, tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    export_to_file(archive, "s", "md", tmp_path / "link")
    assert (tmp_path / "real").read_bytes() == exported(archive, "md")
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@posix
def test_a_pipe_is_written_to_not_replaced(archive, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        export_to_file(archive, "s", "md", pipe)
    assert received.result() == exported(archive, "md")
    assert pipe.is_fifo()


@posix
def test_a_descriptor_redirected_to_a_file_is_appended_to(archive, tmp_path):
    (tmp_path / "log").write_bytes(b"earlier\n")
    with (tmp_path / "log").open("ab") as log:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        export_to_file(archive, "s", "md", tmp_path / "stdout")
    assert (tmp_path / "log").read_bytes() == b"earlier\n" + exported(archive, "md")


def test_json_and_patches_load_no_markup_libraries():
    code = (
        "import sys; from session_browser.export import formats, json, patch;"
        "sys.exit(bool({'markdown_it', 'pygments'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=FIXTURES.parent.parent).returncode == 0
