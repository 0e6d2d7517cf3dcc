import os
import subprocess
import sys
import time

import msgspec
import pytest

from session_browser.ingest.importer import Progress, Report
from session_browser.ingest.worker import Failure, Job, Update
from session_browser.store import sql
from tests.ingest.support import ROOT, contents, long_log, session_of, take_in, turns, write


def start(archive_path, *paths):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    worker = subprocess.Popen([sys.executable, "-m", "session_browser.ingest.worker"], cwd=ROOT, **pipes)
    job = Job(os.fsencode(archive_path), [os.fsencode(path) for path in paths])
    worker.stdin.write(msgspec.json.encode(job) + b"\n")
    worker.stdin.flush()
    return worker


def updates(worker):
    with worker:
        found = [msgspec.json.decode(line, type=Update) for line in worker.stdout]
        assert (worker.stderr.read(), worker.wait()) == (b"", 0)
    return found


def test_a_worker_tells_its_progress_and_then_its_report(archive, home, tmp_path):
    first = write(home / ".claude/projects/shop/one.jsonl", turns(1))
    name = os.fsdecode(b"caf\xe9") if sys.platform == "linux" else "café"
    named = write(tmp_path / name, turns(1, session="two") + b"{oops\n")

    *progress, report = updates(start(archive.path, first, named))

    assert progress == [Progress(0, 2), Progress(1, 2), Progress(2, 2)]
    assert (type(report), report.added, report.cancelled, len(report.problems)) == (Report, 2, False, 1)
    assert report.sessions == [session_of(archive, name).uid for name in ("one", "two")]


def test_a_worker_tells_why_it_cannot_use_the_archive(tmp_path):
    (failure,) = updates(start(write(tmp_path / "notes.txt", b"Dear diary\n" * 100)))
    assert isinstance(failure, Failure)
    assert "not an SQLite database" in failure.message


def test_closing_its_input_cancels_a_worker(archive, tmp_path):
    worker = start(archive.path, long_log(tmp_path / "one.jsonl"))
    worker.stdin.close()
    assert updates(worker)[-1].cancelled


def test_a_worker_whose_parent_died_leaves_quietly(archive, tmp_path):
    with start(archive.path, write(tmp_path / "one.jsonl", turns(1))) as worker:
        worker.stdout.close()
        worker.stdin.close()
        assert (worker.stderr.read(), worker.wait()) == (b"", 0)


@pytest.fixture
def log_and_expected(tmp_path, new_archive):
    take_in(whole := new_archive(), log := long_log(tmp_path / "one.jsonl", 500))
    return log, contents(whole)


def test_a_killed_import_goes_on_to_the_same_archive(archive, log_and_expected):
    log, expected = log_and_expected

    def stored():
        with archive.reading():
            return sql.scalar("SELECT count(*) FROM turn")

    reached = []
    for _ in range(2):
        before = stored()
        with start(archive.path, log) as worker:
            while stored() == before and worker.poll() is None:
                time.sleep(0.001)
            worker.kill()
        reached.append(stored())
    assert 0 < reached[0] < 500

    take_in(archive, log)
    assert contents(archive) == expected


def test_two_imports_of_one_file_at_once_store_it_once(archive, log_and_expected):
    log, expected = log_and_expected
    workers = [start(archive.path, log) for _ in range(2)]
    assert [updates(worker)[-1].problems for worker in workers] == [[], []]
    assert contents(archive) == expected
