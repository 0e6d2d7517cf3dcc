"""An import leaves room for the archive's other writers."""

from types import SimpleNamespace

from session_browser.ingest import importer
from session_browser.store import sql
from session_browser.store.archive import Archive
from tests.ingest.support import long_log, session_of, take_in


def test_a_run_of_another_writers_transactions_is_not_interleaved(archive, tmp_path, monkeypatch):
    pauses, turns_seen = [], []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) > 1 and len(turns_seen) < 4:
            with other.writing():
                sql.execute("UPDATE session SET custom_title = ?", str(len(pauses)))
                turns_seen.append(sql.scalar("SELECT count(*) FROM turn"))

    monkeypatch.setattr(importer, "time", SimpleNamespace(sleep=pause, monotonic=lambda: 0))
    with Archive(archive.path) as other:
        take_in(archive, long_log(tmp_path / "one.jsonl", 800))

    assert turns_seen == turns_seen[:1] * 4
    assert turns_seen[0] < session_of(archive).turns == 800
