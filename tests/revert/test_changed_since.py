"""What happens to the project after a revert, behind our back: checkouts, other folders, converted files."""

import pytest

from session_browser.domain.errors import WorkspaceMissing
from session_browser.history.blame import blame
from session_browser.revert.plan import Choice
from tests.revert.builders import as_hunks, exact, numbered, outcomes

RECORDS = pytest.mark.parametrize("record", [exact, as_hunks(1)])


def reverted(project, record=exact):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="two"), record).write("new", b"new\n", record)
    project.apply(project.plan(session.id, 1))
    return session


@RECORDS
def test_a_change_that_came_back_altered_is_a_conflict_and_not_already_reverted(project, record):
    session = reverted(project, record)
    project.write("a", numbered(l2="two, altered"))
    project.write("new", b"new\nmine\n")
    assert outcomes(project.plan(session.id, 1)) == {"a": "conflict", "new": "conflict"}


@RECORDS
def test_work_beside_a_revert_leaves_it_standing(project, record):
    session = reverted(project, record)
    project.write("a", numbered(l3="mine"))
    assert outcomes(project.plan(session.id, 1)) == {"a": "unchanged", "new": "unchanged"}


def test_after_a_checkout_blame_sees_the_lines_and_undo_clears_the_mark(project):
    session = reverted(project)
    project.write("a", numbered(l2="two"))
    project.write("new", b"new\n")
    assert blame(project.archive, project.root / "a").authors[1].turn.number == 1
    assert project.undo() is None
    assert session.marks() == ["no"]


def test_a_folder_with_none_of_the_sessions_files_is_doubted_and_not_remembered(project, tmp_path):
    project.write("old", b"old\n")
    session = project.session().turn().delete("old").write("new", b"new\n")
    project.move_to(tmp_path / "moved")
    (tmp_path / "wrong").mkdir()
    plan = project.plan(session.id, 1, workspace=tmp_path / "wrong")
    assert "Is it the right folder?" in plan.warnings[0]
    project.apply(plan)
    with pytest.raises(WorkspaceMissing, match="The project is not at"):
        project.plan(session.id, 1)


def test_a_conflict_names_its_extent_and_taking_the_earlier_text_warns_of_what_it_replaces(project):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="two"))
    project.write("a", numbered(l2="two", l9="mine").replace(b"\n", b"\r\n"))
    assert (
        project.plan(session.id, 1).files[0].reason
        == "lines 1 to 12 have been changed again since, line ends included"
    )
    assert (
        "replaces lines 1 to 12, and any later work there"
        in project.plan(session.id, 1, prefer=Choice.EARLIER).warnings[0]
    )
