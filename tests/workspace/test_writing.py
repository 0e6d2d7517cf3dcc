import os
import sys

import pytest

from session_browser.domain.changes import FileState, Replacement
from session_browser.domain.errors import WorkspaceMissing
from session_browser.workspace.files import UnsafePath, Workspace
from session_browser.workspace.lock import WorkspaceBusy, locked
from session_browser.workspace.swap import Stale, Swap

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def prepared(root, data=b"new\n"):
    workspace = Workspace(root)
    before = workspace.read("a")
    swap = Swap(workspace, "token", [Replacement("a", before, FileState(data, before.mode))], [])
    swap.prepare()
    return swap


@pytest.mark.parametrize("folder", [None, "relative", "/no/such/project"])
def test_a_project_needs_an_absolute_folder_that_exists(folder):
    with pytest.raises(WorkspaceMissing):
        Workspace(folder)


def test_a_project_reached_through_a_link_holds_its_own_files(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    assert Workspace(tmp_path / "link").resolve(str(tmp_path / "link/src/../a")) == "a"


def test_a_link_into_git_is_unsafe(tmp_path):
    (tmp_path / "config").symlink_to(".git/config")
    with pytest.raises(UnsafePath, match="belongs to git"):
        Workspace(tmp_path).resolve("config", allow_outside=True)


@on_linux
def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "a")
    with pytest.raises(OSError, match="not a regular file"):
        Workspace(tmp_path).read("a")


def test_no_copy_of_a_private_file_is_readable_by_others(tmp_path):
    (tmp_path / "a").touch(0o600)
    prepared(tmp_path)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_rolling_back_restores_the_very_same_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old\n")
    before, swap = (tmp_path / "a").stat(), prepared(tmp_path)
    swap.commit()
    assert swap.roll_back() == []
    (after,) = (path.stat() for path in tmp_path.iterdir())
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@on_linux
def test_a_replaced_file_keeps_its_owner(tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    (tmp_path / "a").touch()
    os.chown(tmp_path / "a", 1234, 5678)
    prepared(tmp_path).commit()
    assert ((tmp_path / "a").stat().st_uid, (tmp_path / "a").stat().st_gid) == (1234, 5678)


@on_linux
@pytest.mark.parametrize(("first", "second"), [("app", "app"), ("app", "app/src"), ("app/src", "app")])
def test_a_project_and_a_folder_within_it_are_locked_as_one(tmp_path, first, second):
    (tmp_path / "app/src").mkdir(parents=True)
    with locked(tmp_path / first, 0), pytest.raises(WorkspaceBusy), locked(tmp_path / second, 0.03):
        pass
    with locked(tmp_path / second, 0):
        assert [path.name for path in tmp_path.rglob("*")] == ["app", "src"]


def test_neighbouring_projects_do_not_wait_for_each_other(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    with locked(tmp_path / "a", 0), locked(tmp_path / "b", 0):
        pass


@pytest.mark.parametrize("before", [None, FileState(b"old", 0o644)], ids=["new file", "existing file"])
def test_a_file_saved_just_before_the_rename_is_not_overwritten(tmp_path, before):
    if before:
        (tmp_path / "a").write_bytes(before.data)
        (tmp_path / "a").chmod(before.mode)
    swap = Swap(Workspace(tmp_path), "token", [Replacement("a", before, FileState(b"ours", 0o644))], [])
    swap.prepare()
    # As an editor saves: a new file takes the name, so the link to the old one shows nothing.
    (tmp_path / "saved").write_bytes(b"theirs")
    (tmp_path / "saved").replace(tmp_path / "a")

    with pytest.raises(Stale):
        swap.commit()

    assert swap.roll_back() == ["a"]
    assert (tmp_path / "a").read_bytes() == b"theirs"
