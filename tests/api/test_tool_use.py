import pytest

from session_browser.api import Conflict, Effects, Message, Refused, Store, Text, Tokens, ToolCall


@pytest.fixture
async def store(cli, tmp_path):
    async with Store(cli.archive) as opened:
        await opened.sessions.create("chat", workspace=str(tmp_path))
        await opened.messages.append("chat", "user", "Go")
        yield opened


def exchange(*names):
    calls = Message("assistant", [ToolCall("ls", name, {"path": name}) for name in names])
    return [calls, *(Message("tool", [ToolCall("ls", name, result=f"in {name}")]) for name in names)]


async def test_a_result_shows_with_its_call_and_reads_back_as_given(store, cli):
    given = exchange(*"abcdefg")
    await store.messages.extend("chat", given)
    for _ in range(2):
        assert [each.parts for each in (await store.messages.all("chat"))[1:]] == [
            each.parts for each in given
        ]
        assert cli("export", "chat", "--format", "md").out.count("in g") == 1
        assert len(cli.json("show", "chat")["turns"][0]["messages"]) == 2
        await store.messages.replace("chat", await store.messages.all("chat"))
    await store.messages.pop("chat")
    assert "in g" not in cli("export", "chat", "--format", "md").out


async def test_every_window_is_a_valid_conversation(store):
    unanswered = [Message("assistant", [ToolCall("ls", "lost")]), Message("user", [Text("Again")])]
    await store.messages.extend(
        "chat", [*exchange("a", "b"), *unanswered, *exchange("c", "d"), *exchange("e")]
    )
    for limit in range(13):
        window = await store.messages.history("chat", limit)
        calls, results = (
            [part.id for each in window if each.role == role for part in each.parts]
            for role in ("assistant", "tool")
        )
        assert (calls, len(window) <= limit) == (results, True)
    assert calls == list("abcde")


async def test_several_messages_are_added_together_or_not_at_all(store):
    message = Message("assistant", [Text("Hi")], "m", usage=Tokens(5, 2), model="gpt-5", data={"own": [1]})
    with pytest.raises(Conflict):
        await store.messages.extend("chat", [message, message])
    assert await store.messages.count("chat") == 1
    assert await store.messages.extend("chat", [message]) == [await store.messages.pop("chat")]


@pytest.mark.parametrize(
    ("call", "effects"),
    [
        (ToolCall("bash", arguments={"command": "make"}), Effects.UNRECORDED),
        (ToolCall("shell", arguments="rm x"), Effects.UNRECORDED),
        (ToolCall("bash", arguments={"command": "ls"}), Effects.NONE),
        (ToolCall("weather", arguments="Oslo"), Effects.NONE),
    ],
)
async def test_a_command_may_have_changed_files(store, call, effects):
    assert (await store.messages.append("chat", "assistant", [call])).parts[0].effects is effects


async def test_search_diff_revert_and_undo_and_a_mark_that_outlasts_a_rewind(store, cli, tmp_path):
    await store.restore_points.take("chat")
    turn = (await store.messages.append("chat", "user", "Greet the walrus")).turn_id
    (file := tmp_path / "a.txt").write_text("new\n")
    await store.edits.put("chat", turn, "c", "a.txt", before=b"old\n", after=b"new\n")
    assert [(hit.session_id, hit.turn) for hit in await store.review.search("walrus")] == [("chat", 2)]
    assert b"+new" in await store.review.diff("chat", 2)
    assert b"walrus" in await store.review.export("chat", "md")
    plan = await store.review.plan_revert("chat", [2])
    operation = await store.review.revert(plan)
    with pytest.raises(Refused):
        await store.review.revert(plan)
    await store.restore_points.rewind("chat")
    await store.restore_points.unrewind("chat")
    assert (file.read_text(), cli.json("show", "chat")["turns"][1]["reverted"]) == ("old\n", True)
    await store.review.undo(operation)
    assert (file.read_text(), cli.json("show", "chat")["turns"][1]["reverted"]) == ("new\n", False)


async def test_an_id_that_comes_again_a_replaced_list_and_an_export_count_nothing_twice(store, cli, tmp_path):
    again = [
        Message("user", [Text("Again")]),
        exchange("a")[0],
        Message("user", [Text("Stop")], usage=Tokens(5)),
    ]
    await store.messages.extend("chat", [*exchange("a"), *again])
    assert [each.role for each in await store.messages.history("chat")] == [
        "user",
        "assistant",
        "tool",
        "user",
        "user",
    ]
    given = [Message(each.role, each.parts, usage=each.usage) for each in await store.messages.all("chat")]
    await store.messages.replace("chat", given)
    assert cli.json("show", "chat")["usage"]["input_tokens"] == 5
    (tmp_path / "chat.json").write_bytes(await store.review.export("chat", "json", masked=False))
    cli.archive = tmp_path / "other.db"
    cli("import", tmp_path / "chat.json")
    async with Store(cli.archive) as other:
        copied = await other.messages.all((await other.sessions.find())[0].id)
    assert [each.parts for each in copied] == [each.parts for each in given]
