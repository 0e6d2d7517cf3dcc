"""Every agent that can be recorded. Adding one is a module here and one more entry."""

from session_browser.recorder.agents.claude_code import ClaudeCode
from session_browser.recorder.agents.contract import Agent

AGENTS: dict[str, Agent] = {agent.name: agent for agent in (ClaudeCode(),)}
