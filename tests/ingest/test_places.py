"""The user's own places, and following them."""

import ast
import os
import queue
import re
import shutil
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from session_browser import settings
from session_browser.ingest import watcher
from session_browser.ingest.discovery import discover_own, survey
from session_browser.ingest.importer import run_import
from session_browser.readers.claude_code import ClaudeCodeReader
from session_browser.workspace.files import Workspace
from tests.ingest.support import ROOT, session_of, turns, write


@contextmanager
def watched(archive):
    """Gives a function that waits for the next import that changed something."""
    reports, stop = queue.Queue(), threading.Event()
    thread = threading.Thread(target=watcher.Watcher(archive, reports.put, stop).run)
    thread.start()

    def next_change():
        while not ((report := reports.get(timeout=15)).added or report.updated):
            pass
        return report

    try:
        reports.get(timeout=15)
        yield next_change
    finally:
        stop.set()
        thread.join()


def test_an_added_folder_gives_its_sessions_and_no_complaint_about_other_files(archive, tmp_path):
    folder = tmp_path / "projects"
    write(folder / "shop/logs/one.jsonl", turns(1))
    write(folder / "shop/data.jsonl", b'{"price": 3}\n')
    write(folder / "shop/node_modules/two.jsonl", turns(1, session="two"))
    settings.save(extra_folders=[str(folder), str(tmp_path / "unplugged")])

    report = run_import(archive, discover_own(archive.path))

    assert (report.added, report.problems) == (1, [])
    assert [place.finding for place in survey(archive).places[-2:]] == ["1 file", "no such folder"]


def test_bad_settings_are_reported_and_the_usual_places_still_read(archive, home):
    write(home / ".claude/projects/shop/one.jsonl", turns(1))
    settings.save(extra_homes="/mnt/c")

    report = run_import(archive, discover_own(archive.path))

    assert report.added == 1
    assert '"extra_homes"' in report.problems[0].message


def test_a_store_that_cannot_be_read_is_remembered_until_it_can(archive, home, monkeypatch):
    path = write(home / ".claude/projects/shop/one.jsonl", turns(1))
    with monkeypatch.context() as patch:
        patch.setattr(ClaudeCodeReader, "read", lambda *_: iter([open(home / "gone")]))  # noqa: SIM115
        run_import(archive, discover_own(archive.path))
    assert [(each.path, each.message[:14]) for each in survey(archive).problems] == [
        (str(path), "cannot be read")
    ]

    run_import(archive, discover_own(archive.path))
    assert survey(archive).problems == []


def test_one_append_looks_at_one_file(archive, home, monkeypatch):
    paths = [write(home / f".claude/projects/shop/{n}.jsonl", turns(1, session=f"s{n}")) for n in range(5)]
    run_import(archive, discover_own(archive.path))
    looked_at, fingerprint = set(), ClaudeCodeReader.fingerprint

    with watched(archive) as next_change:
        monkeypatch.setattr(
            ClaudeCodeReader, "fingerprint", lambda r, p: looked_at.add(p) or fingerprint(r, p)
        )
        append(paths[2], turns(2, session="s2"))
        assert next_change().updated == 1

    assert looked_at == {paths[2]}
    assert session_of(archive, "s2").turns == 2


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_folder_made_again_with_the_same_inode_is_still_watched(archive, home, monkeypatch):
    path = write(home / ".claude/projects/shop/one.jsonl", turns(1))
    targets = {str(path.parents[1]): 1}
    monkeypatch.setattr(watcher.Watcher, "_targets", lambda _: targets)

    with watched(archive) as next_change:
        shutil.rmtree(home / ".claude")
        write(path, turns(1, session="two"))
        assert next_change().added == 1
        time.sleep(1)  # nothing shows when the passes that follow the removal have ended
        append(path, turns(2, session="two"))
        assert next_change().updated == 1


def test_a_root_that_appears_is_read_before_the_next_sweep(archive, home, monkeypatch):
    with watched(archive) as next_change:
        monkeypatch.setattr(watcher.Watcher, "_sweep", lambda _: None)
        write(home / "new/projects/shop/one.jsonl", turns(1))
        (home / "new").rename(home / ".claude")
        assert next_change().added == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_unicode_does_not_end_the_notifications(archive, home, monkeypatch):
    path = write(home / ".claude/projects/shop/one.jsonl", turns(1))
    monkeypatch.setattr(watcher, "_RETRY_SECONDS", 60)

    with watched(archive) as next_change:
        odd = write(home / "two", turns(1, session="two"))
        odd.rename(path.with_name(os.fsdecode(b"caf\xe9.jsonl")))
        assert next_change().added == 1
        append(path, turns(2))
        assert next_change().updated == 1


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_changes_reported_by_their_real_path_reach_a_linked_root(archive, home, tmp_path, monkeypatch):
    path = write(tmp_path / "dotfiles/projects/shop/one.jsonl", turns(1))
    (home / ".claude").symlink_to(tmp_path / "dotfiles")
    watch = watcher.watchfiles.watch
    monkeypatch.setattr(
        watcher.watchfiles, "watch", lambda *paths, **how: watch(*map(os.path.realpath, paths), **how)
    )

    with watched(archive) as next_change:
        append(path, turns(2))
        assert next_change().updated == 1


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_linked_project_folder_is_read_once_and_a_link_upwards_never(archive, home, tmp_path):
    root = write(home / ".claude/projects/shop/one.jsonl", turns(1)).parents[1]
    elsewhere = write(tmp_path / "disk/two.jsonl", turns(1, session="two")).parent
    for name, target in {"blog": elsewhere, "copy": elsewhere, "renamed": root / "shop", "up": home}.items():
        (root / name).symlink_to(target)

    found = [each.path for each in discover_own(archive.path).found]

    assert found == [root / "shop/one.jsonl", root / "blog/two.jsonl"]


@pytest.mark.skipif(os.name == "nt", reason="there is nothing to translate")
def test_under_wsl_a_windows_project_is_found_by_its_name_here(tmp_path, monkeypatch):
    (tmp_path / "c/shop").mkdir(parents=True)
    script = f'#!/bin/sh\n[ "$2" = "C:\\\\shop" ] && echo {tmp_path}/c/shop\n'
    write(tmp_path / "bin/wslpath", script.encode()).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    assert Workspace("C:\\shop").root == tmp_path / "c/shop"


def test_only_readers_and_installers_name_a_coding_agent():
    names = re.compile(r"claude|codex|gemini|opencode|copilot|cline\b|aider|vs ?code", re.IGNORECASE)
    source = ROOT / "session_browser"
    for path in source.rglob("*.py"):
        if not any(
            path.is_relative_to(source / own)
            for own in ("readers", "recorder/agents.py", "agents", "hosts/places.py")
        ):
            code = ast.unparse(ast.parse(path.read_bytes()))
            assert not [word for word in re.findall(r"\w+", code) if names.match(word)], path
