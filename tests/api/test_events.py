"""Events come from the operation, so every way of calling it sends them."""

from session_browser.store import events


async def test_each_way_of_making_a_session_sends_session_created(store):
    made = await store.sessions.create()
    ensured = await store.sessions.ensure("user", "chat")
    await store.sessions.ensure("user", "chat")
    fork = await store.sessions.fork(made.id)

    sent = await store.engine.read(lambda: events.after(0))

    assert [(event.type, event.session_id) for event in sent] == [
        ("session.created", session.id) for session in (made, ensured, fork)
    ]
