"""Conflicts, the turns they come from, and each way of settling them."""

import pytest

from session_browser.domain.changes import Change, Kind, Side
from session_browser.domain.errors import Refused
from session_browser.revert.plan import Choice
from tests.revert.builders import as_hunks, as_text, exact, numbered, outcomes

records = pytest.mark.parametrize(
    "record", [exact, as_hunks(3), as_hunks(1)], ids=["exact", "hunks", "short"]
)


def two_conflicts(project, record=exact):
    project.write("a", numbered(30))
    session = project.session().turn().write("a", numbered(30, l2="x", l15="y", l28="z"), record)
    project.write("a", numbered(30, l2="my x", l15="y", l28="my z"))
    return session.write("b", b"b\n")


@records
def test_a_conflict_names_the_later_turn_which_can_be_reverted_too(project, record):
    project.write("a", numbered())
    session = project.session().turn().write("a", numbered(l2="x"), record)
    session.turn().write("a", numbered(l2="x", l9="unrelated"), record)
    session.turn("Change it again").write("a", numbered(l2="y", l9="unrelated"), record).write("b", b"b\n")
    (file,) = session.plan(1).blocked
    (culprit,) = file.culprits
    assert (culprit.name, culprit.prompt) == ("turn 3", "Change it again")
    assert file.reason == "line 2 has been changed again since; see turn 3"
    assert session.revert(1, also=(culprit.turn_id,)).label == "turn 1 and 1 later turn"
    assert (project.tree(), session.marks()) == ({"a": numbered(l9="unrelated")}, ["wholly", "no", "wholly"])


@records
@pytest.mark.parametrize("folder", ["", "/src"], ids=["same folder", "started in a subfolder"])
def test_a_turn_of_another_session_is_named_and_can_be_reverted_too(project, record, folder):
    project.write("src/a", numbered())
    session = project.session().turn().write("src/a", numbered(l2="x"), record)
    other = project.session(agent="codex", title="Tidy up", workspace=f"{project.root}{folder}").turn().turn()
    other.write(str(project.root / "src/a"), numbered(l2="y"), record)
    (culprit,) = session.plan(1).blocked[0].culprits
    assert culprit.name == "turn 2 of “Tidy up”"
    session.revert(1, also=(culprit.turn_id,))
    assert (project.read("src/a"), other.marks()) == (numbered(), ["no", "wholly"])


def test_a_reverted_turn_is_not_blamed(project):
    project.write("a", b"0\n")
    session = project.session().turn().write("a", b"1\n").turn().write("a", b"2\n")
    session.revert(2)
    project.write("a", b"mine\n")
    assert session.plan(1).blocked[0].culprits == []


@records
def test_each_conflict_is_settled_by_its_own_choice(project, record):
    session = two_conflicts(project, record)
    top, bottom = session.plan(1).blocked[0].conflicts
    assert (top.line, top.now, top.earlier, top.choice) == (2, b"my x\n", b"line 2\n", None)
    assert session.plan(1, choices={top.id: Choice.NOW}).blocked
    session.revert(1, choices={top.id: Choice.NOW, bottom.id: Choice.EARLIER})
    assert (project.tree(), session.marks()) == ({"a": numbered(30, l2="my x")}, ["partly"])


def test_a_preference_settles_the_conflicts_that_have_no_choice(project):
    session = two_conflicts(project)
    top, _ = session.plan(1).blocked[0].conflicts
    assert session.plan(1, prefer=Choice.EARLIER).files[0].then.data == numbered(30)
    session.revert(1, choices={top.id: Choice.EARLIER}, prefer=Choice.NOW)
    assert project.read("a") == numbered(30, l28="my z")


def test_a_choice_does_not_carry_over_to_text_that_was_not_seen(project):
    session = two_conflicts(project)
    choices = {conflict.id: Choice.EARLIER for conflict in session.plan(1).blocked[0].conflicts}
    project.write("a", numbered(30, l2="an hour's work", l15="y", l28="my z"))
    with pytest.raises(Refused):
        session.revert(1, choices=choices)


def test_a_skipped_file_stays_and_the_rest_goes(project):
    session = two_conflicts(project)
    plan = session.plan(1, skipped=frozenset(session.plan(1).blocked[0].recorded_as))
    assert outcomes(plan) == {"a": "skipped", "b": "deleted"}
    assert plan.warnings == ["a is left out and keeps its changes."]
    project.apply(plan)
    assert (list(project.tree()), session.marks()) == (["a"], ["partly"])


def test_a_skipped_file_is_not_written_through_a_link_to_it(project):
    project.write("real", numbered())
    (project.root / "link").symlink_to("real")
    session = project.session().turn().write("link", numbered(l2="x")).write("real", numbered(l2="x", l9="y"))
    assert outcomes(session.plan(1, skipped=frozenset({"real"}))) == {"real": "skipped"}


def test_a_rename_does_not_replace_a_file_that_took_the_old_name(project):
    project.write("a", b"first\n")
    session = project.session().turn().rename("a", "b").turn().write("a", b"second\n")
    (file,) = session.plan(1, prefer=Choice.EARLIER).blocked
    assert file.reason == "exists again, so b cannot move back to it; see turn 2"
    assert not session.plan(1, skipped=frozenset(file.recorded_as)).writes


@pytest.mark.parametrize(
    ("before", "after", "now", "reason"),
    [
        (None, b"1\n", b"1\n2\n", "would be deleted, but has been changed since it was created"),
        (b"0\n", None, b"2\n", "exists again, with other content"),
        (b"0\n", b"1\n", None, "has been deleted since"),
    ],
)
def test_a_whole_file_conflict_offers_both_versions(project, before, after, now, reason):
    session = project.session().turn().record(exact("a", before, after))
    if now is not None:
        project.write("a", now)
    (file,) = session.plan(1).blocked
    assert (file.reason, [(c.line, c.now, c.earlier) for c in file.conflicts]) == (
        reason,
        [(None, now, before)],
    )
    kept = session.plan(1, prefer=Choice.NOW)
    assert (kept.writes, kept.why_nothing) == ([], "With these choices there is nothing to write.")
    session.revert(1, prefer=Choice.EARLIER)
    assert project.read("a") == before


def test_an_unrecorded_result_is_offered_unless_the_file_is_already_back(project):
    session = project.session().turn().record(Change("a", Kind.EDIT, before=Side.of(b"0\n")))
    project.write("a", b"1\n")
    assert session.plan(1).blocked[0].conflicts[0].earlier == b"0\n"
    project.write("a", b"0\n")
    assert outcomes(session.plan(1)) == {"a": "unchanged"}


def test_choosing_earlier_text_for_a_whole_file_keeps_its_line_ends(project):
    project.write("a", b"\xef\xbb\xbfnew\r\n")
    session = (
        project.session().turn().record(Change("a", Kind.EDIT, as_text("a", b"old\ntext\n", b"").before))
    )
    session.revert(1, prefer=Choice.EARLIER)
    assert project.read("a") == b"\xef\xbb\xbfold\r\ntext\r\n"
