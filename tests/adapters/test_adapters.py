import pydantic_ai
import pytest
from agents import Agent, RunConfig, Runner, SQLiteSession, Usage, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseReasoningItem
from pydantic_ai.models.test import TestModel as ScriptedPydanticModel

from session_browser.adapters.openai_agents import ArchiveSession
from session_browser.adapters.pydantic_ai import load, save
from session_browser.api import Store


@pytest.fixture
async def store(cli):
    async with Store(cli.archive) as opened:
        yield opened


def weather(city: str) -> str:
    """Looks outside."""
    return f"Rain in {city}"


def shown(cli, name):
    return [[message["kind"] for message in turn["messages"]] for turn in cli.json("show", name)["turns"]]


async def converse(session):
    calls = [function_call("weather", {"city": city}, call_id=city) for city in ("Oslo", "Rome")]
    hidden = ResponseReasoningItem(id="r", type="reasoning", summary=[], encrypted_content="opaque")
    steps = [[hidden, *calls], [assistant_message("Wet")], [assistant_message("Yes", item_id="second")]]
    used = {"requests": 1, "input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
    model = ScriptedModel([ModelStep(output, Usage(**used)) for output in steps])
    agent = Agent("Helper", model=model, tools=[function_tool(weather)])
    for prompt in (
        [{"role": "developer", "content": "Be brief"}, {"role": "user", "content": "Weather?"}],
        "Sure?",
    ):
        await Runner.run(agent, prompt, session=session, run_config=RunConfig(tracing_disabled=True))


async def test_the_openai_session_behaves_as_the_sdk_s_own_and_reads_as_a_conversation(store, cli):
    ours, theirs = ArchiveSession(store, "chat", model="gpt-5"), SQLiteSession("chat")
    for session in (ours, theirs):
        await converse(session)
    assert await ours.get_items() == await theirs.get_items()
    assert await ours.get_items(4) == await theirs.get_items(3)  # the fourth is a result without its call
    assert shown(cli, "chat") == [["prompt", "tool", "tool", "text"], ["prompt", "text"]]
    assert cli.json("show", "chat")["usage"]["input_tokens"] == 3000
    assert any(isinstance(each, float) and each > 0 for each in cli.json("show", "chat")["cost"].values())
    assert "opaque" not in cli("export", "chat", "--format", "json").out
    fork = await store.sessions.fork("chat")
    assert await ArchiveSession(store, fork.id).get_items() == await theirs.get_items()
    while item := await theirs.pop_item():
        assert (await ours.pop_item(), await ours.get_items()) == (item, await theirs.get_items())
    assert (await ours.pop_item(), shown(cli, "chat")) == (None, [])
    theirs.close()


async def test_pydantic_ai_s_messages_come_back_unchanged(store, cli):
    model = ScriptedPydanticModel(model_name="gpt-5")
    agent = pydantic_ai.Agent(model, system_prompt="Be brief", tools=[weather])
    for prompt in (["Weather?", pydantic_ai.BinaryContent(b"\xff", media_type="image/png")], "Sure?"):
        result = await agent.run(prompt, message_history=await load(store, "chat"))
        await save(store, "chat", result.new_messages())
    dump = pydantic_ai.ModelMessagesTypeAdapter.dump_json
    assert dump(await load(store, "chat")) == result.all_messages_json()
    assert shown(cli, "chat") == [["prompt", "tool", "text"], ["prompt", "text"]]
    assert cli.json("show", "chat")["usage"]["output_tokens"] > 0


async def test_failures_show_as_failures(store, cli):
    session = ArchiveSession(store, "one")
    await session.add_items([{"role": "system", "content": "Be brief"}])
    failed = {"type": "mcp_call", "id": "m", "name": "t", "error": "boom", "status": "failed"}
    await session.add_items([{"role": "user", "content": "Go"}, failed])
    ai = pydantic_ai.messages
    asked = ai.ModelRequest([ai.UserPromptPart(["Go", ai.CachePoint(), ai.TextContent("on")])])
    answer = ai.ModelRequest([ai.ToolReturnPart("t", "boom", "c", outcome="failed")])
    await save(store, "two", [asked, ai.ModelResponse([ai.ToolCallPart("t", {}, "c")]), answer])
    for name in ("one", "two"):
        assert (shown(cli, name), "failed" in cli("show", name).out) == ([["prompt", "tool"]], True)
    assert cli.json("show", "two")["turns"][0]["prompt"] == "Go\non"
