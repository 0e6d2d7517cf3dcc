"""What the adapters share."""

from collections.abc import Sequence
from contextlib import suppress

from session_browser.api import Conflict, Message, Store


async def add(
    store: Store, session_id: str, added: Sequence[Message], agent_type: str, model: str | None
) -> None:
    """The session is made on first use."""
    if await store.sessions.get(session_id) is None:
        with suppress(Conflict):  # another task has just made it
            await store.sessions.create(session_id, agent_type=agent_type, model=model)
    await store.messages.extend(session_id, added)
