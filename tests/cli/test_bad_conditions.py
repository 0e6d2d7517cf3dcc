"""A bad environment gives a message and an exit code, never a traceback, and costs nothing already stored."""

import ctypes
import json
import os
import random
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from session_browser.store.archive import Archive
from tests.cli.running import CommandLine
from tests.ingest.support import ROOT, long_log, turns, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's limits and devices")

_PR_CAPBSET_DROP = 24
_OVERRIDE_PERMISSIONS = (1, 2)  # CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH


@pytest.fixture
def cli(tmp_path, capsys):
    cli = CommandLine(tmp_path / "data" / "archive.db", capsys)
    cli.json("import", write(tmp_path / "logs" / "kept.jsonl", turns(1, session="kept")))
    return cli


@pytest.fixture
def ordinary_user(tmp_path):
    """Process options under which permission bits bind, even where the tests run as root."""
    prctl = ctypes.CDLL(None).prctl
    options = {
        "preexec_fn": lambda: [prctl(_PR_CAPBSET_DROP, right, 0, 0, 0) for right in _OVERRIDE_PERMISSIONS]
    }
    (probe := tmp_path / "probe").touch(mode=0)
    if subprocess.run(["cat", probe], capture_output=True, **options).returncode == 0:
        pytest.skip("cannot give up the right to read everything")
    yield options
    for folder, names, _ in os.walk(tmp_path):
        for name in names:
            os.chmod(os.path.join(folder, name), 0o700)


def disk_of(size):
    import resource

    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def names(cli):
    assert cli.json("doctor")["archive"]["faults"] == []
    return sorted(session["source_id"] for session in cli.json("list"))


def test_what_cannot_be_read_is_named_and_imports_once_it_can(cli, tmp_path, ordinary_user):
    projects = tmp_path / ".claude" / "projects"
    write(projects / "a" / "open.jsonl", turns(1, session="open"))
    file = write(projects / "a" / "file.jsonl", turns(1, session="file"))
    folder = write(projects / "b" / "folder.jsonl", turns(1, session="folder")).parent
    for path in (file, folder, tmp_path / "logs"):
        path.chmod(0)

    for where in (["--home", tmp_path], [projects]):
        result = cli.process("import", *where, "--json", **ordinary_user)
        assert result.code == 0
        problems = {problem["path"]: problem["message"] for problem in json.loads(result.out)["problems"]}
        assert problems == dict.fromkeys(map(str, (file, folder)), "cannot be read: Permission denied")
    assert not cli.json("show", "kept")["source_missing"]

    for path in (file, folder):
        path.chmod(0o700)
    cli("import", "--home", tmp_path)
    assert names(cli) == ["file", "folder", "kept", "open"]


def test_a_read_only_folder_is_explained(cli, tmp_path, ordinary_user):
    log, folder = write(tmp_path / "one.jsonl", turns(1)), cli.archive.parent
    (shelf := tmp_path / "shelf").mkdir(mode=0o500)
    exported = cli.process("export", "kept", "--format", "md", "-o", shelf / "a.md", **ordinary_user)
    assert (exported.code, str(shelf) in exported.err) == (1, True)
    folder.chmod(0o500)

    for archive in (cli.archive, folder / "new.db"):
        result = cli.process("import", log, "--db", archive, **ordinary_user)
        assert (result.code, str(archive) in result.err, "--db" in result.err) == (1, True, True)

    folder.chmod(0o700)
    assert names(cli) == ["kept"]


@pytest.mark.parametrize("room", [0, 40_000, 400_000])
def test_a_full_disk_stops_an_import_that_later_goes_on(cli, tmp_path, room):
    noise = random.Random(1).randbytes(400_000).hex()
    log = write(tmp_path / "one.jsonl", turns(1, 2, reply=noise))

    for archive in (cli.archive, tmp_path / "new.db"):
        result = cli.process("import", log, "--db", archive, **disk_of(room))
        assert (result.code, "full" in result.err) == (1, True)
        assert cli.json("import", log, "--db", archive)["problems"] == []

    assert names(cli) == ["kept", "one"]
    assert cli.json("show", "one")["turns"][1]["messages"][-1]["text"] == noise


def test_a_full_disk_leaves_an_earlier_export_whole(cli, tmp_path):
    cli("import", long_log(tmp_path / "one.jsonl", 20))
    target = write(tmp_path / "out" / "one.md", b"earlier")

    result = cli.process("export", "one", "--format", "md", "-o", target, **disk_of(100_000))

    assert (result.code, str(target) in result.err) == (1, True)
    assert [file.read_bytes() for file in target.parent.iterdir()] == [b"earlier"]


def test_a_locked_archive_can_be_read_and_says_why_it_cannot_be_written(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(Archive.__init__.__kwdefaults__, "lock_seconds", 0.05)
    log = write(tmp_path / "one.jsonl", turns(1))
    with closing(sqlite3.connect(cli.archive)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert names(cli) == ["kept"]
        result = cli("import", log)
    assert (result.code, "locked by another program" in result.err) == (1, True)
    assert cli.json("import", log)["added"] == 1


def test_damage_to_any_page_of_the_archive_is_a_message(cli, tmp_path):
    sound, log = cli.archive.read_bytes(), write(tmp_path / "one.jsonl", turns(1))
    for start in range(0, len(sound), 4096):
        cli.archive = write(tmp_path / f"{start}.db", sound[:start] + b"\xff" * 4096 + sound[start + 4096 :])
        doctor = cli("doctor", "--json")
        assert (doctor.code, bool(json.loads(doctor.out)["archive"]["faults"])) == (1, True)
        for result in (cli("show", "kept"), cli("import", log)):
            assert result.code == 0 or re.search("damaged|not an SQLite database", result.err), start


def test_damaged_text_in_the_archive_is_a_message(cli):
    cli.archive.write_bytes(cli.archive.read_bytes().replace(b"/work/shop", b"/work/\xff\xff\xff\xff"))
    for command in ("list", "doctor"):
        result = cli(command)
        assert (result.code, "is damaged" in result.out + result.err) == (1, True)


def test_importing_the_folder_that_holds_the_archive_keeps_its_locks(cli):
    long_log(cli.archive.with_name("one.jsonl"), 600)
    seen = set()
    with subprocess.Popen(
        cli.command("import", cli.archive.parent), cwd=ROOT, stdout=subprocess.PIPE
    ) as child:
        while child.poll() is None:
            # The last connection to close deletes the log, and only a lock tells it that it is not the last.
            with closing(sqlite3.connect(cli.archive)) as other, suppress(sqlite3.OperationalError):
                seen.update(*other.execute("SELECT count(*) FROM turn"))
            time.sleep(0.005)
    assert child.returncode == 0
    assert seen - {1, 601}, "its commits went to a log that had been deleted"
    assert names(cli) == ["kept", "one"]
    assert cli.json("list")[0]["turns"] == 600


@pytest.mark.parametrize("command", ["show kept", "export kept --format html"])
def test_a_reader_that_has_gone_away_is_no_error_to_report(cli, command):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        result = cli.process(*command.split(), stdout=pipe)
    assert result.code == 1
    assert "pipe" not in result.err.lower()


def test_output_that_cannot_be_stored_is_a_failure(cli):
    with open("/dev/full", "wb") as full:
        result = cli.process("list", "--json", stdout=full)
    assert (result.code, "No space left" in result.err) == (1, True)


def test_warnings_with_nowhere_to_go_do_not_spoil_the_result(cli, tmp_path):
    arguments = ("import", tmp_path / "logs", tmp_path / "missing", "--json")
    with open("/dev/full", "wb") as full:
        results = [
            cli.process(*arguments, stderr=full),
            cli.process(*arguments, preexec_fn=lambda: os.close(2)),
        ]
    assert [(result.code, json.loads(result.out)["unchanged"]) for result in results] == [(0, 1)] * 2
    assert cli.process(*arguments, preexec_fn=lambda: os.close(1)).code == 0
