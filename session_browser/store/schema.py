"""The schema's history. Append to `MIGRATIONS`; never change one that has been released."""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from peewee import SqliteDatabase

from session_browser.domain.errors import ArchiveError
from session_browser.store import edit_index, text_index
from session_browser.store.binding import bound

APPLICATION_ID = 0x53425257  # "SBRW", so that another program's database is never migrated


class Migration(NamedTuple):
    name: str
    script: str  # statements separated by semicolons
    reindexes: bool = False


_SESSIONS = """
CREATE TABLE source (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE, agent TEXT NOT NULL,
    version INTEGER NOT NULL, fingerprint TEXT, missing INTEGER NOT NULL, cursor BLOB);
CREATE TABLE source_problem (
    id INTEGER PRIMARY KEY, source_id INTEGER NOT NULL REFERENCES source ON DELETE CASCADE,
    line INTEGER, message TEXT NOT NULL);
CREATE INDEX source_problem_source ON source_problem (source_id);

CREATE TABLE session (
    id INTEGER PRIMARY KEY AUTOINCREMENT, uid TEXT NOT NULL UNIQUE, agent TEXT NOT NULL,
    source_id TEXT NOT NULL, file_id INTEGER REFERENCES source,
    source_title TEXT, custom_title TEXT, first_prompt TEXT, workspace TEXT, location TEXT,
    model TEXT, branch TEXT, head TEXT,
    parent_source_id TEXT, parent_id INTEGER REFERENCES session ON DELETE SET NULL, relation TEXT,
    archived INTEGER NOT NULL, sourceless INTEGER NOT NULL, created_at INTEGER, updated_at INTEGER,
    turns INTEGER NOT NULL, messages INTEGER NOT NULL,
    edits INTEGER NOT NULL, added INTEGER NOT NULL, removed INTEGER NOT NULL);
CREATE INDEX session_source ON session (source_id);
CREATE INDEX session_file ON session (file_id);
CREATE INDEX session_parent ON session (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX session_parent_source ON session (parent_source_id) WHERE parent_source_id IS NOT NULL;

CREATE TABLE turn (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
    key TEXT NOT NULL, number INTEGER NOT NULL, file_id INTEGER, time INTEGER, title TEXT, started_by TEXT,
    parent_turn_id INTEGER REFERENCES turn ON DELETE SET NULL,
    copied INTEGER NOT NULL, abandoned INTEGER NOT NULL, vanished INTEGER NOT NULL,
    UNIQUE (session_id, key));
CREATE INDEX turn_order ON turn (session_id, number);
CREATE INDEX turn_parent ON turn (parent_turn_id) WHERE parent_turn_id IS NOT NULL;

CREATE TABLE chunk (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
    data BLOB NOT NULL);
CREATE INDEX chunk_session ON chunk (session_id);

CREATE TABLE message (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
    turn_id INTEGER, key TEXT NOT NULL, position INTEGER NOT NULL, role TEXT NOT NULL, kind TEXT NOT NULL,
    time INTEGER, uncertain INTEGER NOT NULL, child TEXT,
    chunk_id INTEGER NOT NULL, start INTEGER NOT NULL, size INTEGER NOT NULL, digest INTEGER NOT NULL,
    UNIQUE (session_id, key));
CREATE INDEX message_order ON message (session_id, position);
CREATE INDEX message_turn ON message (turn_id);
CREATE INDEX message_child ON message (session_id, child, position) WHERE child IS NOT NULL;
CREATE VIRTUAL TABLE message_text USING fts5 (text, content = '', columnsize = 0);

CREATE TABLE edit (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
    turn_id INTEGER NOT NULL REFERENCES turn ON DELETE CASCADE, call TEXT NOT NULL, path TEXT NOT NULL,
    position INTEGER NOT NULL, original_path TEXT, kind TEXT NOT NULL, fidelity TEXT NOT NULL,
    added INTEGER, removed INTEGER, time INTEGER,
    chunk_id INTEGER NOT NULL, start INTEGER NOT NULL, size INTEGER NOT NULL, digest INTEGER NOT NULL,
    UNIQUE (session_id, call, path));
CREATE INDEX edit_turn ON edit (turn_id);
CREATE INDEX edit_path ON edit (path);
CREATE INDEX edit_original_path ON edit (original_path) WHERE original_path IS NOT NULL;

CREATE TABLE usage (
    session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE, key INTEGER NOT NULL,
    turn_id INTEGER, time INTEGER, model TEXT, input INTEGER NOT NULL, output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL,
    PRIMARY KEY (session_id, key)) WITHOUT ROWID;

CREATE TABLE notice (id INTEGER PRIMARY KEY AUTOINCREMENT, session_uid TEXT NOT NULL UNIQUE)
"""

_JOURNAL = """
CREATE TABLE operation (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, state TEXT NOT NULL, label TEXT NOT NULL,
    session_uid TEXT, workspace TEXT NOT NULL, time INTEGER NOT NULL, token TEXT NOT NULL,
    stamp TEXT NOT NULL, folders TEXT NOT NULL, undoes_id INTEGER REFERENCES operation,
    undone INTEGER NOT NULL);
CREATE TABLE operation_file (
    id INTEGER PRIMARY KEY, operation_id INTEGER NOT NULL REFERENCES operation ON DELETE CASCADE,
    path TEXT NOT NULL, before_mode INTEGER, after_mode INTEGER, before BLOB, after BLOB);
CREATE INDEX operation_file_operation ON operation_file (operation_id);
CREATE TABLE revert_mark (
    id INTEGER PRIMARY KEY, operation_id INTEGER NOT NULL REFERENCES operation ON DELETE CASCADE,
    edit_id INTEGER NOT NULL REFERENCES edit ON DELETE CASCADE, partial INTEGER NOT NULL);
CREATE INDEX revert_mark_edit ON revert_mark (edit_id)
"""

_HOLDINGS = """
CREATE TABLE holding (
    source_id INTEGER NOT NULL REFERENCES source ON DELETE CASCADE,
    session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
    PRIMARY KEY (source_id, session_id)) WITHOUT ROWID;
CREATE INDEX holding_session ON holding (session_id);
INSERT INTO holding SELECT file_id, id FROM session WHERE file_id IS NOT NULL
"""

_RECORDER = """
ALTER TABLE edit ADD COLUMN recorded INTEGER;
CREATE INDEX edit_recorded ON edit (session_id) WHERE recorded IS NOT NULL;
CREATE TABLE replaced_edit (
    session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE, call TEXT NOT NULL, path TEXT NOT NULL,
    PRIMARY KEY (session_id, call, path)) WITHOUT ROWID;
CREATE TABLE watched_call (
    session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE, call TEXT NOT NULL,
    PRIMARY KEY (session_id, call)) WITHOUT ROWID;
CREATE TABLE unknown_end (turn_id INTEGER PRIMARY KEY REFERENCES turn ON DELETE CASCADE);
CREATE TABLE recording (
    session_id INTEGER PRIMARY KEY REFERENCES session ON DELETE CASCADE, stamp TEXT NOT NULL,
    complete INTEGER NOT NULL)
"""

_STORE = """
ALTER TABLE session ADD COLUMN native INTEGER NOT NULL DEFAULT 0;
ALTER TABLE session ADD COLUMN user TEXT NOT NULL DEFAULT 'default';
ALTER TABLE session ADD COLUMN name TEXT;
ALTER TABLE session ADD COLUMN agent_type TEXT;
ALTER TABLE session ADD COLUMN provider TEXT;
ALTER TABLE session ADD COLUMN directory TEXT;
ALTER TABLE session ADD COLUMN project_id TEXT;
CREATE UNIQUE INDEX session_name ON session (user, name) WHERE name IS NOT NULL;
CREATE INDEX session_clock ON session (updated_at) WHERE native;
CREATE INDEX message_by_user ON message (session_id, position) WHERE role = 'user';
CREATE INDEX edit_order ON edit (session_id, position);
UPDATE session SET messages = (
    SELECT count(*) FROM message
    WHERE session_id = session.id AND kind NOT IN ('notice', 'summary', 'unrecognised'));

CREATE TABLE fact (
    session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE, turn_id INTEGER NOT NULL,
    name TEXT NOT NULL, source TEXT, own TEXT, PRIMARY KEY (session_id, turn_id, name));
CREATE TABLE trace (
    id INTEGER PRIMARY KEY, session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
    key TEXT NOT NULL, step TEXT NOT NULL, UNIQUE (session_id, key));
CREATE TABLE restore_point (
    id INTEGER PRIMARY KEY, session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
    set_aside INTEGER NOT NULL, messages INTEGER NOT NULL, state BLOB NOT NULL);
CREATE INDEX restore_point_session ON restore_point (session_id);
CREATE TABLE tombstone (id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, file_id INTEGER REFERENCES source);
CREATE TABLE memory (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
    session_uid TEXT NOT NULL, title TEXT NOT NULL, workspace TEXT, project_id TEXT,
    user_message_id TEXT NOT NULL, assistant_message_id TEXT NOT NULL,
    user_text TEXT NOT NULL, assistant_text TEXT NOT NULL)
"""

_FOLLOWING = """
CREATE TABLE withheld (
    source_id INTEGER NOT NULL REFERENCES source,
    uid TEXT NOT NULL REFERENCES tombstone (uid) ON DELETE CASCADE,
    PRIMARY KEY (source_id, uid)) WITHOUT ROWID;
CREATE INDEX withheld_uid ON withheld (uid);
INSERT INTO withheld SELECT file_id, uid FROM tombstone WHERE file_id IS NOT NULL;
ALTER TABLE session ADD COLUMN source_archived INTEGER;
ALTER TABLE session ADD COLUMN archived_by_choice INTEGER NOT NULL DEFAULT 0;
ALTER TABLE source_problem ADD COLUMN session TEXT
"""

_RUNS = """
CREATE TABLE run (
    session_id INTEGER PRIMARY KEY REFERENCES session ON DELETE CASCADE, uid TEXT NOT NULL UNIQUE,
    started_at INTEGER NOT NULL, active_at INTEGER NOT NULL, client TEXT, agent TEXT, profile TEXT,
    stopping INTEGER NOT NULL DEFAULT 0);
CREATE TABLE event (
    id INTEGER PRIMARY KEY AUTOINCREMENT, type TEXT NOT NULL, session_uid TEXT NOT NULL, run TEXT,
    time INTEGER NOT NULL, properties BLOB NOT NULL);
CREATE INDEX event_run ON event (run);
CREATE INDEX event_time ON event (time);
CREATE TABLE permission_rule (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE,
    permission TEXT NOT NULL, pattern TEXT NOT NULL, action TEXT NOT NULL, literal INTEGER NOT NULL);
CREATE INDEX permission_rule_session ON permission_rule (session_id);
CREATE TABLE permission_request (
    id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE,
    session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE, run TEXT NOT NULL,
    permission TEXT NOT NULL, pattern TEXT NOT NULL, tool TEXT NOT NULL, arguments BLOB NOT NULL,
    status TEXT NOT NULL, time INTEGER NOT NULL);
CREATE TABLE workspace_override (
    session_id INTEGER PRIMARY KEY REFERENCES session ON DELETE CASCADE, expires INTEGER NOT NULL);
CREATE TABLE transcript_link (
    source_id TEXT PRIMARY KEY, session_id INTEGER NOT NULL REFERENCES session ON DELETE CASCADE)
"""

# What agents wrote before the archive began is history, not news.
_UNREAD = """
ALTER TABLE session ADD COLUMN unread INTEGER NOT NULL DEFAULT 0;
CREATE TABLE beginning (time INTEGER PRIMARY KEY);
INSERT INTO beginning VALUES (strftime('%s', 'now') * 1000)
"""

_TWINS = "CREATE INDEX turn_first ON turn (key) WHERE number = 1"

# Merging seldom and in large steps makes an import's indexing three times as fast.
_SEARCH = """
INSERT INTO message_text (message_text, rank) VALUES ('automerge', 16);
INSERT INTO message_text (message_text, rank) VALUES ('crisismerge', 32);
INSERT INTO message_text (message_text, rank) VALUES ('hashsize', 16777216);
CREATE VIRTUAL TABLE edit_text USING fts5 (text, columnsize = 0);
CREATE TRIGGER edit_deleted AFTER DELETE ON edit BEGIN DELETE FROM edit_text WHERE rowid = old.id; END;
CREATE TRIGGER edit_changed AFTER UPDATE OF digest ON edit
    BEGIN DELETE FROM edit_text WHERE rowid = old.id; END
"""

MIGRATIONS = (
    Migration("sessions", _SESSIONS),
    Migration("revert journal", _JOURNAL),
    Migration("the sessions in each file", _HOLDINGS),
    Migration("the recorder", _RECORDER),
    Migration("native sessions and facts", _STORE),
    Migration("deleted and archived sessions in their sources", _FOLLOWING),
    Migration("runs and permissions", _RUNS),
    Migration("unread marks", _UNREAD),
    Migration("sessions that open alike", _TWINS),
    Migration("search by time, and in edits", _SEARCH, reindexes=True),
)


def schema_version(db: SqliteDatabase, migrations: Sequence[Migration]) -> int:
    """How many migrations have run. Refuses a file that this version must not touch."""
    # One statement, so that another process cannot create the schema between the readings.
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    owner, version, objects = db.execute_sql(query).fetchone()
    if owner != APPLICATION_ID and (owner or version or objects):
        raise ArchiveError(
            f"{db.database} is another program's database, not an archive. It was not changed."
        )
    if version > len(migrations):
        raise ArchiveError(
            f"The archive {db.database} was written by a newer session-browser (schema {version}; "
            f"this one knows {len(migrations)}). It was not changed. Upgrade to open it."
        )
    return int(version)


def migrate(db: SqliteDatabase, migrations: Sequence[Migration]) -> None:
    """Run what is pending, all or nothing."""
    with db.atomic("IMMEDIATE"):
        pending = migrations[schema_version(db, migrations) :]
        for migration in pending:
            for statement in _statements(migration.script):
                db.execute_sql(statement)
        if any(migration.reindexes for migration in pending):
            with bound(db):
                text_index.rebuild()
                edit_index.rebuild()
        db.execute_sql(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute_sql(f"PRAGMA user_version = {len(migrations)}")


def _statements(script: str) -> Iterator[str]:
    """A semicolon in a string or a trigger ends nothing. `executescript` knows that, but commits first."""
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    if statement:
        yield statement
