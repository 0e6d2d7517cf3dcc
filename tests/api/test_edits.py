import pytest

from session_browser.api import EditContent, Fidelity, Invalid, Kind
from tests.api.support import query, turn_ids


async def listed(store, s, **filters):
    return [f"{edit.tool_call_id}:{edit.path}" for edit in await store.edits.find(s, **filters)]


async def test_an_edit_creates_its_turn_and_keeps_what_it_was_given(store, s):
    await store.edits.put(s, "t", "c1", "new", kind=Kind.RENAME, original_path="old", added=3, removed=0)
    await store.edits.put(s, "t", "c2", "bare")
    renamed, bare = await store.edits.find(s)
    assert (renamed.kind, renamed.original_path, renamed.added, renamed.removed) == ("rename", "old", 3, 0)
    assert (bare.kind, bare.added, bare.removed, bare.fidelity) == ("edit", None, None, Fidelity.UNKNOWN)
    assert await turn_ids(store, s) == [bare.turn_id] == ["t"]


async def test_storing_the_same_call_and_path_replaces_the_edit_and_moves_it_last(store, s):
    for turn, call, path, after in ["t1aw", "t1bx", "t2ay", "u1az"]:
        await store.edits.put(s, turn, call, path, after=after.encode())
    assert await listed(store, s) == ["1:b", "2:a", "1:a"]
    assert await listed(store, s, turn_id="u") == ["1:a"]
    assert [(await store.edits.content(s, *key)).after for key in ("1a", "1b", "2a")] == [b"z", b"x", b"y"]


async def test_bytes_come_back_exactly_and_empty_differs_from_absent(store, s):
    for kind, before, after in [
        (Kind.EDIT, bytes(range(256)), b"\xef\xbb\xbfa\r\nb"),
        (Kind.EDIT, b"", b""),
        (Kind.CREATE, None, b""),
        (Kind.DELETE, b"", None),
        (Kind.EDIT, None, None),
    ]:
        await store.edits.put(s, "t", "c", "file", kind=kind, before=before, after=after)
        assert await store.edits.content(s, "c", "file") == EditContent(before, after)
    with pytest.raises(Invalid):
        await store.edits.put(s, "t", "c", "file", kind=Kind.CREATE, before=b"")
    assert await store.edits.content(s, "c", "other") is None


async def test_edits_are_listed_in_stored_order_without_loading_contents(store, s, path):
    for turn, call in ["tz", "uy", "tx"]:
        await store.edits.put(s, turn, call, "f", before=b"", after=b"text")
    query(path, "DELETE FROM chunk")
    assert await listed(store, s) == ["z:f", "y:f", "x:f"]
    assert await listed(store, s, turn_id="t") == ["z:f", "x:f"]
    assert await listed(store, s, tool_call_ids=["x", *map(str, range(50_000)), "y"]) == ["y:f", "x:f"]
    assert await listed(store, s, tool_call_ids=[]) == await listed(store, s, turn_id="unknown") == []


async def test_a_read_sees_the_edits_issued_before_it_in_call_order(store, s):
    for last in range(10):
        for number in range(last + 1):
            store.edits.put(s, "t", "c", "file", after=bytes([number]))
        assert (await store.edits.content(s, "c", "file")).after == bytes([last])


async def test_paths_inside_the_workspace_are_relative(store):
    await store.sessions.create("s", workspace="/w")
    for path in ("/w/src/a", "./src/a", "/elsewhere/b"):
        await store.edits.put("s", "t", "c", path, after=b"x")
    assert await listed(store, "s") == ["c:src/a", "c:/elsewhere/b"]
    assert await store.edits.content("s", "c", "/w/src/a") == EditContent(None, b"x")


async def test_edits_stored_before_an_attach_are_still_found(store, s):
    await store.edits.put(s, "t", "c", "/w/a", after=b"x")
    await store.restore_points.take(s)
    await store.sessions.attach(s, "/w")
    for _ in range(2):
        assert await listed(store, s) == ["c:a"]
        assert await store.edits.content(s, "c", "/w/a") == EditContent(None, b"x")
        await store.restore_points.rewind(s)


async def test_a_native_sessions_edits_revert_through_the_command_line(store, cli, tmp_path):
    (project := tmp_path / "project").mkdir()
    await store.sessions.create("mine", workspace=str(project))
    old, first, second = b"1\n2\n3\n4\n5\n", b"one\n2\n3\n4\n5\n", b"one\n2\n3\n4\nfive\n"
    await store.edits.put("mine", "a", "c1", "kept", before=old, after=first)
    await store.edits.put("mine", "a", "c1", "made", kind=Kind.CREATE, after=b"\0")
    await store.edits.put("mine", "a", "c2", "gone", kind=Kind.DELETE, before=b"back")
    renamed = {"kind": Kind.RENAME, "original_path": "from", "before": b"x", "after": b"x"}
    await store.edits.put("mine", "a", "c3", "to", **renamed)
    await store.edits.put("mine", "b", "c4", "kept", before=first, after=second)
    start = {"kept": second, "made": b"\0", "to": b"x"}
    for name, data in start.items():
        (project / name).write_bytes(data)

    def tree():
        return {file.name: file.read_bytes() for file in project.iterdir()}

    result = cli("revert", "mine", "--turn", 1, "--yes")
    assert result.code == 0, result
    assert tree() == {"kept": b"1\n2\n3\n4\nfive\n", "gone": b"back", "from": b"x"}
    assert cli("undo", "--yes").code == 0
    assert tree() == start
