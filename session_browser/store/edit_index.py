"""The word index over edits that no tool call spells out, such as those of shell commands.

Unlike that of messages it keeps its own text, so that a trigger can remove an entry.
"""

from collections.abc import Collection, Iterable

from session_browser.diff import lines
from session_browser.domain.changes import Change
from session_browser.domain.messages import Action, ToolCall
from session_browser.domain.records import MessageRecord
from session_browser.store import sql
from session_browser.store.text_index import TOKENIZER, indexed_text

Calls = dict[str, bool | None]


def text_of(change: Change) -> str:
    """Its paths, and the lines that only one side has."""
    if not change.whole:
        changed = [line[1:] for hunk in change.hunks or () for line in hunk.lines if line[:1] != b" "]
    elif lines.is_binary(change.before.data) or lines.is_binary(change.after.data):
        changed = []
    else:
        before, after = (dict.fromkeys(side.data.splitlines(True)) for side in (change.before, change.after))
        changed = [line for line in before | after if (line in before) != (line in after)]
    names = "\n".join(filter(None, (change.path, change.original_path)))
    return "\n".join((names, *(line.decode(errors="replace").rstrip("\r\n") for line in changed)))


def indexed(change: Change) -> str:
    return indexed_text(text_of(change))


def put(session_id: int, edits: Iterable[tuple[str, Change]]) -> None:
    """For edits just stored, each with its call."""
    put_texts(session_id, [(call, change.path, indexed(change)) for call, change in edits])


def put_texts(session_id: int, edits: Iterable[tuple[str, str, str]]) -> None:
    """Each is a call, a path and what `indexed` gave."""
    sql.execute_many(
        "REPLACE INTO edit_text (rowid, text) SELECT id, ?4 FROM edit WHERE (session_id, call, path) "
        "= (?1, ?2, ?3)",
        [(session_id, *each) for each in edits],
    )


def edit_calls(records: Collection[MessageRecord]) -> Calls:
    """Edit tools' calls, and whether each has the old text as well as the new. A patch may or may not."""
    return {
        record.key: len(part.arguments) > 2 if isinstance(part.arguments, dict) else None
        for record in records
        for part in record.parts
        if isinstance(part, ToolCall) and part.action is Action.EDIT and part.arguments
    }


def is_in_call(call: str, change: Change, calls: Calls) -> bool:
    """Whether a search finds the edit through its call. A path and a content do not say what was replaced."""
    if call not in calls or change.after.absent:
        return False
    has_old = calls[call]
    return change.before.absent or (not change.whole if has_old is None else has_old)


def create() -> None:
    sql.execute(f"CREATE VIRTUAL TABLE edit_text USING fts5 (text, columnsize = 0, {TOKENIZER})")
    unindex = "BEGIN DELETE FROM edit_text WHERE rowid = old.id; END"
    sql.execute(f"CREATE TRIGGER edit_deleted AFTER DELETE ON edit {unindex}")
    sql.execute(f"CREATE TRIGGER edit_changed AFTER UPDATE OF digest ON edit {unindex}")
