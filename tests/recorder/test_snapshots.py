import os
import shutil
import stat
import tempfile

import pytest

from session_browser.domain.changes import ABSENT, UNKNOWN, Fidelity, Kind, Side
from session_browser.recorder import snapshots
from session_browser.recorder.compare import Comparer
from session_browser.recorder.snapshots import Limits, Snapshots

posix = pytest.mark.skipif(os.name == "nt", reason="needs modes and links")
unprivileged = pytest.mark.skipif(os.name == "nt" or os.geteuid() == 0, reason="needs permissions to apply")


class Camera:
    def __init__(self, project, folder):
        self.root, self.snapshots, self.latest = str(project.root), Snapshots(str(folder)), None

    def take(self, **limits):
        """The changes since the last snapshot, by path."""
        self.snapshots.limits = Limits(**limits)
        before, self.latest = self.latest, self.snapshots.take(self.root)
        self._await_next_tick()
        changes = Comparer(self.snapshots.objects).changes((before or self.latest).tree, self.latest.tree)
        return {change.path: change for change in changes}

    def _await_next_tick(self):
        with tempfile.TemporaryFile(buffering=0) as file:
            began = os.fstat(file.fileno()).st_mtime_ns
            while os.fstat(file.fileno()).st_mtime_ns == began:
                file.write(b".")


@pytest.fixture(params=["new files", "settled files"])
def camera(request, project, tmp_path, monkeypatch):
    """Only the index's record of files that have been still for a while is trusted."""
    if request.param == "settled files":
        monkeypatch.setattr(snapshots, "_FINE_CLOCK", -(10**12))
    return Camera(project, tmp_path / "storage")


@posix
def test_changes_are_exact_with_their_modes_and_need_no_git(project, camera):
    for name in ("edited", "deleted", "mode", "touched", "old/moved"):
        project.write(name, name.encode() + b"\r\n\xff\0", 0o644)
    camera.take()
    project.write("edited", b"")
    project.remove("deleted")
    project.write("deep/er/new", b"new", 0o700)
    (project.root / "mode").chmod(0o755)
    (project.root / "touched").touch()
    (project.root / "old").rename(project.root / "new")
    changes = camera.take()
    assert {path: change.kind for path, change in changes.items()} == {
        "edited": Kind.EDIT,
        "mode": Kind.EDIT,
        "deleted": Kind.DELETE,
        "deep/er/new": Kind.CREATE,
        "new/moved": Kind.RENAME,
    }
    assert changes["edited"].before == Side.of(b"edited\r\n\xff\0", 0o644)
    assert changes["edited"].after == Side.of(b"", 0o644)
    assert (changes["mode"].before.mode, changes["mode"].after.mode) == (0o644, 0o755)
    assert changes["new/moved"].original_path == "old/moved"


def test_equal_files_that_move_keep_their_names(project, camera):
    project.write("a/one", b"")
    project.write("a/two", b"")
    camera.take()
    shutil.rmtree(project.root / "a")
    project.write("b/first", b"")
    project.write("b/one", b"")
    assert {c.path: c.original_path for c in camera.take().values()} == {"b/first": "a/two", "b/one": "a/one"}


def test_a_file_can_become_a_folder(project, camera):
    project.write("a", b"file")
    camera.take()
    project.remove("a")
    project.write("a/b", b"inner")
    assert {path: c.kind for path, c in camera.take().items()} == {"a": Kind.DELETE, "a/b": Kind.CREATE}


def test_unchanged_files_are_not_read_again(project, camera, monkeypatch):
    monkeypatch.setattr(snapshots._Walk, "_is_recent", lambda *_: False)
    project.write("a", b"1")
    camera.take()
    monkeypatch.delattr(snapshots._Walk, "_read")
    assert camera.take() == {}


@posix
def test_a_write_that_keeps_size_and_mtime_is_seen(project, camera, monkeypatch):
    monkeypatch.setattr(snapshots._Walk, "_is_recent", lambda *_: False)
    project.write("a", b"1")
    camera.take()
    former = (file := project.root / "a").stat()
    while file.stat().st_ctime_ns == former.st_ctime_ns:
        project.write("a", b"2")
        os.utime(file, ns=(former.st_atime_ns, former.st_mtime_ns))
    assert camera.take()["a"].after.data == b"2"


def test_a_write_within_one_tick_of_the_clock_is_seen(project, tmp_path, monkeypatch):
    camera = Camera(project, tmp_path / "storage")
    project.write("a", b"1")
    frozen = (project.root / "a").stat()
    monkeypatch.setattr(snapshots.time, "time_ns", lambda: frozen.st_mtime_ns)
    monkeypatch.setattr(snapshots._Walk, "_list", lambda *_: {"a": frozen})
    camera.take()
    project.write("a", b"2")
    assert camera.take()["a"].after.data == b"2"


def test_ignore_rules_agree_with_git(project, camera):
    project.git("init", "-q")
    camera.take()
    rules = [
        *("*.log", "!keep.log", "/top", "build/", "docs/**/*.tmp", "**/cache", "a?c", "[x-z].o", "[!k]k"),
        *(
            "\\#hash",
            "# note",
            "space\\ ",
            "trailing  ",
            "out/*",
            "!out/kept",
            "all/**",
            "[[:digit:]]n",
            "[bad",
        ),
    ]
    project.write(".gitignore", "\r\n".join(rules).encode())
    project.write("sub/.gitignore", b"!*.log\n/local\n!build/\n")
    project.write(".git/info/exclude", b"secret\nkeep.log\n")
    names = "a.log keep.log top build/x docs/a.tmp docs/p/q/a.tmp p/cache/x abc y.o a.o kk jk #hash trailing"
    names += " out/x out/kept all/p/q 1n nn [bad local secret p/build"
    for name in [*names.split(), *(["space ", "# note"] if os.name != "nt" else [])]:
        project.write(name, name.encode())
        project.write(f"sub/{name}", name.encode())
    listed = project.git("ls-files", "-z", "--others", "--exclude-standard").decode().split("\0")
    assert set(camera.take()) == set(filter(None, listed))


def test_a_project_inside_a_repository_follows_its_rules(project, camera):
    project.write(".git/info/exclude", b"*.a\n")
    project.write(".gitignore", b"/part/*.b\n")
    (project.root / "part").mkdir()
    camera.root += "/part"
    camera.take()
    for name in "abc":
        project.write(f"part/x.{name}", b"")
    assert list(camera.take()) == ["x.c"]


def test_git_is_neither_recorded_nor_written(project, camera):
    project.write("a", b"1")
    project.commit()
    camera.take()
    project.write("a", b"2")
    project.commit()
    project.write("nested/.git/HEAD", b"x")
    before = {path: path.lstat().st_mtime_ns for path in project.root.rglob("*")}
    assert list(camera.take()) == ["a"]
    assert {path: path.lstat().st_mtime_ns for path in project.root.rglob("*")} == before


def test_ignoring_deletes_nothing_and_unignoring_creates_nothing(project, camera):
    for name in ("same", "changed", "folder/inner"):
        project.write(name, b"1")
    camera.take()
    project.write(".gitignore", b"same\nchanged\nfolder\n")
    project.write("changed", b"22")
    changes = camera.take()
    assert set(changes) == {".gitignore", "changed"}
    assert changes["changed"].after == UNKNOWN
    project.write("changed", b"333")
    project.remove(".gitignore")
    changes = camera.take()
    assert set(changes) == {".gitignore", "changed"}
    assert changes["changed"].before == UNKNOWN


def test_a_file_that_is_too_big_is_unknown(project, camera):
    for name, size in (("grows", 1), ("stays", 20), ("changes", 20), ("goes", 20)):
        project.write(name, b"x" * size)
    camera.take(file_bytes=10)
    project.write("grows", b"x" * 20)
    project.write("changes", b"x" * 21)
    project.remove("goes")
    changes = camera.take(file_bytes=10)
    assert {path: (c.before.known, c.after) for path, c in changes.items()} == {
        "grows": (True, UNKNOWN),
        "changes": (False, UNKNOWN),
        "goes": (False, ABSENT),
    }
    assert {change.fidelity for change in changes.values()} == {Fidelity.UNKNOWN}


@pytest.mark.parametrize("limit", [{"files": 1}, {"total_bytes": 1}])
def test_files_over_a_limit_are_neither_deleted_nor_created(project, camera, limit):
    for name in ("a", "b", "c/d"):
        project.write(name, b"1")
    camera.take()
    assert camera.take(**limit) == {}
    assert camera.latest.complete == ("files" not in limit)
    assert camera.take() == {}


def test_copying_that_runs_out_of_time_goes_on_at_the_next_snapshot(project, camera, monkeypatch):
    project.write("a", b"1")
    with monkeypatch.context() as patch:
        patch.setattr(snapshots._Walk, "_is_late", lambda _, share: share == 1)
        camera.take()
    assert camera.take() == {}
    project.write("a", b"2")
    assert camera.take()["a"].before.data == b"1"


@unprivileged
def test_what_cannot_be_read_is_unknown(project, camera):
    project.write("file", b"1")
    project.write("folder/inner", b"1")
    camera.take()
    for name in ("file", "folder"):
        (project.root / name).chmod(0)
    changes = camera.take()
    (project.root / "folder").chmod(0o700)
    assert {path: change.after for path, change in changes.items()} == {"file": UNKNOWN}
    assert not camera.latest.complete


@posix
def test_links_are_not_followed_and_pipes_not_opened(project, camera, tmp_path):
    project.write("file", b"1")
    project.write("folder/inner", b"1")
    camera.take()
    (project.root / "folder").rename(tmp_path / "outside")
    (project.root / "folder").symlink_to(tmp_path / "outside")
    project.remove("file")
    (project.root / "file").symlink_to(tmp_path / "outside/inner")
    os.mkfifo(project.root / "pipe")
    afters = {path: change.after for path, change in camera.take().items()}
    assert afters == dict.fromkeys(["file", "folder", "folder/inner"], UNKNOWN)
    (tmp_path / "outside/inner").write_bytes(b"22")
    assert camera.take() == {}


def test_a_damaged_copy_is_unknown_and_a_damaged_index_is_made_again(project, camera, tmp_path):
    project.write("a", b"1")
    camera.take()
    name = camera.snapshots.objects.put(b"1")
    for file in (
        tmp_path / "storage/objects" / name[:2] / name[2:],
        *(tmp_path / "storage/indexes").iterdir(),
    ):
        file.write_bytes(b"junk")
    project.write("a", b"2")
    assert camera.take()["a"].before == UNKNOWN


@posix
def test_storage_is_private_and_left_out_of_the_project_that_holds_it(project):
    camera = Camera(project, project.root / "storage")
    project.write("a", b"1")
    camera.take()
    assert camera.take() == {}
    for path in (project.root / "storage", *(project.root / "storage").rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
