import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from session_browser.api import Attachment, Conflict, Invalid, Store, TraceStep
from tests.api.support import contents, fill, query, said, say


async def ids(store, **filters):
    return [session.id for session in await store.sessions.find(**filters)]


async def test_a_new_session_has_defaults_and_equal_times(store):
    session = await store.sessions.create()
    assert uuid.UUID(session.id)
    assert (session.user, session.title, session.message_count) == ("default", "New session", 0)
    assert (session.workspace, session.archived, session.imported) == (None, False, False)
    assert session.created == session.updated
    assert abs(session.created - datetime.now(UTC)) < timedelta(minutes=1)
    assert await store.sessions.get(session.id) == session


async def test_a_session_keeps_what_it_was_given_and_its_id_cannot_be_taken(store):
    given = {"user": "zoë", "agent_type": "coder", "title": "Plan", "model": "m", "provider": "p"}
    session = await store.sessions.create("mine", **given)
    assert {name: getattr(session, name) for name in given} == given
    with pytest.raises(Conflict):
        await store.sessions.create("mine", title="Other")
    assert await store.sessions.find() == [session]


async def test_ensuring_finds_a_session_by_user_and_name(store):
    keys = [("a:b", "c"), ("a", "b:c"), ("b", "b:c"), ("a", "\0 🙂"), ("a", "\0")]
    made = [await store.sessions.ensure(*key) for key in keys]
    assert len({session.id for session in made}) == len(keys)
    assert [await store.sessions.ensure(*key) for key in keys] == made
    default = await store.sessions.ensure()
    assert (default.user, default.name) == ("default", "default_session")


async def test_ensuring_from_two_stores_at_once_makes_one_session(store, path):
    async with Store(path) as other:
        found = await asyncio.gather(*(each.sessions.ensure("u", "chat") for each in (store, other) * 5))
    assert len({session.id for session in found}) == 1


async def test_the_workspace_is_the_first_folder_that_is_not_blank(path, tmp_path, monkeypatch):
    root = tmp_path.resolve()
    one, two, default = (str(root / name) for name in ("one", "two", "default"))
    monkeypatch.chdir(root)
    async with Store(path, default_workspace=root / "default") as store:
        for workspace, directory, expected in [
            (f" {one} ", two, (one, two)),
            (" ", two, (two, two)),
            (None, " ", (default, default)),
            ("one", ".", (one, one)),
        ]:
            session = await store.sessions.create(workspace=workspace, directory=directory)
            assert (session.workspace, session.directory) == expected


async def test_a_workspace_that_exists_has_its_links_resolved(store, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    session = await store.sessions.create(workspace=str(tmp_path / "link"))
    assert session.workspace == str((tmp_path / "real").resolve())
    assert await ids(store, workspace=str(tmp_path / "link")) == [session.id]


async def test_the_project_id_comes_from_the_workspace_with_ascii_letters_lowered(store):
    async def project(workspace):
        return (await store.sessions.create(workspace=workspace, project_id="given")).project_id

    assert await project("/home/dev/shop-api") == "workspace-205907310690"
    assert await project("/home/dev/SHOP-api") == "workspace-205907310690"
    assert await project("/srv/É") != await project("/srv/é")
    assert await project(None) == "given"


async def test_sessions_are_listed_newest_first_with_their_counts(store, path):
    await asyncio.gather(*map(store.sessions.create, "bca"))
    assert await ids(store) == list("acb")
    await say(store, "c", "u1 a1")
    assert [(x.id, x.message_count) for x in await store.sessions.find()] == [("c", 2), ("a", 0), ("b", 0)]
    query(path, "UPDATE session SET updated_at = 1")
    assert await ids(store) == await ids(store) == list("cab")


async def test_filters_combine(store):
    await store.sessions.create("a", user="ann", agent_type="x", title="Über 50%", workspace="/w/one")
    await store.sessions.create("b", user="ann", agent_type="y", workspace="/w/one", directory="/w/Two")
    await store.sessions.create("c", user="bob", agent_type="x", workspace="/w/Two")
    await store.sessions.update("c", archived=True)
    for filters, expected in [
        ({}, "cba"),
        ({"user": "ann"}, "ba"),
        ({"agent_type": "x"}, "ca"),
        ({"archived": True}, "c"),
        ({"archived": False}, "ba"),
        ({"workspace": "/w/Two"}, "cb"),
        ({"workspace": "/w"}, ""),
        ({"text": "üBER"}, "a"),
        ({"text": "%"}, "a"),
        ({"text": "two"}, "cb"),
        ({"text": "two", "user": "ann", "archived": False}, "b"),
    ]:
        assert await ids(store, **filters) == list(expected), filters


async def test_limit_and_offset_work_alone_or_together_after_filtering(store):
    for name in "abcdef":
        await store.sessions.create(name, user="other" if name in "fd" else "me")
    for paging, expected in [
        ({"limit": 2}, "ec"),
        ({"offset": 1}, "cba"),
        ({"limit": 2, "offset": 1}, "cb"),
        ({"limit": 0}, ""),
        ({"offset": 4}, ""),
    ]:
        assert await ids(store, user="me", **paging) == list(expected)


async def test_an_update_changes_only_what_is_passed(store):
    before = await store.sessions.create("s", title="Old", model="m", provider="p")
    assert await store.sessions.update("s")
    assert await store.sessions.get("s") == before
    assert await store.sessions.update("s", title="New", model=None)
    after = await store.sessions.get("s")
    assert (after.title, after.model, after.provider, after.created) == ("New", None, "p", before.created)
    assert after.updated > before.updated


async def test_a_user_message_replaces_a_placeholder_title_and_no_other(store):
    placeholders = [None, " ", " new SESSION ", "[User Request]", "User request:", "<Memory_Context> x"]
    placeholders += ["<current_session>x", "<relevant_history>x", "<project_facts>x", "[mode instructions] x"]
    for title in [*placeholders, "Mine", "New session 2", "[user request] x"]:
        session = await store.sessions.create(title=title)
        await say(store, session.id, "a0 u1 u2")
        assert (await store.sessions.get(session.id)).title == ("u1" if title in placeholders else title)


@pytest.mark.parametrize("blanks", [1, 30])
async def test_the_title_comes_from_the_first_user_text_however_late(store, s, blanks):
    for number in range(blanks):
        store.messages.append(s, "user", [Attachment("photo")] if number % 2 else " ")
    await say(store, s, "u1 u2")
    assert (await store.sessions.get(s)).title == "u1"
    await store.sessions.update(s, title=None)
    await say(store, s, "u3")
    assert (await store.sessions.get(s)).title == ("u1" if blanks == 1 else "u3")


async def test_a_title_is_derived_without_the_wrappers_around_the_request(store):
    for text, title in [
        ("<MEMORY_context>x\n[user request] no</memory_context>\n\n Fix it \nmore", "Fix it"),
        ("User request: no\n[User Request]\nFix it", "Fix it"),
        ("context\nUSER REQUEST: Fix it", "Fix it"),
        ("[Mode instructions]\nbe brief\n\n[mode instructions] too\n\nFix it", "Fix it"),
        ("[mode instructions] be brief\nFix it", "Fix it"),
        ("é🙂" * 40, "é🙂" * 30),
        ("<memory_context>x</memory_context> ", "New session"),
    ]:
        session = await store.sessions.create()
        await store.messages.append(session.id, "user", text)
        assert (await store.sessions.get(session.id)).title == title


async def test_archiving_and_sharing_are_reversible_flags(store, s):
    share_id = await store.sessions.share(s)
    await store.sessions.update(s, archived=True)
    await store.restore_points.take(s)
    assert await store.sessions.share(s) == share_id
    status = await store.sessions.status(s)
    assert (status.archived, status.shared, status.parent_id, status.restore_points) == (True, True, None, 1)
    assert await store.sessions.unshare(s)
    await store.sessions.update(s, archived=False)
    status = await store.sessions.status(s)
    assert (status.archived, status.shared, status.share_id) == (False, False, None)
    assert await store.sessions.share(s) != share_id


async def test_attaching_records_each_move_and_the_first_origin(store, tmp_path):
    (first := tmp_path.resolve() / "first").mkdir()
    (first / "file").touch()
    second = str(first.with_name("second"))
    await store.sessions.create("s", workspace=str(first))
    assert await store.sessions.attach("s", second)
    assert (await store.sessions.get("s")).attached.reason == "manual_attach"
    await store.sessions.attach("s", " /home/dev/shop-api ", " moved ")
    with pytest.raises(Invalid):
        await store.sessions.attach("s", " ")
    session = await store.sessions.get("s")
    assert session.workspace == session.directory == "/home/dev/shop-api"
    assert session.project_id == "workspace-205907310690"
    move = session.attached
    assert (move.origin, move.source, move.target) == (str(first), second, session.workspace)
    assert (move.reason, move.time.tzinfo) == ("moved", UTC)
    assert (first / "file").exists()
    assert not first.with_name("second").exists()


async def test_deleting_a_session_removes_all_that_hangs_on_it_but_not_its_forks(store, s, path):
    await fill(store, s)
    fork = await store.sessions.fork(s)
    await store.graph_context.put(s, "graph")
    await store.traces.add(s, TraceStep("t", "f", "ok"))
    await store.restore_points.take(s)
    assert await store.sessions.delete(s) is True
    assert await store.sessions.delete(s) is False
    assert await contents(store, fork.id) == "a b c"
    assert (await store.sessions.get(fork.id)).parent_id is None
    await store.sessions.delete(fork.id)
    for table in ("session", "turn", "message", "edit", "chunk", "fact", "trace", "restore_point"):
        assert query(path, f"SELECT * FROM {table}") == []


async def test_clearing_empties_the_conversation_and_keeps_title_and_metadata(store, s):
    await fill(store, s)
    await store.metadata.put(s, "key", "value")
    await store.summaries.put(s, "summary")
    for step in (store.restore_points.take, store.restore_points.take, store.restore_points.rewind):
        await step(s)
    assert [await store.sessions.clear(s), await store.sessions.clear(s)] == [True, True]
    assert await store.messages.history(s) == await store.turns.all(s) == await store.edits.find(s) == []
    assert await store.summaries.get(s) is None
    status = await store.sessions.status(s)
    assert (status.restore_points, status.can_unrewind) == (0, False)
    assert ((await store.sessions.get(s)).title, await store.metadata.all(s)) == ("a?", {"key": "value"})
    await say(store, s, "a1")
    assert await said(store, s) == "a1"


async def test_pruning_needs_a_filter_and_deletes_only_what_matches(store):
    for name, user, agent_type in ["a1x", "b1y", "c2x", "d2y", "e3y"]:
        await store.sessions.create(name, user=user, agent_type=agent_type)
    with pytest.raises(Invalid):
        await store.sessions.prune()
    assert await store.sessions.prune(user="") == 0
    assert await store.sessions.prune(user="1", agent_type="x") == 1
    assert await store.sessions.prune(user="2") == 2
    assert await ids(store) == ["e", "b"]
    assert await store.sessions.prune(everything=True) == 2
    assert await ids(store) == []
