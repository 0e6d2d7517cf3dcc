"""echo-agent's conversations: the database of `echo_state` 0.1.4, and the later store of JSON files."""

from session_browser.readers.echo_agent.reader import EchoAgentReader

__all__ = ["EchoAgentReader"]
