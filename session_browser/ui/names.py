"""What to call a session's agent."""

from session_browser.domain.text import one_line
from session_browser.readers.registry import label
from session_browser.store.models import Session


def agent_key(session: Session) -> str:
    """A native session goes by the type that its host gave it."""
    return session.agent_type if session.native and session.agent_type else session.agent


def agent_name(session: Session) -> str:
    key = agent_key(session)
    return "Native" if session.native and not session.agent_type else one_line(label(key), 40)
