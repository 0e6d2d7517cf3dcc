import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
ROLES = {"u": "user", "a": "assistant", "t": "tool", "s": "system"}


async def say(store, session_id, script):
    """Appends "u1 a1 t1": each word is a message's text and id, and its letter is the role."""
    for word in script.split():
        turn_id = f"turn-{word}" if word[0] == "u" else None
        await store.messages.append(session_id, ROLES[word[0]], word, message_id=word, turn_id=turn_id)


def texts(messages):
    return " ".join(message.text for message in messages)


async def said(store, session_id):
    return texts(await store.messages.all(session_id))


async def turn_ids(store, session_id):
    return [turn.id for turn in await store.turns.all(session_id)]


async def fill(store, session_id, names="abc"):
    """A turn for each letter, with two messages, an event id, an edit and feedback."""
    for name in names:
        await store.qa.add(session_id, f"{name}?", f"{name}!", entry_id=name)
        await store.turns.set_event_id(session_id, name, f"event-{name}")
        await store.edits.put(session_id, name, f"call-{name}", "file", before=b"", after=name.encode())
        await store.qa.set_feedback(session_id, name, f"about {name}", 4)


async def contents(store, session_id):
    """Each turn's id, with the letter that its content had from `fill`. All of a turn must agree on it."""
    found = {}
    for entry in await store.qa.all(session_id):
        name = found[entry.id] = entry.question[0]
        (edit,) = await store.edits.find(session_id, turn_id=entry.id)
        assert (entry.answer, edit.tool_call_id) == (f"{name}!", f"call-{name}")
        assert entry.feedback_text in (f"about {name}", None)
        assert (await store.edits.content(session_id, edit.tool_call_id, "file")).after == name.encode()
        assert await store.turns.event_id(session_id, entry.id) == f"event-{name}"
    assert await said(store, session_id) == " ".join(f"{name}? {name}!" for name in found.values())
    assert await store.messages.count(session_id) == 2 * len(await store.edits.find(session_id))
    assert [turn.number for turn in await store.turns.all(session_id)] == list(range(1, len(found) + 1))
    return " ".join(key if key == name else f"{key}={name}" for key, name in found.items())


def query(path, statement, *values):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


@contextmanager
def locked(path):
    """Another program is in the middle of a write."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield
