"""The process that the agent starts. `call_hook` checks that it prints nothing and exits 0."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from session_browser.recorder.spool import Spool
from tests.ingest.support import ROOT
from tests.recorder.acting import call_hook

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX")


@pytest.fixture
def archive(project):
    return project.archive.path


@pytest.fixture
def stop(project):
    project.write("a", os.urandom(10_000))
    return {"session_id": "one", "cwd": str(project.root), "hook_event_name": "Stop"}


def trees(archive):
    return [event.tree for log in Spool(archive).logs() for event in log.events()]


def run_with(preamble, archive, **options):
    """The hook, in an interpreter that has run `preamble` first."""
    arguments = ["--db", str(archive), "hook", "event", "claude-code"]
    script = f"{preamble}\nfrom session_browser.__main__ import main\nraise SystemExit(main({arguments}))"
    return subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, timeout=60, **options
    )


def test_an_event_opens_no_archive_and_loads_nothing_heavy(archive, stop):
    preamble = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    loaded = run_with(preamble, archive, input=json.dumps(stop).encode()).stdout.decode().split()
    assert not {"PySide6", "peewee", "msgspec", "sqlite3", "argparse"} & set(loaded)
    assert all(trees(archive))
    assert [path.name for path in archive.parent.iterdir()] == ["archive.db.recorder"]


def test_without_an_argument_the_usual_archive_is_meant(archive, stop, monkeypatch):
    monkeypatch.setenv("SESSION_BROWSER_DB", str(archive))
    call_hook(None, stop)
    assert len(trees(archive)) == 1


@pytest.mark.parametrize("data", [b"", b"\xff{", b"[]", b'{"hook_event_name": [], "session_id": 1}'])
def test_bad_input_is_passed_over(archive, data):
    call_hook(archive, data)
    assert trees(archive) == []


def test_bad_arguments_and_places_are_passed_over(archive, stop, home, tmp_path):
    call_hook(archive, stop, "nobody")
    call_hook(None, stop, "--db")
    for fields in (
        {"cwd": None},
        {"cwd": str(tmp_path / "gone")},
        {"cwd": str(home)},
        {"session_id": "../up"},
    ):
        call_hook(archive, stop | fields)
    assert not any(trees(archive))


@posix
def test_closed_input_read_only_storage_and_a_full_disk_are_passed_over(archive, stop):
    import resource

    call_hook(archive, None, preexec_fn=lambda: os.close(0))
    archive.parent.mkdir(mode=0o500)
    call_hook(archive, stop)
    archive.parent.chmod(0o700)
    call_hook(archive, stop, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert not list(archive.parent.rglob("*.partial"))
    call_hook(archive, stop)
    assert trees(archive)[-1]


def test_it_gives_up_when_its_time_is_over(archive):
    reading, writing = os.pipe()
    done = run_with(
        "from session_browser.hook import event; event.BUDGET_SECONDS = 0.1", archive, stdin=reading
    )
    os.close(reading)
    os.close(writing)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_events_at_once_are_all_kept(archive, stop):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: call_hook(archive, stop | {"session_id": f"s{n % 2}"}), range(6)))
    assert len(trees(archive)) == 6
    assert len(set(trees(archive)) - {None}) == 1


@pytest.mark.parametrize("write", range(5))
def test_a_kill_at_any_write_harms_no_later_event(agent, project, archive, write):
    project.write("a", b"before")
    preamble = (
        "import itertools, os; count, replace = itertools.count(), os.replace\n"
        f"os.replace = lambda *paths: os._exit(9) if next(count) == {write} else replace(*paths)"
    )
    payload = {"session_id": agent.id, "cwd": str(project.root), "hook_event_name": "UserPromptSubmit"}
    assert run_with(preamble, archive, input=json.dumps(payload).encode()).returncode == 9
    agent.prompt()
    agent.run("sed", "a", b"after")
    agent.stop()
    agent.revert(1)
    assert project.read("a") == b"before"
