"""Whatever may make the result differ from the true earlier state is said."""

import os
import shutil
import time

import pytest
from msgspec.structs import replace

from session_browser.domain.changes import Change, Doubt, Hunk, Kind
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.revert.plan import Choice
from tests.revert.builders import as_hunks, as_text, blind, exact, numbered, outcomes, snapshot


def doubting(*doubts):
    return lambda *sides: replace(exact(*sides), doubts=doubts)


def only_warning(plan):
    (warning,) = plan.warnings
    return warning


added = doubting(Doubt.OVERWRITE)


@pytest.mark.parametrize(
    ("doubt", "words"),
    [
        (Doubt.LINE_ENDS, "line ends"),
        (Doubt.MODE, "permissions"),
        (Doubt.ENCODING, "not UTF-8"),
        (Doubt.INDENT, "tabs"),
    ],
)
def test_a_doubt_in_the_record_is_a_warning_about_that_file(project, doubt, words):
    project.write("a.txt", b"0\n")
    warning = only_warning(project.session().turn().write("a.txt", b"1\n", doubting(doubt)).plan(1))
    assert (warning.startswith("a.txt"), words in warning) == (True, True)


def test_an_exact_record_gives_no_warning_and_nor_does_deleting_an_inexact_one(project):
    project.write("a", b"0\n")
    session = project.session().turn().write("a", b"1\n").write("b", b"b\n", doubting(Doubt.LINE_ENDS))
    assert session.run("ls", Effects.NONE).plan(1).warnings == []


@pytest.mark.parametrize("by", ["the agent", "the person"])
def test_a_file_recreated_from_text_may_lack_its_mode_and_line_ends(project, by):
    project.write("a", b"0\r\n")
    session = project.session().turn().write("a", None if by == "the agent" else b"1\r\n", as_text)
    (project.root / "a").unlink(missing_ok=True)
    mode, ends = session.plan(1, prefer=Choice.EARLIER).warnings
    assert ("permissions" in mode, "line ends" in ends) == (True, True)


def test_a_line_restored_among_mixed_ends_is_warned_of(project):
    project.write("a", b"a\nb\r\nc\r\n")
    assert "line ends" in only_warning(project.session().turn().write("a", b"a\nc\r\n", as_text).plan(1))


def test_a_line_whose_tabs_were_recorded_as_spaces_is_indented_like_its_neighbours(project):
    project.write("a", b"f:\n\tnew\n\tend\n")
    hunk = Hunk(0, 0, (b" f:\n", b"-  old\n", b"+  new\n", b"   end\n"), vague=(1, 2, 3))
    plan = project.session().turn().record(Change("a", Kind.EDIT, hunks=(hunk,))).plan(1)
    assert (plan.files[0].then.data, "tabs" in only_warning(plan)) == (b"f:\n\told\n\tend\n", True)


def test_other_hard_links_are_warned_of(project):
    project.write("a", b"0\n")
    os.link(project.root / "a", project.root / "b")
    assert "hard links" in only_warning(project.session().turn().write("a", b"1\n").plan(1))


def test_commands_are_named_for_the_turn_that_ran_them_or_whose_subagent_did(project):
    session = (
        project.session().turn().run("sed -i s/a/b/ x.txt").run("pytest -q").run("./seen.sh", Effects.WATCHED)
    )
    session.subagent().run("python generate.py")
    plan = session.turn().plan(1)
    assert only_warning(plan).startswith("The commands “sed -i s/a/b/ x.txt”, “python generate.py” may have")
    assert "no changes" not in plan.why_nothing.lower()
    assert session.plan(2).warnings == []


def test_a_recorded_command_is_named_if_it_writes_outside_the_project(project):
    session = project.session().turn().run("echo x >> /etc/hosts", Effects.WATCHED).run("date > /tmp/now.txt")
    assert only_warning(session.plan(1)).startswith("The command “echo x >> /etc/hosts” may")


def test_an_edit_without_a_result_is_warned_of_and_a_failed_one_is_not(project):
    session = project.session().turn().call(ToolCall("Edit", action=Action.EDIT, error="No match"))
    plan = session.call(ToolCall("Edit", action=Action.EDIT)).plan(1)
    assert (plan.files, "The outcome of 1 edit" in only_warning(plan)) == ([], True)


def test_a_missing_subagent_is_warned_of(project):
    session = project.session().turn().call(ToolCall("Task", result="", action=Action.AGENT), child="lost")
    assert "1 subagent is missing" in only_warning(session.plan(1))


def test_an_agent_in_the_middle_of_a_turn_is_warned_of_until_it_replies(project):
    session = project.session().turn().write("a", b"a\n")
    project.clock = int(time.time() * 1000) - 60_000
    other = project.session(title="Busy").turn().write("b", b"b\n")
    assert "still seems to be working in this project (“Busy”)" in only_warning(session.plan(1))
    other.reply()
    assert session.plan(1).warnings == []


@pytest.mark.parametrize(
    "history", ["none", "without the file", "committed afterwards", "first commit since"]
)
def test_a_possible_overwrite_is_deleted_with_a_warning_if_git_shows_no_earlier_file(project, history):
    if history in ("without the file", "committed afterwards"):
        project.commit()
    session = project.session().turn().write("a", b"new\n", added)
    if history in ("committed afterwards", "first commit since"):
        project.commit()
    plan = session.plan(1)
    assert (outcomes(plan), "If it replaced a file" in only_warning(plan)) == ({"a": "deleted"}, True)


@pytest.mark.parametrize("committed_since", [False, True])
def test_an_overwrite_goes_back_to_the_committed_version_and_says_so(project, committed_since):
    project.write("docs/a", b"committed\n")
    commit = project.commit()[:7]
    session = (
        project.session(agent="codex").turn().write("docs/a", b"new\n", lambda p, _, d: added(p, None, d))
    )
    if committed_since:
        project.commit()
    git = snapshot(project.root / ".git")
    plan = session.plan(1)
    assert f"committed version ({commit})" in only_warning(plan)
    project.apply(plan)
    assert (project.read("docs/a"), snapshot(project.root / ".git")) == (b"committed\n", git)


@pytest.mark.parametrize("after", [b"new\n", None])
def test_for_unknown_content_the_committed_version_is_offered_but_not_assumed(project, after):
    project.write("docs/a", b"committed\n")
    commit = project.commit()[:7]
    session = project.session().turn().write("docs/a", after, blind)
    if after is None:
        shutil.rmtree(project.root / "docs")
    (conflict,) = session.plan(1).blocked[0].conflicts
    assert (conflict.earlier, conflict.earlier_label) == (b"committed\n", f"Committed version ({commit})")
    session.revert(1, choices={conflict.id: Choice.EARLIER})
    assert project.read("docs/a") == b"committed\n"


def test_a_committed_link_is_not_offered_as_content(project):
    (project.root / "a").symlink_to("target")
    project.commit()
    project.remove("a")
    assert outcomes(project.session().turn().write("a", b"new\n", blind).plan(1)) == {"a": "unknown"}


@pytest.mark.parametrize("positions", [True, False])
def test_hunks_without_line_numbers_say_that_their_text_alone_placed_them(project, positions):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l5="five"), as_hunks(positions=positions))
    assert ["text alone" in warning for warning in session.plan(1).warnings] == [True] * (not positions)
