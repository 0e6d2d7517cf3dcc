import json
from pathlib import Path

import pytest

from session_browser.__main__ import main
from session_browser.store import file_edits, sessions, sql
from session_browser.ui.sessions.model import SessionModel
from tests.agents.rig import use_scripted_agent

FIXTURE = Path(__file__).parent.parent / "fixtures/claude-code-subagent/home/.claude/projects"
SOURCE_ID = "8d55611f-c904-4f3a-850a-051592d9f558"


@pytest.fixture
def command(tmp_path, capsys):
    def run(*words):
        capsys.readouterr()
        assert main([*map(str, words), "--db", str(tmp_path / "archive.db")]) == 0
        return capsys.readouterr().out

    return run


def listed(command, *options):
    return [each["id"] for each in json.loads(command("list", "--json", *options))]


def edited_by():
    """The sessions that blame and conflicts would name, for any file."""
    query = "SELECT DISTINCT workspace, path FROM edit JOIN session ON session.id = session_id"
    files = [Path(*row) for row in sql.execute(query).fetchall()]
    return {touch.session.source_id for file in files for touch in file_edits.of_file(file)}


@pytest.mark.parametrize("imported_first", [False, True])
async def test_the_agents_own_transcript_is_linked_and_not_listed_twice(rig, command, qapp, imported_first):
    use_scripted_agent("--session", SOURCE_ID)
    read = rig.store.engine.read
    if imported_first:
        command("import", FIXTURE)
        assert SOURCE_ID in await read(edited_by)
    await rig.reply("say hi")
    command("import", FIXTURE)

    everything = await read(lambda: sessions.listing(everything=True))
    ours, theirs = (next(s for s in everything if s.source_id == name) for name in ("chat", SOURCE_ID))
    assert (theirs.parent_id, theirs.relation, ours.edits) == (ours.id, "transcript", 0)
    assert theirs.uid not in listed(command)
    assert theirs.uid in listed(command, "--all")
    assert await rig.store.sessions.children("chat") == []
    assert SOURCE_ID not in await read(edited_by)

    model = SessionModel()
    model.update(everything)
    family = [theirs, *(each for each in everything if each.parent_id == theirs.id and each.is_subagent)]
    model.unfold_to(family[1])
    assert [model.row_of(each.uid) for each in family] == [None, None]
    assert model.row_of("chat") is not None


async def test_a_transcript_stands_alone_in_an_export_and_once_our_session_is_deleted(rig, command):
    use_scripted_agent("--session", SOURCE_ID)
    await rig.reply("say hi")
    command("import", FIXTURE)
    assert "hi" in command("export", "chat", "--format", "json")
    assert '"transcript"' not in json.dumps(json.loads(command("export", SOURCE_ID, "--format", "json")))
    await rig.store.sessions.delete("chat")
    assert sessions.imported_uid("claude-code", SOURCE_ID) in listed(command)
