import pytest

from session_browser.api import Conflict, NotFound, RewindDelta
from tests.api.support import contents, fill, said, say, turn_ids


async def test_creating_a_turn_again_changes_nothing(store, s):
    for name in "ba":
        assert await store.turns.create(s, name) == name
    before = await store.turns.all(s), await store.sessions.get(s)
    await store.turns.create(s, "b")
    assert (await store.turns.all(s), await store.sessions.get(s)) == before
    assert (await turn_ids(store, s), await said(store, s)) == (["b", "a"], "")
    await store.turns.create((await store.sessions.create()).id, "b")


async def test_the_first_event_id_stays(store, s):
    for event_id in ("first", "second"):
        await store.turns.set_event_id(s, "new", event_id)
    assert [(turn.id, turn.event_id) for turn in await store.turns.all(s)] == [("new", "first")]


async def test_reading_event_ids_never_skips_ahead(store, s):
    assert await store.turns.first_event_id(s) is None
    for name in "abcd":
        await (store.turns.create(s, name) if name in "ac" else store.turns.set_event_id(s, name, name))
    assert await store.turns.first_event_id(s) is None
    assert [await store.turns.event_id(s, name) for name in "abx"] == [None, "b", None]
    assert [await store.turns.next_event_id(s, name) for name in "abcdx"] == ["b", None, "d", None, None]
    await store.turns.delete(s, "a")
    assert await store.turns.first_event_id(s) == "b"


@pytest.mark.parametrize(
    ("method", "arguments", "result", "left"),
    [
        ("delete", ["b"], True, "a c"),
        ("delete", ["x"], False, "a b c"),
        ("truncate_from", ["b"], 2, "a"),
        ("truncate_from", ["x"], 0, "a b c"),
        ("delete_after", ["b"], 1, "a b"),
        ("delete_after", [""], 0, "a b c"),
        ("delete_all", [], 3, ""),
        ("remap", [{"c": "z", "a": "y", "x": "y"}], True, "y=a z=c"),
        ("remap", [{}], True, "a b c"),
        ("remap", [{"a": "b", "b": "a", "c": "c"}], True, "b=a a=b c"),
        ("remap", [{"a": "b", "b": "c", "c": "d"}], True, "b=a c=b d=c"),
    ],
)
async def test_turns_are_removed_and_renamed_with_all_they_hold(store, s, method, arguments, result, left):
    await fill(store, s)
    await store.metadata.put(s, "key", "value")
    assert await getattr(store.turns, method)(s, *arguments) == result
    assert await contents(store, s) == left
    assert all(entry.score == 4 for entry in await store.qa.all(s))
    assert await store.metadata.get(s, "key") == "value"


async def test_a_turn_made_again_inherits_nothing(store, s):
    await fill(store, s)
    await store.turns.delete(s, "c")
    await store.turns.create(s, "c")
    entry = await store.qa.get(s, "c")
    assert (entry.question, entry.score, await store.turns.event_id(s, "c")) == (None, None, None)


async def test_mapping_two_turns_to_one_id_changes_nothing(store, s):
    await fill(store, s)
    with pytest.raises(Conflict):
        await store.turns.remap(s, {"a": "x", "b": "x"})
    with pytest.raises(Conflict):
        await store.sessions.fork(s, turn_ids={"a": "x", "b": "x"})
    assert (await contents(store, s), await store.sessions.children(s)) == ("a b c", [])


async def test_a_fork_copies_the_conversation_through_a_turn(store):
    parent = await store.sessions.create("s", title="Plan", workspace="/w", model="m")
    await fill(store, "s")
    await store.metadata.put("s", "key", "value")
    fork = await store.sessions.fork("s")
    assert (fork.title, fork.parent_id, fork.workspace, fork.model) == ("Plan (fork)", "s", "/w", "m")
    assert fork.updated == fork.created > parent.created
    assert (await contents(store, fork.id), await store.metadata.all(fork.id)) == ("a b c", {"key": "value"})
    assert await contents(store, (await store.sessions.fork("s", through_turn="b")).id) == "a b"
    renamed = await store.sessions.fork("s", through_turn="b", turn_ids={"b": "x", "c": "y"})
    assert await contents(store, renamed.id) == "x=b"
    with pytest.raises(NotFound):
        await store.sessions.fork("s", through_turn="x")


async def test_a_fork_starts_afresh_and_is_independent(store, s):
    await fill(store, s)
    await store.sessions.update(s, archived=True)
    await store.sessions.share(s)
    await store.summaries.put(s, "summary")
    await store.todos.replace(s, [{"content": "todo"}])
    fork = (await store.sessions.fork(s)).id
    status = await store.sessions.status(fork)
    assert (status.archived, status.shared, status.parent_id, status.restore_points) == (False, False, s, 1)
    assert (await store.summaries.get(fork), await store.todos.all(fork)) == (None, [])
    await store.turns.delete(s, "a")
    await store.turns.delete(fork, "c")
    assert (await contents(store, s), await contents(store, fork)) == ("b c", "a b")
    assert await store.restore_points.rewind(fork)
    assert await contents(store, fork) == "a b c"


async def test_children_are_the_direct_forks_oldest_first(store, s):
    forks = [(await store.sessions.fork(s)).id for _ in range(3)]
    await store.sessions.fork(forks[0])
    await say(store, forks[1], "u1")
    assert [child.id for child in await store.sessions.children(s)] == forks


async def test_any_session_can_rewind_through_its_latest_five_restore_points(store, s):
    assert await store.restore_points.rewind(s) is False
    for number in range(7):
        await store.restore_points.take(s)
        await say(store, s, f"u{number}")
    counts = []
    while await store.restore_points.rewind(s):
        counts.append(await store.messages.count(s))
    assert (counts, await said(store, s)) == ([6, 5, 4, 3, 2], "u0 u1")


async def test_unrewinding_brings_back_turns_with_edits_and_feedback_once(store, s):
    await fill(store, s, "a")
    await store.restore_points.take(s)
    await fill(store, s, "bc")
    whole = await store.messages.all(s), await store.qa.all(s), await store.edits.find(s)
    assert await store.restore_points.unrewind(s) is False
    for step, left in [("rewind", "a"), ("unrewind", "a b c")] * 2:
        before = await store.sessions.get(s)
        assert await getattr(store.restore_points, step)(s) is True
        assert await contents(store, s) == left
        assert (await store.sessions.get(s)).updated > before.updated
    assert await store.restore_points.unrewind(s) is False
    assert (await store.messages.all(s), await store.qa.all(s), await store.edits.find(s)) == whole


async def test_rewinding_keeps_later_feedback_on_a_turn_that_stays(store, s):
    await fill(store, s, "a")
    await store.restore_points.take(s)
    await store.qa.update(s, "a", answer="changed", score=1)
    await store.restore_points.rewind(s)
    entry = await store.qa.get(s, "a")
    assert (entry.answer, entry.score) == ("a!", 1)


async def test_rewinding_past_a_swap_gives_each_turn_its_own_event_id_and_feedback(store, s):
    await fill(store, s, "ab")
    await store.restore_points.take(s)
    await store.turns.remap(s, {"a": "b", "b": "a"})
    await store.restore_points.rewind(s)
    assert await contents(store, s) == "a b"
    await store.restore_points.unrewind(s)
    assert await contents(store, s) == "b=a a=b"


async def test_the_rewind_delta_is_signed(store, s):
    await say(store, s, "u1 a1 u2")
    assert await store.restore_points.delta(s) == RewindDelta(3, 0, 3)
    await store.restore_points.take(s)
    await store.turns.delete(s, "turn-u1")
    assert await store.restore_points.delta(s) == RewindDelta(1, 3, -2)


async def test_going_back_in_a_conversation_touches_no_file(store, tmp_path):
    (tmp_path / "file").write_text("c")
    await store.sessions.create("s", workspace=str(tmp_path))
    await store.restore_points.take("s")
    await fill(store, "s")
    await store.sessions.fork("s", through_turn="a")
    await store.turns.truncate_from("s", "c")
    await store.restore_points.rewind("s")
    assert (tmp_path / "file").read_text() == "c"
