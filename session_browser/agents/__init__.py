"""Runs prompts with a real coding agent, over the Agent Client Protocol. See `docs/runs.md`."""

from session_browser.agents.runner import ConfiguredAgent, agent_command, set_agent_command

__all__ = ["ConfiguredAgent", "agent_command", "set_agent_command"]
