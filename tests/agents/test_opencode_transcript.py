from session_browser.__main__ import main
from session_browser.store import sessions
from tests.agents.rig import use_scripted_agent
from tests.ingest.support import copy_home

# Over the Agent Client Protocol, OpenCode gives the id that the session has in its database.
SOURCE_ID = "ses_d535762ccffeczsVu5adPn3Bt9"


async def test_opencodes_record_of_our_run_is_linked_to_it(rig, tmp_path):
    use_scripted_agent("--session", SOURCE_ID)
    await rig.reply("say hi")
    home = copy_home("opencode-subagent", tmp_path)
    assert main(["import", "--home", str(home), "--db", str(tmp_path / "archive.db")]) == 0

    everything = await rig.store.engine.read(lambda: sessions.listing(everything=True))
    ours, theirs = (next(s for s in everything if s.source_id == name) for name in ("chat", SOURCE_ID))
    assert (theirs.agent, theirs.parent_id, theirs.relation) == ("opencode", ours.id, "transcript")
