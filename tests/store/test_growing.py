from hypothesis import given, settings
from hypothesis import strategies as st

from session_browser.domain.messages import MessageKind, Text
from session_browser.domain.records import MessageRecord, TurnRecord
from session_browser.store import deletion, growing, messages, sessions
from session_browser.store.archive import Archive
from tests.store.test_mirror import put

LOADERS = {"message": messages.outline, "turn": messages.turns_after}


def said(number, text="Said"):
    return MessageRecord("s", str(number), str(number // 30), "user", MessageKind.PROMPT, [Text(text)])


def read(archive, earlier):
    with archive.reading():
        (session,) = sessions.listing()
        return {
            table: growing.read(table, session, load, earlier.get(table)) for table, load in LOADERS.items()
        }


def values(found):
    return found["message"].items, [turn.__data__ for turn in found["turn"].items]


def change(archive, session, what, at, step):
    if what == "append":
        put(archive, *(said(1000 * step + number) for number in range(at + 1)))
    elif what == "replace":
        put(archive, said(at, f"Changed in step {step}"))
    elif what == "turn":
        put(archive, TurnRecord("s", str(at // 30), time=step))
    else:
        with archive.writing():
            stored = messages.of_session(session)
            if what == "remove":
                deletion.remove_messages([each.id for each in stored[at : at + 3]])
            else:
                messages.set_order(session.id, messages=[each.key for each in stored[at : at + 2]][::-1])


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from(["append", "replace", "turn", "remove", "swap"]), st.integers(0, 299)),
        max_size=6,
    )
)
def test_reading_on_gives_what_reading_anew_does(tmp_path_factory, steps):
    with Archive(tmp_path_factory.mktemp("growing") / "archive.db") as archive:
        session, found = put(archive, *map(said, range(300))), {}
        for step, (what, at) in enumerate(steps, start=1):
            found = read(archive, found)
            change(archive, session, what, at, step)
        assert values(read(archive, found)) == values(read(archive, {}))


def test_a_result_and_a_new_line_leave_the_earlier_rows_unread(archive):
    put(archive, *map(said, range(300)))
    before = read(archive, {})
    put(archive, said(299, "With its result"), said(300))
    after = read(archive, before)
    assert all(after[table].items[0] is before[table].items[0] for table in LOADERS)
    assert values(after) == values(read(archive, {})) != values(before)
