import asyncio
import json

from session_browser.api import ToolCall

TOKEN = "test-token"
SSE = {"Accept": "text/event-stream"}


class Echo:
    """Repeats the prompt. Some prompts make it wait, ask, flood or fail."""

    def __init__(self):
        self.release, self.contexts = asyncio.Event(), []

    async def run(self, context):
        self.contexts.append(context)
        match context.prompt.split():
            case ["wait"]:
                await self.release.wait()
            case ["fail", *words]:
                raise RuntimeError(" ".join(words))
            case ["ask", command]:
                allowed = await context.permit("bash", command, arguments={"command": command})
                context.tool(ToolCall("bash", result="allowed" if allowed else "refused"))
                await context.plan([{"content": "Tidy up"}])
            case ["flood", count, size]:
                for number in range(int(count)):
                    context.tool(ToolCall("count", "one", result=f"{number} ".ljust(int(size), "x")))
                    if number % 100 == 0:
                        await asyncio.sleep(0.01)
        context.text(f"echo: {context.prompt}")


def prompt(text, **more):
    return {"parts": [{"type": "text", "text": text}], **more}


def texts(messages):
    return [part.get("text") for message in messages for part in message["parts"]]


def types(events):
    """Without the change feed's, whose place depends on timing."""
    return [event["type"] for event in events if event["type"] != "session.changed"]


async def eventually(check):
    async with asyncio.timeout(10):
        while not (result := await check()):
            await asyncio.sleep(0.01)
    return result


async def until(response, kind):
    """The stream's events up to the first of this type."""
    events = []
    async with asyncio.timeout(20):
        while not events or events[-1]["type"] != kind:
            line = await response.content.readline()
            assert line, f"the stream ended after {types(events)[-3:]}"
            if line.strip() and not line.startswith(b":"):
                events.append(json.loads(line.removeprefix(b"data: ")))
    return events


class Api:
    def __init__(self, http):
        self.http = http

    async def __call__(self, line, body=None, status=200, **options):
        """`line` is a method and a path. Gives the JSON answer."""
        async with self.http.request(*line.split(), json=body, **options) as response:
            assert response.status == status, await response.text()
            answer = await response.json() if status != 204 else None
        if status >= 400:
            assert answer["error"]
            assert answer["code"]
        return answer

    async def code(self, line, body=None, status=404, **options):
        return (await self(line, body, status, **options))["code"]

    async def start(self, text, session="chat", **options):
        line = f"POST /session/{session}/prompt_async?return=run"
        return (await self(line, prompt(text), 202, **options))["runID"]

    async def stream(self, path="/event"):
        response = await self.http.get(path)
        await until(response, "engine.lifecycle.ready")
        return response
