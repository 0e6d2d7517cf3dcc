import hashlib
import shutil

import pytest

from session_browser.domain.changes import ABSENT, UNKNOWN, Content, Side
from session_browser.git.objects import SnapshotStore
from session_browser.git.repository import Repository
from tests.repositories import commit, create, git


@pytest.fixture
def folder(tmp_path):
    return create(tmp_path / "project")


def checkout(folder, path, trusted=True):
    repository = Repository.find(folder, trusted=trusted)
    return repository.checkout(repository.head().tree, path)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_commits_and_files_are_read(tmp_path, object_format):
    folder = create(tmp_path / "project", f"--object-format={object_format}")
    first = commit(folder, {"src/a.txt": "one\n", "b.txt": "b\n"}, at=1000)
    second = commit(
        folder, {"src/a.txt": "two\n", "b.txt": None, "c.txt": ""}, message="Next\n\nBody", at=2000
    )
    repository = Repository.find(folder / "src")

    new, old = repository.commit(second[:7]), repository.commit(first)

    assert (new.id, new.parents, new.subject, new.commit_time) == (second, (first,), "Next", 2_000_000)
    assert repository.file(old.tree, "src/a.txt") == Side.of(b"one\n", 0o644)
    assert repository.file(new.tree, "b.txt") == ABSENT
    assert repository.difference(old.tree, new.tree).files == {
        "b.txt": (True, False),
        "c.txt": (False, True),
        "src/a.txt": (True, True),
    }


@pytest.mark.parametrize("name", ["HEAD", "--all", "main\nHEAD", None, "0" * 40])
def test_only_an_id_names_a_commit(folder, name):
    commit(folder)
    assert Repository.find(folder).commit(name) is None


def test_there_is_no_repository_without_git(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert Repository.find(folder) is None


def test_a_link_and_what_lies_behind_it_are_unknown(folder):
    (folder / "link").symlink_to("real")
    commit(folder, {"real/a.txt": "a\n"})
    assert (checkout(folder, "link"), checkout(folder, "link/a.txt")) == (UNKNOWN, UNKNOWN)


@pytest.mark.parametrize("how", ["attributes", "autocrlf"])
def test_a_checkout_converts_line_ends(folder, how):
    if how == "autocrlf":
        git(folder, "config", "core.autocrlf", "true")
    attributes = {".gitattributes": "*.bat text eol=crlf\n"} if how == "attributes" else {}
    commit(folder, {"make.bat": b"a\r\nb\r\n", **attributes})

    assert checkout(folder, "make.bat").data == b"a\r\nb\r\n"
    assert checkout(folder, "make.bat", trusted=False).content is Content.TEXT


def test_a_filter_runs_only_with_trust(folder, tmp_path):
    witness = tmp_path / "ran"
    git(folder, "config", "filter.seal.clean", "base64")
    git(folder, "config", "filter.seal.smudge", f"touch {witness}; base64 -d")
    commit(folder, {".gitattributes": "*.yml filter=seal\n", "deploy/a.yml": "port: 1\n"})

    assert checkout(folder, "deploy/a.yml", trusted=False) == UNKNOWN
    assert not witness.exists()
    assert checkout(folder, "deploy/a.yml").data == b"port: 1\n"


def test_a_blob_whose_filter_is_not_set_up_is_unknown(folder):
    commit(folder, {".gitattributes": "secret filter=git-crypt\n", "secret": b"\0GITCRYPT\0sealed"})
    assert checkout(folder, "secret") == UNKNOWN


def test_a_large_file_comes_from_the_local_store_and_its_pointer_never_stands_for_it(folder):
    data = b"\x89PNG big"
    name = hashlib.sha256(data).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {len(data)}\n"
    commit(folder, {".gitattributes": "*.png filter=lfs -text\n", "logo.png": pointer})
    assert checkout(folder, "logo.png") == UNKNOWN

    store = folder / ".git/lfs/objects" / name[:2] / name[2:4]
    store.mkdir(parents=True)
    (store / name).write_bytes(data)
    assert checkout(folder, "logo.png").data == data


def test_a_partial_clone_fetches_nothing(folder, tmp_path):
    old = commit(folder, {"a.txt": "one\n"})
    commit(folder, {"a.txt": "two\n"})
    git(folder, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", folder.as_uri(), "partial")
    repository = Repository.find(tmp_path / "partial")

    assert repository.file(repository.commit(old).tree, "a.txt") == UNKNOWN
    assert repository.file(repository.head().tree, "a.txt").data == b"two\n"


def test_a_snapshot_store_needs_only_its_objects(folder, tmp_path):
    name = commit(folder, {"a.txt": "one\n", ".gitattributes": "*.yml filter=seal\n", "b.yml": "sealed"})
    shutil.copytree(folder / ".git/objects", tmp_path / "objects")
    store = SnapshotStore([tmp_path / "missing", tmp_path / "objects"])

    tree = store.commit(name).tree

    assert (store.file(tree, "a.txt").data, store.file(tree, "b.yml")) == (b"one\n", UNKNOWN)
