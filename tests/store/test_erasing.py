import sqlite3
from contextlib import closing

import pytest
import zstandard

from session_browser.api.erasing import erase_text
from session_browser.domain.changes import Doubt
from session_browser.domain.errors import Invalid, NotFound
from session_browser.store import edits, sessions
from tests.cli.running import CommandLine
from tests.export.building import exported
from tests.ingest.support import session_of, take_in, turns, write
from tests.recorder.conftest import agent, project

__all__ = ["agent", "project"]
SECRET = "walrus4821teapot"


def holders(archive, text=SECRET):
    """Our files that hold the text, as it is or packed."""
    archive.close()
    tops = archive.path.parent.glob(f"{archive.path.name}*")
    found = {
        file.name
        for top in tops
        for file in (top, *top.rglob("*"))
        if file.is_file() and text.encode() in file.read_bytes()
    }
    with closing(sqlite3.connect(archive.path)) as db:
        packed = [*db.execute("SELECT data FROM chunk UNION ALL SELECT before FROM operation_file")]
    return found | {"packed" for (data,) in packed if data and text.encode() in zstandard.decompress(data)}


def test_an_erased_text_is_gone_and_stays_gone_through_later_imports(archive, tmp_path, capsys):
    log = write(tmp_path / "one.jsonl", turns(1, prompt=f"Log in with {SECRET} please"))
    take_in(archive, log)
    assert holders(archive)

    assert erase_text(archive, SECRET).startswith("Erased from 1 message")
    assert holders(archive) == set()
    write(log, turns(1, prompt=f"Log in with {SECRET} please") + turns(2, reply=f"I used {SECRET}."))
    take_in(archive, log)

    assert holders(archive) == set()
    assert session_of(archive).title == "Log in with [erased] please"
    assert b"I used [erased]." in exported(archive, "md", "one").replace(b"\\", b"")
    assert CommandLine(archive.path, capsys).json("search", SECRET) == []


@pytest.mark.parametrize("text", ["abc", "two\nlines here", "erased"])
def test_a_text_that_would_match_by_chance_is_refused(archive, text):
    with pytest.raises(Invalid):
        erase_text(archive, text)


def test_an_edit_that_loses_its_bytes_says_so_and_never_writes_the_mark(project):
    project.write("a.env", f"KEY={SECRET}\n".encode())
    session = project.session()
    session.turn()
    session.write("a.env", b"KEY=\n")

    assert "no longer have their exact bytes" in erase_text(project.archive, SECRET)

    with project.archive.reading():
        (change,) = edits.changes(edits.of_turns(sessions.listing()[0]))
        uid = sessions.listing()[0].uid
    assert Doubt.ERASED in change.doubts
    assert CommandLine(project.archive.path, None).process("revert", uid, "--turn", 1, "--yes").code != 0
    assert project.read("a.env") == b"KEY=\n"


def test_a_transcript_scrubbed_to_the_same_length_leaves_nothing_behind(archive, tmp_path):
    long = {"reply": "x" * 9000}
    data = turns(1, **long) + turns(2, prompt=f"The code is {SECRET}") + turns(3, **long)
    take_in(archive, log := write(tmp_path / "one.jsonl", data))
    take_in(archive, write(log, data.replace(SECRET.encode(), b"X" * len(SECRET))))
    assert holders(archive) == set()
    assert b"The code is XXXX" in exported(archive, "md", "one")


def test_a_line_taken_out_of_a_transcript_leaves_nothing_behind(archive, tmp_path):
    lines = (turns(1, reply=f"It is {SECRET}") + turns(2)).splitlines(True)
    take_in(archive, log := write(tmp_path / "one.jsonl", b"".join(lines)))
    take_in(archive, write(log, b"".join(line for line in lines if SECRET.encode() not in line)))
    assert holders(archive) == set()


def test_deleting_a_session_erases_its_recording_and_on_request_its_reverts(agent, project, capsys):
    project.write("a.txt", b"a\n")
    agent.prompt(f"Write {SECRET} down")
    agent.run("c", "a.txt", f"{SECRET}\n".encode())
    agent.stop()
    agent.load()
    agent.revert(1)
    with project.archive.reading():
        uid = sessions.listing()[0].uid

    assert CommandLine(project.archive.path, capsys)("delete", uid, "--purge-history", "--yes").code == 0
    assert holders(project.archive) == set()


def test_a_purged_revert_says_that_it_cannot_be_undone(project, capsys):
    session = project.session()
    session.turn()
    session.write("a.txt", f"{SECRET}\n".encode())
    with project.archive.reading():
        uid = sessions.listing()[0].uid
    run = CommandLine(project.archive.path, capsys)
    assert run("revert", uid, "--turn", 1, "--yes").code == 0

    assert run("purge", "--yes").out == "Purged 1 operation.\n"
    with pytest.raises(NotFound, match="purged"):
        project.plan_undo(1)
