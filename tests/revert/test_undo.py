import pytest

from session_browser.domain.errors import NotFound, Refused
from session_browser.revert.plan import Choice
from tests.revert.builders import numbered, outcomes


@pytest.fixture
def session(project):
    project.write("a", numbered())
    project.write("old/gone", b"gone\n")
    project.write("from", b"moved\n", 0o600)
    made = project.session().turn().write("a", numbered(l2="x")).delete("old/gone").rename("from", "to")
    (project.root / "old").rmdir()
    made.write("run.sh", b"#!/bin/sh\n")
    (project.root / "run.sh").chmod(0o755)
    return made


def test_undo_after_a_restart_restores_bytes_modes_folders_and_marks(project, session):
    start = project.snapshot()
    session.revert(1)
    project.restart()
    project.undo()
    assert (project.snapshot(), session.marks(), project.states()) == (start, ["no"], ["undone", "done"])


def test_undoing_an_undo_puts_the_revert_back_in_force(project, session):
    start = project.snapshot()
    session.revert(1)
    reverted = project.snapshot()
    again = project.undo(project.undo().id)
    assert (project.snapshot(), session.marks()) == (reverted, ["wholly"])
    project.undo(again.id)
    assert (project.snapshot(), session.marks()) == (start, ["no"])


def test_undo_keeps_work_done_since(project, session):
    session.revert(1)
    project.write("a", numbered(l9="mine"))
    project.write("old/mine", b"mine\n")
    project.undo()
    assert (project.read("a"), project.read("old/mine")) == (numbered(l2="x", l9="mine"), b"mine\n")


def test_undo_refuses_to_overwrite_or_delete_later_work_and_names_its_turn(project, session):
    project.clock = session.revert(1).time
    session.turn().write("a", numbered(l2="again"))
    project.write("old/gone", b"gone\nand extended\n")
    plan, now = project.plan_undo(), project.snapshot()
    assert {file.path: [c.name for c in file.culprits] for file in plan.blocked} == {
        "a": ["turn 2"],
        "old/gone": [],
    }
    with pytest.raises(Refused):
        project.apply(plan)
    assert project.snapshot() == now
    project.undo(prefer=Choice.NOW)
    assert (project.read("a"), project.read("run.sh")) == (numbered(l2="again"), b"#!/bin/sh\n")


def test_undoing_twice_changes_nothing_more(project, session):
    operation = session.revert(1)
    project.undo()
    project.write("a", numbered(l2="mine"))
    plan = project.plan_undo(operation.id)
    assert (project.apply(plan), set(outcomes(plan).values())) == (None, {"unchanged"})
    assert plan.why_nothing.startswith("Already undone")


def test_a_file_left_out_of_an_undo_can_be_undone_later(project, session):
    start = project.snapshot()
    operation = session.revert(1)
    project.undo(skipped=frozenset({"run.sh"}))
    assert project.read("run.sh") is None
    project.undo(operation.id)
    assert project.snapshot() == start


def test_repeated_undo_walks_back_through_the_reverts(project, session):
    session.turn().write("a", numbered(l2="y"))
    start = project.snapshot()
    session.revert(2)
    session.revert(1)
    project.undo()
    project.undo()
    assert project.snapshot() == start
    with pytest.raises(NotFound, match="no revert to undo"):
        project.undo()
    with pytest.raises(NotFound, match="no operation 99"):
        project.undo(99)


def test_a_turn_can_be_reverted_again_after_an_undo(project, session):
    session.revert(1)
    reverted = project.snapshot()
    project.undo()
    session.revert(1)
    assert project.snapshot() == reverted
