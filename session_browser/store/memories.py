"""Exchanges copied out of their sessions, which they outlive."""

from session_browser.store import feed
from session_browser.store.models import Memory


def add(key: str, **columns: object) -> Memory:
    """If the key is taken, the stored one stays."""
    memory: Memory = Memory.get_or_none(Memory.key == key) or Memory.create(key=key, **columns)
    feed.announce(memory.session_uid)
    return memory


def newest_first() -> list[Memory]:
    return list(Memory.select().order_by(Memory.id.desc()))


def delete(key: str) -> bool:
    if memory := Memory.get_or_none(Memory.key == key):
        memory.delete_instance()
        feed.announce(memory.session_uid)
    return memory is not None
