"""Creates a new archive from the models, and upgrades an older one.

To change the schema, change the models and append a migration. Never edit one that has been released.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from peewee import SqliteDatabase

from session_browser.domain import clock, paths
from session_browser.domain.errors import ArchiveError
from session_browser.store import edit_index, growing, sql, text_index
from session_browser.store.binding import bound
from session_browser.store.bodies import BodyReader
from session_browser.store.models import (
    TABLES,
    ArchiveCreation,
    ErasedText,
    ProjectMark,
    RevertedTurn,
    Unindexed,
)
from session_browser.store.packing import body_digest, row_digest
from session_browser.store.sessions import IS_BLANK

if TYPE_CHECKING:
    from playhouse.migrate import Operation, SqliteMigrator

APPLICATION_ID = 0x53425257  # "SBRW", so that another program's database is never migrated
BASELINE = 10  # the first version that was released

Migration = Callable[["SqliteMigrator"], Sequence["Operation"]]


def _add_reverted_turns(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    migrator.database.create_tables([RevertedTurn], safe=False)
    return []


def _add_erasing(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    migrator.database.create_tables([ErasedText], safe=False)
    migrator.database.execute_sql("ALTER TABLE operation ADD COLUMN purged INTEGER NOT NULL DEFAULT 0")
    return []


def _add_reading_details(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    execute = migrator.database.execute_sql
    for column in ("hour_cache_write", "fast", "incomplete"):
        execute(f"ALTER TABLE usage ADD COLUMN {column} INTEGER NOT NULL DEFAULT 0")
    execute("ALTER TABLE session ADD COLUMN blank INTEGER NOT NULL DEFAULT 0")
    execute(f"UPDATE session SET blank = {IS_BLANK}")
    execute("ALTER TABLE turn ADD COLUMN identity TEXT")
    execute("CREATE INDEX turn_identity ON turn (identity) WHERE number = 1")
    return []


def _add_inbox(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    execute = migrator.database.execute_sql
    execute("ALTER TABLE message ADD COLUMN mark INTEGER NOT NULL DEFAULT 0")
    execute("ALTER TABLE session ADD COLUMN seen INTEGER NOT NULL DEFAULT 0")
    execute("ALTER TABLE session ADD COLUMN repository TEXT")
    for session_id, folder in execute(
        "SELECT id, workspace FROM session WHERE instr(workspace, 'worktrees')"
    ).fetchall():
        execute("UPDATE session SET repository = ? WHERE id = ?", (paths.above_worktree(folder), session_id))
    return []


def _add_project_marks(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    migrator.database.create_tables([ProjectMark], safe=False)
    return []


def _add_machines(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    migrator.database.execute_sql("ALTER TABLE session ADD COLUMN machine TEXT")
    return []


def _widen_bare_rules(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    """A rule without a pattern was stored with its permission as one. Nothing is allowed that was not."""
    bare = "pattern = permission AND action != 'allow' AND NOT literal"
    migrator.database.execute_sql(f"UPDATE permission_rule SET pattern = '*' WHERE {bare}")
    return []


def _rank_words(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    execute = migrator.database.execute_sql
    edits = execute("SELECT rowid, text FROM edit_text").fetchall()
    for name in ("TABLE message_text", "TRIGGER edit_deleted", "TRIGGER edit_changed", "TABLE edit_text"):
        execute(f"DROP {name}")
    migrator.database.create_tables([Unindexed], safe=False)
    text_index.create()
    edit_index.create()
    for edit_id, text in edits:
        execute("INSERT INTO edit_text (rowid, text) VALUES (?, ?)", (edit_id, text_index.indexed_text(text)))
    text_index.rebuild()
    return []


def _digest_without_turns(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    """Or each row would be written again when its source is next read. A digest of 0 marks a lost body."""
    trigger = sql.scalar("SELECT sql FROM sqlite_master WHERE name = 'edit_changed'")
    sql.execute("DROP TRIGGER edit_changed")
    for table, values, more in (
        ("message", "role, kind, time, child", ""),
        ("edit", "time", "AND recorded IS NULL"),
    ):
        query = (
            f"SELECT id, turn_id, chunk_id, start, size, {values} FROM {table} WHERE digest {more} ORDER "
            f"BY chunk_id"
        )
        reader = BodyReader()
        rows = [
            (row_digest(body_digest(reader.body(*row[2:5]), *row[5:]), row[1]), row[0])
            for row in sql.execute(query)
        ]
        sql.execute_many(f"UPDATE {table} SET digest = ? WHERE id = ?", rows)
    sql.execute(trigger)
    return []


def _count_rewrites(migrator: "SqliteMigrator") -> Sequence["Operation"]:
    sql.execute("ALTER TABLE session ADD COLUMN rewrites INTEGER NOT NULL DEFAULT 0")
    growing.create_triggers()
    return []


# The first takes an archive from `BASELINE` to the version after it, and so on.
MIGRATIONS: tuple[Migration, ...] = (
    _add_reverted_turns,
    _add_erasing,
    _add_reading_details,
    _add_inbox,
    _add_project_marks,
    _add_machines,
    _widen_bare_rules,
    _rank_words,
    _digest_without_turns,
    _count_rewrites,
)


def latest_version(migrations: Sequence[Migration] = MIGRATIONS) -> int:
    return BASELINE + len(migrations)


def stored_version(db: SqliteDatabase, migrations: Sequence[Migration]) -> int:
    """0 for an empty file. Refuses a file that this version must not touch."""
    # One statement, so that another process cannot create the schema between the readings.
    query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    owner, version, objects = db.execute_sql(query).fetchone()
    if owner != APPLICATION_ID and (owner or version or objects):
        raise ArchiveError(
            f"{db.database} is another program's database, not an archive. It was not changed."
        )
    if version > latest_version(migrations):
        raise ArchiveError(
            f"The archive {db.database} was written by a newer session-browser (schema {version}; "
            f"this one knows {latest_version(migrations)}). It was not changed. Upgrade to open it."
        )
    if 0 < version < BASELINE:
        raise ArchiveError(
            f"The archive {db.database} was written by a development version (schema {version}). "
            "It was not changed. Move it aside and import again."
        )
    return int(version)


def upgrade(db: SqliteDatabase, migrations: Sequence[Migration]) -> None:
    """Create the tables or run the pending migrations, all or nothing."""
    # Some migrations rebuild a table, and dropping the old one must not delete the rows that refer to it.
    db.execute_sql("PRAGMA foreign_keys = OFF")
    db.execute_sql("PRAGMA legacy_alter_table = ON")  # nor fail on a trigger that names it meanwhile
    try:
        with db.atomic("IMMEDIATE"), bound(db):
            if version := stored_version(db, migrations):
                _migrate(db, migrations[version - BASELINE :])
            else:
                _create(db)
            db.execute_sql(f"PRAGMA user_version = {latest_version(migrations)}")
    finally:
        db.execute_sql("PRAGMA legacy_alter_table = OFF")
        db.execute_sql("PRAGMA foreign_keys = ON")


def _create(db: SqliteDatabase) -> None:
    db.create_tables(TABLES, safe=False)
    text_index.create()
    edit_index.create()
    growing.create_triggers()
    ArchiveCreation.create(time=clock.now() // 1000 * 1000)
    db.execute_sql(f"PRAGMA application_id = {APPLICATION_ID}")


def _migrate(db: SqliteDatabase, pending: Sequence[Migration]) -> None:
    from playhouse.migrate import SqliteMigrator, migrate  # late: few starts need it

    for migration in pending:
        migrate(*migration(SqliteMigrator(db)))
