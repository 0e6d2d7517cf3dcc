"""A session whose runs go to the scripted agent."""

import asyncio
import json
import sys
from pathlib import Path

import psutil

from session_browser.agents import ConfiguredAgent, set_agent_command
from session_browser.api import ToolCall
from session_browser.runs import Runs

SCRIPTED_AGENT = [sys.executable, str(Path(__file__).with_name("scripted_agent.py"))]


def use_scripted_agent(*arguments):
    set_agent_command([*SCRIPTED_AGENT, *arguments])


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def eventually(look):
    async with asyncio.timeout(20):
        while not (found := await look()):
            await asyncio.sleep(0.02)
    return found


class Rig:
    def __init__(self, store, project):
        self.store, self.project, self.runs = store, project, Runs(store, ConfiguredAgent())

    @classmethod
    async def open(cls, store, project):
        project.mkdir()
        await store.sessions.create("chat", workspace=str(project))
        return cls(store, project)

    async def run(self, prompt, **options):
        return await (await self.runs.start("chat", prompt, options=options)).wait()

    async def reply(self, prompt):
        assert await self.run(prompt) == "completed", await self.said()
        return (await self.said())[-1]

    async def error(self, prompt):
        assert await self.run(prompt) == "error"
        return (await self.said())[-1]

    async def steps(self, *steps):
        """Gives our answers to the requests among them."""
        before = len(await self.said())
        assert await self.run(f"steps {json.dumps(steps)}") == "completed", await self.said()
        return [json.loads(line) for text in (await self.said())[before:] for line in text.splitlines()]

    async def said(self):
        return [m.text for m in await self.store.messages.all("chat") if m.role == "assistant" and m.text]

    async def calls(self):
        messages = await self.store.messages.all("chat")
        return [part for message in messages for part in message.parts if isinstance(part, ToolCall)]

    async def rule(self, permission, pattern, action):
        rule = {"permission": permission, "pattern": pattern, "action": action}
        await self.runs.permissions.add_rules("chat", [rule])

    async def question(self):
        async def pending():
            return [each for each in await self.runs.permissions.requests("chat") if each.status == "pending"]

        return (await eventually(pending))[0]
