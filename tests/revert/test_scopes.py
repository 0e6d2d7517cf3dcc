"""What goes back for each way of asking, and how turns are marked afterwards."""

import shutil

import pytest

from session_browser.domain.errors import Invalid, NotFound, WorkspaceMissing
from tests.revert.builders import as_hunks, as_text, exact, numbered, outcomes

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\n1\n2\n3\n4\n"
records = pytest.mark.parametrize(
    "record", [exact, as_text, as_hunks(3), as_hunks(1)], ids=["exact", "text", "hunks", "short hunks"]
)


def three_turns(project, record=exact):
    project.write("a", numbered(30))
    session = project.session()
    session.turn().write("a", numbered(30, l2="one"), record)
    session.turn().write("a", numbered(30, l2="one", l15="two"), record)
    return session.turn().write("a", numbered(30, l2="one", l15="two", l28="three"), record)


@records
@pytest.mark.parametrize(
    ("turns", "left", "subject"),
    [
        ((2,), {"l2": "one", "l28": "three"}, "turn 2"),
        ((3, 1), {"l15": "two"}, "turns 1, 3"),
        ((2, 3), {"l2": "one"}, "turns 2 to 3"),
        ((1, 2, 3), {}, "turns 1 to 3"),
    ],
)
def test_the_chosen_turns_go_and_the_others_stay(project, record, turns, left, subject):
    session = three_turns(project, record)
    assert session.revert(*turns).label == subject
    assert project.read("a") == numbered(30, **left)
    assert session.marks() == ["wholly" if number in turns else "no" for number in (1, 2, 3)]


@records
def test_hunks_go_one_at_a_time_until_the_turn_is_wholly_reverted(project, record):
    project.write("a", numbered(30))
    session = project.session().turn().write("a", numbered(30, l2="top", l28="bottom"), record)
    session.revert(1, hunks=[2])
    assert (project.read("a"), session.marks()) == (numbered(30, l2="top"), ["partly"])
    assert session.revert(1, hunks=[2]) is None
    session.revert(1, hunks=[1])
    assert (project.read("a"), session.marks()) == (numbered(30), ["wholly"])
    project.undo()
    assert (project.read("a"), session.marks()) == (numbered(30, l2="top"), ["partly"])


@records
def test_the_rest_of_a_partly_reverted_turn_can_follow(project, record):
    project.write("a", numbered(30))
    session = project.session().turn().write("a", numbered(30, l2="top\nmore", l28="bottom"), record)
    session.revert(1, hunks=[1])
    session.revert(1)
    assert (project.read("a"), session.marks()) == (numbered(30), ["wholly"])


def test_a_hunk_brought_back_by_undo_can_be_reverted_again_after_the_rest_went(project):
    project.write("a", numbered(30))
    session = project.session().turn().write("a", numbered(30, l2="top", l28="bottom"))
    first = session.revert(1, hunks=[1])
    session.revert(1)
    project.undo(first.id)
    assert project.read("a") == numbered(30, l2="top")
    session.revert(1)
    assert project.read("a") == numbered(30)


def test_hunks_are_counted_across_files_and_edits(project):
    project.write("a", numbered(30))
    session = project.session().turn().write("a", numbered(30, l2="x")).write("new", b"new\n")
    session.write("a", numbered(30, l2="y", l28="z"))
    session.revert(1, hunks=[1, 3])
    assert project.tree() == {"a": numbered(30, l28="z")}
    with pytest.raises(Invalid, match="no hunk 4: that diff has 3 hunks"):
        session.plan(1, hunks=[4])


def test_a_hunk_of_a_renamed_file_goes_without_the_rename(project):
    project.write("a", numbered())
    session = project.session().turn().rename("a", "b", numbered(l2="x"))
    session.revert(1, hunks=[1])
    assert (project.tree(), session.marks()) == ({"b": numbered()}, ["partly"])


@pytest.mark.parametrize("path", ["src/a", "src", "./src/", "{root}/src/a"])
def test_one_file_or_folder_goes_and_the_turn_is_partly_reverted(project, path):
    session = project.session().turn().write("src/a", b"a\n").write("src2/b", b"b\n")
    session.revert(1, paths=[path.format(root=project.root)])
    assert (project.tree(), session.marks()) == ({"src2/b": b"b\n"}, ["partly"])
    session.revert(1, paths=["src2/b"])
    assert session.marks() == ["wholly"]


def test_a_path_or_turn_that_is_not_there_is_an_error(project):
    session = project.session().turn().write("a", b"a\n")
    with pytest.raises(NotFound, match="touches b"):
        session.plan(1, paths=["b"])
    with pytest.raises(NotFound):
        session.plan(2)


def test_creations_deletions_and_renames_go_back(project):
    for name in ("old/gone", "from", "empty"):
        project.write(name, b"" if name == "empty" else name.encode())
    start = project.tree()
    session = project.session().turn().write("made", b"").delete("old/gone").delete("empty")
    session.rename("from", "deep/to").write("brief", b"x").delete("brief")
    (project.root / "old").rmdir()
    plan = session.plan(1)
    assert {path: outcome for path, outcome in outcomes(plan).items() if outcome != "unchanged"} == {
        **dict.fromkeys(["made", "deep/to"], "deleted"),
        **dict.fromkeys(["old/gone", "empty", "from"], "recreated"),
    }
    project.apply(plan)
    assert project.tree() == start


@records
@pytest.mark.parametrize("paths", [(), ["a"], ["b"]])
def test_a_renamed_file_moves_back_with_its_later_edits_and_its_mode(project, record, paths):
    project.write("a", numbered(), 0o755)
    session = project.session().turn().rename("a", "b", numbered(l2="x"), record)
    project.write("b", numbered(l2="x", l11="mine"))
    session.revert(1, paths=paths)
    assert (project.tree(), project.mode("a")) == ({"a": numbered(l11="mine")}, 0o755)


def test_two_files_that_swapped_names_swap_back(project):
    project.write("a", b"first\n")
    project.write("b", b"second\n")
    project.session().turn().rename("a", "t").rename("b", "a").rename("t", "b").revert(1)
    assert project.tree() == {"a": b"first\n", "b": b"second\n"}


@records
def test_an_edit_is_followed_through_later_renames(project, record):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="x"), record)
    session.turn().rename("a", "b", numbered(l2="x", l4="y"), record)
    project.session().turn().rename("b", "c", record=record)
    session.revert(1)
    assert project.tree() == {"c": numbered(l4="y")}


def test_a_new_file_under_the_old_name_is_not_taken_for_the_renamed_one(project):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="x"))
    session.turn().rename("a", "b").write("a", numbered(l2="x", l9="copy"))
    session.revert(1)
    assert project.tree() == {"a": numbered(l2="x", l9="copy"), "b": numbered()}


def test_an_earlier_rename_of_the_new_name_is_not_followed(project):
    project.write("log", numbered())
    project.write("log.1", numbered(l2="x", l9="older"))
    session = project.session().turn().write("log", numbered(l2="x"))
    session.turn().rename("log.1", "log.2").rename("log", "log.1")
    session.revert(1)
    assert project.tree() == {"log.1": numbered(), "log.2": numbered(l2="x", l9="older")}


def test_an_edit_and_a_later_rename_go_together_around_a_rename_that_stays(project):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="x"))
    session.turn().rename("a", "b").turn().rename("b", "c").revert(1, 3)
    assert project.tree() == {"b": numbered()}


def test_a_rename_that_was_undone_by_hand_is_not_followed(project):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="x")).turn().rename("a", "b")
    (project.root / "b").rename(project.root / "a")
    session.revert(1)
    assert project.tree() == {"a": numbered()}


def test_a_binary_file_goes_back_only_if_it_is_unchanged_since(project):
    project.write("logo.png", PNG)
    session = project.session().turn().write("logo.png", PNG.replace(b"1", b"x"))
    assert session.plan(1).files[0].then.data == PNG
    project.write("logo.png", PNG.replace(b"1", b"x") + b"5\n")
    (file,) = session.plan(1).blocked
    assert file.reason == "is binary and has been changed since"


@records
def test_a_hand_edit_between_the_reverted_turns_stays(project, record):
    project.write("a", numbered(30))
    session = project.session().turn().write("a", numbered(30, l2="x"), record)
    project.write("a", numbered(30, l2="x", l15="mine"))
    session.turn().write("a", numbered(30, l2="y", l15="mine"), record).revert(1, 2)
    assert project.read("a") == numbered(30, l15="mine")


@records
def test_reverting_twice_changes_nothing_more_and_says_so(project, record):
    session = three_turns(project, record)
    session.revert(1)
    project.write("a", numbered(30, l3="mine now", l15="two", l28="three"))
    plan = session.plan(1)
    assert (project.apply(plan), project.states()) == (None, ["done"])
    assert plan.why_nothing.startswith("Already reverted")


@pytest.mark.parametrize("since", [{}, {"l9": "mine"}])
def test_a_change_that_came_back_can_be_reverted_again(project, since):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="x"))
    session.revert(1)
    project.write("a", numbered(l2="x", **since))
    session.revert(1)
    assert project.read("a") == numbered(**since)


def test_turns_reverted_one_by_one_and_then_checked_out_again_all_go_again(project):
    project.write("a", b"0\n")
    session = project.session().turn().write("a", b"1\n").turn().write("a", b"2\n")
    session.revert(2)
    session.revert(1)
    project.write("a", b"2\n")
    session.revert(1, 2)
    assert project.read("a") == b"0\n"


def test_a_moved_project_is_asked_for_once(project, tmp_path):
    session = three_turns(project)
    session.revert(3)
    project.move_to(tmp_path / "moved")
    with pytest.raises(WorkspaceMissing):
        session.plan(1)
    session.revert(1, workspace=project.root)
    session.revert(2)
    assert project.read("a") == numbered(30)
    project.undo(1)
    project.write("a", numbered(30, l3="mine", l28="three"))
    assert session.revert(1) is None


def test_a_revert_made_before_the_project_moved_still_counts(project, tmp_path):
    session = three_turns(project)
    session.revert(1)
    project.move_to(tmp_path / "moved")
    project.write("a", numbered(30, l3="mine", l15="two", l28="three"))
    assert outcomes(session.plan(1, workspace=project.root)) == {"a": "unchanged"}


def test_reverting_in_a_copy_leaves_the_project_to_be_reverted_too(project, tmp_path):
    session = project.session().turn().write("a", b"a\n")
    copy = shutil.copytree(project.root, tmp_path / "copy")
    session.revert(1, workspace=copy)
    assert (list(copy.iterdir()), project.tree()) == ([], {"a": b"a\n"})
    session.revert(1)
    assert project.tree() == {}


def test_a_session_from_another_system_reverts_in_the_folder_given(project):
    project.write("src/a", b"new\n")
    session = project.session(workspace="C:\\Users\\dev\\app").turn()
    session.record(exact("C:\\Users\\dev\\app\\src\\a", b"old\n", b"new\n")).revert(1, workspace=project.root)
    assert project.tree() == {"src/a": b"old\n"}
