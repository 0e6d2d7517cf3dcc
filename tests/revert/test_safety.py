"""The ways in which other tools' undo has destroyed work."""

import os

import pytest

from session_browser.diff.lines import BOM
from session_browser.domain.changes import UNKNOWN, Change, Content, Kind, Side
from session_browser.domain.errors import Refused
from session_browser.domain.messages import Action, ToolCall
from session_browser.revert.plan import Choice
from session_browser.workspace.swap import Stale
from tests.revert.builders import as_hunks, as_text, blind, exact, numbered, outcomes, snapshot


def times(project):
    files = (path for path in project.root.rglob("*") if path.is_file())
    return {path.name: (path.stat().st_mtime_ns, path.stat().st_ino) for path in files}


def assert_refused(project, plan):
    before = project.snapshot(), times(project)
    with pytest.raises(Refused, match="Nothing was changed"):
        project.apply(plan)
    assert (project.snapshot(), times(project), project.states()) == (*before, [])


def test_only_the_files_of_the_turn_are_written(project):
    project.write("a.txt", b"old\n")
    session = project.session().turn().write("a.txt", b"new\n")
    for name, data in {"b.txt": b"theirs\n", ".gitignore": b"local.db\n", "local.db": b"\0rows"}.items():
        project.write(name, data)
        os.utime(project.root / name, (1, 1))
    files, stamps = project.tree(), times(project)
    session.revert(1)
    assert project.tree() == files | {"a.txt": b"old\n"}
    assert times(project) | {"a.txt": stamps["a.txt"]} == stamps


def test_a_turn_without_edits_writes_nothing(project):
    plan = project.session().turn().reply().plan(1)
    assert (project.apply(plan), project.states(), plan.warnings) == (None, [], [])
    assert plan.why_nothing.startswith("No file edits are recorded in turn 1")


def test_planning_changes_nothing(project):
    session = project.session().turn().write("a", b"a\n")
    before = project.snapshot(), times(project)
    assert session.plan(1).writes
    assert (project.snapshot(), times(project), project.states()) == (*before, [])


@pytest.mark.parametrize("record", [exact, as_text, as_hunks(3), as_hunks(1), as_hunks(positions=False)])
def test_a_later_edit_elsewhere_is_kept_and_one_of_the_same_line_is_a_conflict(project, record):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l1="agent"), record)
    project.write("a", numbered(l1="mine"))
    assert_refused(project, session.plan(1))
    project.write("a", numbered(l1="agent", l9="mine"))
    session.revert(1)
    assert project.read("a") == numbered(l9="mine")


@pytest.mark.parametrize("meddling", ["edited", "deleted", "made executable", "created", "linked"])
def test_a_change_between_preview_and_apply_is_refused(project, meddling):
    project.write("a", numbered())
    project.write("b", b"b\n")
    plan = project.session().turn().write("a", numbered(l1="x")).delete("b").plan(1)
    {
        "edited": lambda: project.write("a", numbered(l1="x", l9="mine")),
        "deleted": lambda: project.remove("a"),
        "made executable": lambda: (project.root / "a").chmod(0o755),
        "created": lambda: project.write("b", b"mine\n"),
        "linked": lambda: (project.root / "b").symlink_to("a"),
    }[meddling]()
    with pytest.raises(Stale) as stale:
        project.apply(plan)
    assert stale.value.path in outcomes(plan)
    assert_refused(project, plan)


def test_a_file_that_the_agent_only_failed_to_read_is_left(project):
    session = project.session().turn()
    session.call(ToolCall("Read", summary="notes.txt", error="No such file", action=Action.READ))
    project.write("notes.txt", b"mine\n")
    session.write("made", b"x\n")
    assert outcomes(session.plan(1)) == {"made": "deleted"}


def test_a_created_file_that_the_person_extended_is_not_deleted(project):
    session = project.session().turn().write("notes.txt", b"agent\n")
    project.write("notes.txt", b"agent\nmine\n")
    assert_refused(project, session.plan(1))


@pytest.mark.parametrize("after", [b"new\n", b"", None])
@pytest.mark.parametrize("prefer", [None, Choice.EARLIER])
def test_unknown_earlier_content_never_deletes_or_blanks_a_file(project, after, prefer):
    project.write("a", b"old\n")
    plan = project.session().turn().write("a", after, blind).plan(1, prefer=prefer)
    assert outcomes(plan) == {"a": "unknown"}
    assert_refused(project, plan)


def test_an_empty_file_goes_back_to_empty_and_an_absent_one_to_absent(project):
    project.write("empty", b"")
    project.session().turn().write("empty", b"x\n").write("absent", b"x\n").revert(1)
    assert project.tree() == {"empty": b""}


def test_a_blind_overwrite_goes_back_with_the_recorded_edit_before_it(project):
    project.write("a", b"0\n")
    project.session().turn().write("a", b"1\n").write("a", b"2\n", blind).revert(1)
    assert project.read("a") == b"0\n"


@pytest.mark.parametrize("record", [exact, blind])
def test_going_back_over_two_turns_restores_both_files_or_neither(project, record):
    start = {"a.js": b"a\n", "b.html": b"b\n"}
    for name, data in start.items():
        project.write(name, data)
    plan = project.session().turn().write("a.js", b"A\n").turn().write("b.html", b"B\n", record).plan(1, 2)
    if record is blind:
        assert outcomes(plan) == {"a.js": "restored", "b.html": "unknown"}
        assert_refused(project, plan)
    else:
        project.apply(plan)
        assert project.tree() == start


def test_edits_by_a_subagent_go_with_the_turn_that_started_it(project):
    project.write("a", b"0\n")
    session = project.session().turn().write("a", b"1\n")
    session.subagent().write("a", b"2\n").write("b", b"b\n")
    session.write("a", b"3\n").turn().write("c", b"c\n").revert(1)
    assert (project.tree(), session.marks()) == ({"a": b"0\n", "c": b"c\n"}, ["wholly", "no"])


ODD = {
    "CRLF": b"a\r\nold\r\nc\r\n",
    "mixed": b"a\nold\r\nc\r\nd\n",
    "BOM": BOM + b"old\nb\n",
    "BOM and CRLF": BOM + b"old\r\nb\r\n",
    "no final newline": b"a\nb\nold",
    "Latin-1": b"m\xb2\nold \xb2\n",
    "lone CR": b"a\rold\rc\n",
}


@pytest.mark.parametrize("record", [exact, as_text, as_hunks(), as_hunks(normalised=True)])
def test_odd_bytes_survive_revert_and_undo_even_if_the_record_lost_them(project, record):
    session = project.session().turn()
    for name, data in ODD.items():
        project.write(name, data)
        session.write(name, data.replace(b"old", b"new"), record)
    edited = project.tree()
    session.revert(1)
    assert project.tree() == ODD
    project.undo()
    assert project.tree() == edited


def test_earlier_text_recorded_without_its_bom_does_not_remove_the_bom(project):
    project.write("a", BOM + b"new\r\nb\r\n")
    change = Change("a", Kind.EDIT, Side(Content.TEXT, b"old\nb\n"), Side.of(project.read("a")))
    project.session().turn().record(change).revert(1)
    assert project.read("a") == BOM + b"old\r\nb\r\n"


def test_modes_survive_and_a_link_stays_a_link(project):
    for name, mode in {"run.sh": 0o755, ".env": 0o600, "real.txt": 0o640}.items():
        project.write(name, b"old\n", mode)
    (project.root / "link.txt").symlink_to("real.txt")
    start, session = project.snapshot(), project.session().turn()
    for name in ("run.sh", ".env", "link.txt"):
        session.write(name, b"new\n")
    session.revert(1)
    assert project.snapshot() == start


def test_a_private_file_that_was_deleted_and_made_again_stays_private(project):
    project.write(".env", b"old\n", 0o600)
    project.write("draft", b"new\n", 0o600)
    project.session().turn().delete(".env").rename("draft", ".env").revert(1)
    assert (project.read(".env"), project.mode(".env")) == (b"old\n", 0o600)


@pytest.mark.parametrize(("now", "then"), [(0o755, 0o644), (0o700, 0o700)])
def test_a_recorded_mode_goes_back_unless_it_was_changed_since(project, now, then):
    project.write("a", b"1\n", now)
    project.session().turn().record(
        Change("a", Kind.EDIT, Side.of(b"0\n", 0o644), Side.of(b"1\n", 0o755))
    ).revert(1)
    assert (project.read("a"), project.mode("a")) == (b"0\n", then)


@pytest.mark.parametrize("path", ["../outside/a", "{outside}/a", "link", "folder/a"])
def test_a_path_outside_the_project_is_written_only_when_chosen(project, tmp_path, path):
    outside = tmp_path / "outside"
    project.write(outside / "a", b"old\n")
    (project.root / "link").symlink_to(outside / "a")
    (project.root / "folder").symlink_to(outside)
    session = project.session().turn().write(path.format(outside=outside), b"new\n")
    (file,) = session.plan(1).blocked
    assert (file.outcome, "outside the project" in file.reason) == ("unsafe", True)
    assert_refused(project, session.plan(1))
    session.revert(1, allow_outside=True)
    assert (outside / "a").read_bytes() == b"old\n"
    assert project.plan_undo().blocked
    project.undo(allow_outside=True)
    assert (outside / "a").read_bytes() == b"new\n"


def test_a_link_that_replaced_a_created_file_does_not_get_its_target_deleted(project):
    session = project.session().turn().write("a", b"same\n")
    project.remove("a")
    project.write("real", b"same\n")
    (project.root / "a").symlink_to("real")
    assert_refused(project, session.plan(1, prefer=Choice.EARLIER))


def test_a_rename_does_not_move_back_through_a_link_left_at_the_old_name(project):
    project.write("a", b"a\n")
    session = project.session().turn().rename("a", "b")
    (project.root / "a").symlink_to("elsewhere")
    assert_refused(project, session.plan(1))


@pytest.mark.parametrize("path", ["folder", "file/a", "x" * 300, "nul\0"], ids=range(4))
def test_a_path_that_cannot_be_a_file_is_refused(project, path):
    project.write("folder/a", b"a\n")
    project.write("file", b"a\n")
    assert_refused(project, project.session().turn().record(exact(path, b"0\n", b"1\n")).plan(1))


def test_git_is_left_exactly_as_it_was(project):
    project.write("nested/b", b"old\n")
    project.commit("nested")
    project.write("a", numbered())
    project.commit()
    session = project.session().turn().write("a", numbered(l2="x")).write("nested/b", b"new\n")
    project.commit()
    project.write("a", numbered(l2="x", l6="stashed"))
    project.git("stash")
    project.write("a", numbered(l2="x", l9="staged"))
    project.git("add", "a")
    folders = [project.root / ".git", project.root / "nested/.git"]
    before = [snapshot(folder) for folder in folders]
    session.revert(1)
    assert (project.read("a"), project.read("nested/b")) == (numbered(l9="staged"), b"old\n")
    assert [snapshot(folder) for folder in folders] == before


@pytest.mark.parametrize("path", [".git/config", "nested/.git/hooks/pre-commit", ".GIT/config"])
def test_an_edit_inside_git_is_never_reverted(project, path):
    assert_refused(project, project.session().turn().write(path, b"x\n").plan(1, allow_outside=True))


@pytest.mark.parametrize("context", [1, 3])
def test_of_two_equal_lines_the_edited_one_goes_back(project, context):
    project.write("a", numbered(20, l3="x = 2", l15="x = 1"))
    session = project.session().turn().write("a", numbered(20, l3="x = 2", l15="x = 2"), as_hunks(context))
    project.write("a", b"mine\n" + project.read("a"))
    session.revert(1)
    assert project.read("a") == b"mine\n" + numbered(20, l3="x = 2", l15="x = 1")


@pytest.mark.parametrize("positions", [True, False])
def test_a_place_that_cannot_be_told_from_its_twin_is_a_conflict(project, positions):
    block = b"if ok:\n    x = %d\n    go()\n"
    project.write("a", block % 2 + block % 1)
    session = project.session().turn().write("a", block % 2 * 2, as_hunks(1, positions=positions))
    project.write("a", b"mine\n" + project.read("a"))
    assert_refused(project, session.plan(1, prefer=Choice.EARLIER))


@pytest.mark.parametrize("record", [exact, as_hunks(1)])
def test_a_replace_all_is_not_reversed_by_replacing_all(project, record):
    start = numbered(20, l2="old", l9="new", l16="old")
    project.write("a", start)
    project.session().turn().write("a", start.replace(b"old", b"new"), record).revert(1)
    assert project.read("a") == start


def test_a_change_with_neither_side_known_is_refused(project):
    project.write("a", b"now\n")
    assert_refused(project, project.session().turn().record(Change("a", Kind.EDIT, UNKNOWN, UNKNOWN)).plan(1))
