import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from session_browser.domain.errors import Refused
from session_browser.store.archive import Archive
from tests.revert.builders import Project, numbered

HALF_WAY, ALL_WRITTEN, CLOSING = ["replace", 2], [".written", 1], ["commit", 2]


def state(scene):
    return json.loads(scene.start().out)[0]["state"]


@pytest.mark.parametrize("name", ["edited.sh", "made/new.txt", "gone/deep/old.txt", "to.txt"])
@pytest.mark.parametrize("crash", [HALF_WAY, ALL_WRITTEN])
def test_a_file_edited_after_the_crash_is_kept_and_named(scene, project, crash, name):
    scene.kill(crash)
    project.write(name, b"typed since\n")
    report = scene.start().err
    assert f"was rolled back. Edited since, and so left alone: {name}." in report
    files = {path: entry[0] for path, entry in scene.before.items() if entry != "folder"}
    assert project.tree() == files | {name: b"typed since\n"}


def test_a_revert_that_had_yet_to_delete_an_edited_file_is_not_called_finished(scene, project):
    scene.kill(["to.txt", 2])
    project.write("to.txt", b"typed since\n")
    assert "was rolled back" in scene.start().err
    assert scene.session.marks() == ["no"]


def test_a_finished_revert_stays_finished_when_every_file_is_edited_after_the_crash(scene, project):
    scene.kill(CLOSING)
    for name in ("edited.sh", "made/new.txt", "gone/deep/old.txt", "from.txt", "to.txt"):
        project.write(name, b"typed since\n")
    edited = project.snapshot()
    assert scene.start().err.endswith("was finished.\n")
    assert project.snapshot() == edited


def test_a_file_reverted_by_hand_after_the_crash_is_not_changed_again(scene, project):
    scene.kill(["replace", 1])
    project.remove("edited.sh")
    project.write("edited.sh", numbered())
    scene.start()
    assert project.read("edited.sh") == numbered()


def test_the_journal_is_enough_when_the_temporary_files_were_cleaned_away(scene, project):
    scene.kill(ALL_WRITTEN)
    for temporary in project.root.rglob(".session-browser-*"):
        temporary.unlink()
    assert "was rolled back" in scene.start().err
    assert project.snapshot() == scene.before


def test_recovery_waits_for_a_project_that_is_not_there(scene, project):
    scene.kill(HALF_WAY)
    away = project.root.rename(project.root.with_name("unmounted"))
    started = scene.start()
    assert (started.code, "could not be recovered yet" in started.err) == (0, True)
    away.rename(project.root)
    assert "was rolled back" in scene.start().err
    assert project.snapshot() == scene.before


@pytest.mark.parametrize("command", ["list", "show", "diff", "history", "doctor", "undo", "import", "revert"])
def test_any_command_recovers_first_and_says_so(scene, project, command):
    session = scene.session.id
    more = {"show": [session], "diff": [session], "undo": ["--yes"], "revert": [session, "--turn", "1"]}
    scene.kill(HALF_WAY)
    said = scene.run(command, *more.get(command, [])).err
    assert said.startswith(f"The interrupted revert of turn 1 in {project.root} was rolled back.\n")
    assert project.snapshot() == scene.before


def test_a_program_that_was_already_running_recovers_before_it_writes_and_says_so(scene, project):
    plan = scene.session.plan(1)
    scene.kill(HALF_WAY)
    with pytest.raises(Refused, match="was rolled back"):
        project.apply(plan)
    scene.session.revert(1)
    assert project.snapshot() == scene.after


@pytest.mark.parametrize("pause", [["mkdir", 1], HALF_WAY, CLOSING])
def test_recovery_leaves_a_running_operation_alone(scene, project, pause):
    running = scene.run(fault="SIGSTOP", at=pause)
    during = project.snapshot()
    assert (scene.start().err, state(scene), project.snapshot()) == ("", "pending", during)
    assert scene.driver(resume=running.paused).code == 0
    assert (state(scene), project.snapshot()) == ("done", scene.after)


@pytest.mark.parametrize("whole_folder", [False, True])
def test_the_journal_of_a_restored_backup_is_never_acted_on(scene, project, tmp_path, whole_folder):
    backup = tmp_path / "backup"
    running = scene.run(fault="SIGSTOP", at=HALF_WAY)
    if whole_folder:
        shutil.copytree(scene.data, backup)
    else:
        backup.mkdir()
        project.archive.copy_to(backup / "archive.db")
        project.archive.close()
    assert scene.driver(resume=running.paused).code == 0
    shutil.rmtree(scene.data)
    shutil.copytree(backup, scene.data)
    assert "comes from a copy of the archive" in scene.start().err
    assert (state(scene), project.snapshot()) == ("abandoned", scene.after)
    assert not scene.markers()


@pytest.mark.parametrize("archives", [1, 2])
def test_a_second_revert_cannot_start_while_one_is_at_work(scene, project, tmp_path, archives):
    other = shutil.copytree(scene.data, tmp_path / "other") / "archive.db" if archives == 2 else None
    running = scene.run(fault="SIGSTOP", at=HALF_WAY)
    during = project.snapshot()
    second = scene.run(db=other, lock_seconds=0.05)
    assert (second.code, "Another revert is running" in second.err) == (3, True)
    assert project.snapshot() == during
    assert scene.driver(resume=running.paused).code == 0
    assert project.snapshot() == scene.after


def test_of_several_reverts_at_once_one_writes_and_the_others_find_their_plans_stale(
    scene, project, tmp_path
):
    copies = [shutil.copytree(scene.data, tmp_path / f"copy-{n}") / "archive.db" for n in range(2)]
    windows = [Project(project.root, Archive(path)) for path in copies * 2]
    plans = [window.plan(scene.session.id, 1) for window in windows]
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(window.apply, plan) for window, plan in zip(windows, plans, strict=True)]
    for window in windows:
        window.archive.close()
    assert sorted(type(each.exception()).__name__ for each in attempts) == ["NoneType", *["Stale"] * 3]
    assert project.snapshot() == scene.after


@pytest.mark.parametrize(("pause", "name"), [(["replace", 1], "edited.sh"), (HALF_WAY, "to.txt")])
def test_a_save_in_the_middle_of_a_revert_is_kept_and_the_revert_refused(scene, project, pause, name):
    running = scene.run(fault="SIGSTOP", at=pause)
    project.write(name, b"saved just now\n")
    assert scene.driver(resume=running.paused).code == 3
    assert project.snapshot() == scene.before | {name: (b"saved just now\n", scene.before[name][1])}
