import json

import pytest

from session_browser.__main__ import main
from session_browser.domain.changes import Change, Doubt, Kind, Side
from session_browser.domain.errors import Invalid, NotFound
from session_browser.domain.records import EditRecord, SessionRecord
from session_browser.history.blame import blame
from session_browser.store import sessions
from tests.export.building import store
from tests.revert.builders import FIXTURES, as_hunks, as_text, exact, numbered

RECORDS = pytest.mark.parametrize("record", [exact, as_text, as_hunks(1), as_hunks(3, positions=False)])


def authors(project, name):
    found = blame(project.archive, project.root / name).authors
    return {line: (by.session.title, by.turn.number) for line, by in enumerate(found, start=1) if by}


@RECORDS
def test_each_line_goes_to_the_last_turn_that_wrote_it_across_sessions(project, record):
    project.write("a.txt", numbered(20))
    project.session(title="A").turn().write("a.txt", numbered(20, l2="two", l3="three", l18="late"), record)
    changed = numbered(20, l2="two", l3="THREE", l10="ten", l18="late")
    project.session(title="B").turn().turn().write("a.txt", changed, record)
    project.write("a.txt", b"mine\n" + changed.replace(b"late", b"mine too"))
    assert authors(project, "a.txt") == {3: ("A", 1), 4: ("B", 2), 11: ("B", 2)}
    assert [s.title for s, _ in blame(project.archive, project.root / "a.txt").sessions] == ["B", "A"]


@RECORDS
def test_a_reverted_line_goes_back_to_its_earlier_author(project, record):
    session = project.session(title="A").turn().write("a.txt", numbered(3), record)
    session.turn().write("a.txt", numbered(3, l2="two"), record)
    project.apply(project.plan(session.id, 2))
    assert authors(project, "a.txt") == {1: ("A", 1), 2: ("A", 1), 3: ("A", 1)}
    project.undo()
    assert authors(project, "a.txt") == {1: ("A", 1), 2: ("A", 2), 3: ("A", 1)}


def test_lines_keep_their_author_through_a_rename_and_new_line_ends(project):
    session = project.session(title="A").turn().write("old.txt", b"one\ntwo\n")
    session.turn().rename("old.txt", "src/new.txt", b"one\nTWO\n")
    project.write("src/new.txt", b"one\r\nTWO")
    assert authors(project, "src/new.txt") == {1: ("A", 1), 2: ("A", 2)}


def test_a_change_that_no_tool_call_explains_is_nobodys(project):
    project.write("a.txt", b"mine\n")
    change = Change("a.txt", Kind.EDIT, Side.of(b""), Side.of(b"mine\n"), doubts=(Doubt.UNEXPLAINED,))
    project.session().turn().record(change)
    assert authors(project, "a.txt") == {}


def test_a_subagents_lines_count_in_the_parents_turn_and_a_forks_copies_once(project):
    project.reset_to(FIXTURES / "claude-code-subagent/states/4")
    project.load(FIXTURES / "claude-code-subagent/home")
    with project.archive.writing():
        sessions.relocate(parent := sessions.resolve("8d55611f"), str(project.root))
    result = blame(project.archive, project.root / "slugs/core.py")
    lines = dict(zip(result.data.decode().splitlines(), result.authors, strict=True))
    turns = {text.strip()[:14]: by.turn.number for text, by in lines.items() if by}
    assert turns == {"import unicode": 1, "text = unicode": 1, "return re.sub(": 4, '"""Append -2, ': 2}
    assert [session.uid for session, _ in result.sessions] == [parent.uid]


def test_a_missing_or_binary_file_is_named(project):
    project.write("a.bin", b"\0")
    with pytest.raises(NotFound, match=r"gone\.txt"):
        blame(project.archive, project.root / "gone.txt")
    with pytest.raises(Invalid, match="binary"):
        blame(project.archive, project.root / "a.bin")


def test_the_command_gives_nulls_where_no_agent_wrote(project, capsys, monkeypatch):
    project.write("a.txt", b"mine\n")
    session = project.session().turn("Add a line").write("a.txt", b"mine\ntheirs\n")
    monkeypatch.chdir(project.root)
    assert main(["blame", "a.txt", "--json", "--db", str(project.archive.path)]) == 0
    assert json.loads(capsys.readouterr().out) == [
        {"line": 1, "session_id": None, "turn": None},
        {"line": 2, "session_id": sessions.imported_uid("claude-code", session.id), "turn": 1},
    ]
    assert main(["blame", "a.txt", "--db", str(project.archive.path)]) == 0
    assert "turn 1: Add a line" in capsys.readouterr().out


def test_edits_without_a_time_take_their_sessions(project):
    project.session(title="A").turn().write("a.txt", numbered(3))
    project.write("a.txt", numbered(3, l2="two"))
    store(
        project.archive,
        SessionRecord("b", title="B", workspace=str(project.root), updated=project.tick()),
        EditRecord("b", "t", "c", exact("a.txt", numbered(3), numbered(3, l2="two"))),
    )
    assert authors(project, "a.txt") == {1: ("A", 1), 2: ("B", 1), 3: ("A", 1)}
