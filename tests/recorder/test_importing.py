import shutil
import time
from pathlib import Path

import pytest

from session_browser.domain.changes import Kind
from session_browser.ingest.discovery import Discovery
from session_browser.ingest.importer import run_import
from session_browser.recorder import importer, pruning
from session_browser.recorder.spool import Spool
from session_browser.store import deletion, sessions, turn_summaries
from tests.recorder.acting import stored
from tests.revert.builders import numbered


def work(agent):
    agent.project.write("a", numbered())
    agent.prompt()
    agent.edit("edit", "a", "line 1", "one")
    agent.run("sed", "a", numbered(l1="one", l9="nine"))
    agent.stop()
    return [(1, "edit", "a"), (1, "sed", "a")]


def storage(project):
    return Path(Spool(project.archive.path).folder)


def marks(agent):
    with agent.project.archive.reading():
        return [turn.reverted.value for turn in turn_summaries.by_turn(sessions.resolve(agent.id)).values()]


def prune_after(project, days):
    spool, now = Spool(project.archive.path), time.time() + days * pruning.DAY
    pruning.prune(spool, lambda log: importer._is_imported(project.archive, log), now)
    return [path for path in (storage(project) / "objects").rglob("*") if path.is_file()]


def test_importing_without_a_recorder_makes_no_folder(project):
    run_import(project.archive, Discovery())
    assert not storage(project).exists()


def test_events_that_arrive_after_an_unchanged_transcript_are_imported_once(agent, project, tmp_path):
    expected = work(agent)
    away = storage(project).rename(tmp_path / "away")
    assert agent.edits() == expected[:1]
    away.rename(storage(project))
    assert run_import(project.archive, Discovery()).updated == 1
    assert agent.load().updated == 0
    assert agent.edits() == expected


@pytest.mark.parametrize("calls_reported", [True, False])
def test_a_transcript_can_arrive_after_the_events_a_line_at_a_time(agent, project, calls_reported):
    agent.calls_reported = calls_reported
    expected, lines = work(agent), agent.transcript.read_bytes().splitlines(keepends=True)
    run_import(project.archive, Discovery())
    for count in range(1, len(lines) + 1):
        agent.transcript.write_bytes(b"".join(lines[:count]))
        agent.load()
    assert agent.edits() == expected
    agent.revert(1)
    assert project.read("a") == numbered()


@pytest.mark.parametrize("calls_reported", [True, False])
def test_importing_after_every_step_gives_the_same(agent, monkeypatch, calls_reported):
    def loading(step):
        return lambda *arguments, **options: (step(*arguments, **options), agent.project.load(agent.folder))

    agent.calls_reported = calls_reported
    for name in ("log", "report"):
        monkeypatch.setattr(agent, name, loading(getattr(agent, name)))
    assert work(agent) == agent.edits()
    assert "not recorded, as after" not in agent.warnings(1)


def test_reading_the_transcript_again_undoes_nothing_even_once_the_events_are_gone(agent, project):
    work(agent)
    changes, warnings = agent.changes(), agent.warnings(1)
    agent.revert(1)
    shutil.rmtree(storage(project))
    assert agent.reread().updated == 0
    assert (agent.changes(), agent.warnings(1), marks(agent)) == (changes, warnings, ["wholly"])


def test_a_move_takes_the_place_of_the_transcripts_deletion_and_creation(agent, project):
    project.write("old", b"1\n")
    diff = {
        "files": [],
        "deletedFiles": [str(project.root / "old")],
        "createdFiles": [str(project.root / "new")],
    }
    agent.prompt()
    with agent.call("mv", details={"bashEditDiff": diff}):
        (project.root / "old").rename(project.root / "new")
    agent.stop()
    assert [change.kind for change in agent.changes()] == [Kind.RENAME]
    agent.reread()
    assert [change.kind for change in agent.changes()] == [Kind.RENAME]


def test_a_subagents_edit_moves_to_its_session_with_its_mark_when_that_arrives(agent, project, tmp_path):
    project.write("a", numbered())
    agent.prompt()
    helper = agent.subagent()
    helper.edit("edit", "a", "line 1", "one")
    agent.stop()
    away = helper.transcript.rename(tmp_path / "away")
    agent.revert(1)
    away.rename(helper.transcript)
    assert agent.edits() == helper.edits() == [(1, "edit", "a")]
    assert marks(agent) == ["wholly"]


def test_an_import_that_is_cut_off_is_finished_by_the_next(agent, project, monkeypatch):
    expected = work(agent)
    with monkeypatch.context() as patch:
        patch.delattr(importer.recorded, "save_progress")
        assert project.load(agent.folder).problems
    assert agent.edits() == expected


def test_a_damaged_event_costs_only_what_it_saw(agent, project):
    expected = work(agent)
    Path(Spool(project.archive.path).logs()[0].paths()[-1]).write_bytes(b"{")
    assert agent.edits() == expected
    assert "The end of 1 turn" in agent.warnings(1)


def test_pruning_keeps_what_is_not_imported_however_old(agent, project):
    work(agent)
    prune_after(project, 1000)
    agent.revert(1)
    assert project.read("a") == numbered()


def test_pruning_frees_what_the_archive_holds_and_the_session_can_go_on(agent, project):
    expected = work(agent)
    agent.load()
    everything = prune_after(project, 2)
    assert 0 < len(prune_after(project, 8)) < len(everything)
    assert prune_after(project, 31) == []
    agent.prompt("Later")
    agent.run("later", "b", b"1")
    agent.stop()
    assert agent.edits() == [*expected, (2, "later", "b")]
    agent.revert(1, 2)
    assert project.tree() == {"a": numbered()}


def test_pruning_keeps_the_baseline_of_a_turn_in_progress(agent, project):
    project.write("a", b"before")
    agent.prompt()
    payload = agent.begin("sed")
    agent.load()
    prune_after(project, 6)
    project.write("a", b"after")
    agent.end(payload)
    assert agent.changes()[0].before.data == b"before"


def test_pruning_leaves_everything_while_a_hook_runs(agent, project):
    work(agent)
    agent.load()
    everything = prune_after(project, 0)
    with Spool(project.archive.path).locked(0, shared=True):
        assert prune_after(project, 1000) == everything


def test_an_import_prunes(agent, project, monkeypatch):
    work(agent)
    monkeypatch.setattr(pruning, "KEEP_EVENTS", -1)
    agent.load()
    assert Spool(project.archive.path).logs() == []
    assert len(stored(project, agent.id)) == 2


def delete(agent):
    with agent.project.archive.writing():
        deletion.delete_session(sessions.resolve(agent.id))


def test_a_deleted_sessions_events_bring_nothing_back_and_expire(agent, project):
    work(agent)
    agent.load()
    delete(agent)
    agent.prompt()
    report = agent.load()
    assert (report.sessions, report.deleted, report.problems) == ([], 1, [])
    assert prune_after(project, 40) == []


def test_a_session_deleted_while_its_events_are_weighed_is_no_failure(agent, monkeypatch):
    work(agent)
    write = importer._SessionImport.write
    monkeypatch.setattr(importer._SessionImport, "write", lambda *given: delete(agent) or write(*given))
    report = agent.load()
    assert (report.sessions, report.problems) == ([], [])
