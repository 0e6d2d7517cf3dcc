import errno
import threading
from queue import Queue

import watchfiles

from session_browser.ingest.watcher import Watcher
from session_browser.store.archive import Archive
from tests.logs import ClaudeLog


def test_at_the_limit_of_watches_it_says_so_and_goes_on_following(home, tmp_path, monkeypatch):
    def refuse(*_, **__):  # lowering the real limit would break every other program of this user
        raise OSError(errno.ENOSPC, "OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", refuse)
    monkeypatch.setattr("session_browser.ingest.watcher._SWEEP_SECONDS", 1000)
    (log := ClaudeLog(home)).prompt("One")
    reports, stop = Queue(), threading.Event()

    def wait_for(name):
        while not getattr(report := reports.get(timeout=20), name):
            pass
        return report

    with Archive(tmp_path / "archive.db") as archive:
        (thread := threading.Thread(target=Watcher(archive, reports.put, stop).run)).start()
        try:
            assert "watch limit" in wait_for("notices").notices[0]
            wait_for("added")
            log.prompt("Two")
            wait_for("updated")
            ClaudeLog(home).prompt("Three")
            wait_for("added")
        finally:
            stop.set()
            thread.join()
