"""Remembers which files were read, how far, and what was wrong with them."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from session_browser.domain.errors import ArchiveError
from session_browser.domain.records import UNREAD_TABLE, Problem
from session_browser.domain.urls import Url, scheme_of
from session_browser.store import bodies, sessions, sql
from session_browser.store.erased import Eraser
from session_browser.store.models import Session, Source, SourceProblem

UNCHECKED = " unchecked"  # ends the fingerprint of a log whose start was taken on trust
_KEPT_PROBLEMS = 100  # per file, and per session in it


class SourceState(NamedTuple):
    id: int
    agent: str
    version: int
    fingerprint: str | None
    missing: bool


def known() -> dict[Path, SourceState]:
    """Files only."""
    return {Path(name): source for name, source in by_name().items() if not scheme_of(name)}


def by_name(names: Iterable[str] | None = None) -> dict[str, SourceState]:
    """Files by path, and servers by address."""
    query = "SELECT path, id, agent, version, fingerprint, missing FROM source"
    among = None if names is None else map(os.fsencode, names)
    rows = sql.execute(query) if among is None else sql.select_in(f"{query} WHERE path IN ()", among=among)
    return {os.fsdecode(row[0]): SourceState(*row[1:]) for row in rows}


def cursor(source_id: int) -> bytes | None:
    packed = sql.scalar("SELECT cursor FROM source WHERE id = ?", source_id)
    with suppress(ArchiveError):  # without it, the file is just read from its start
        return None if packed is None else bodies.decompress(packed)
    return None


def save(path: Path | Url, agent: str, version: int, fingerprint: str | None, position: bytes | None) -> int:
    name = os.fsencode(str(path))
    # A reader's saved state can quote the transcript.
    packed = None if position is None or Eraser.stored().found_in(position) else bodies.compress(position)
    statement = (
        "INSERT INTO source (path, agent, version, fingerprint, cursor, missing) VALUES (?, ?, ?, ?, ?, 0)"
        " ON CONFLICT (path) DO UPDATE SET (agent, version, fingerprint, cursor) = (?2, ?3, ?4, ?5) "
        "RETURNING id"
    )
    return int(sql.execute(statement, name, agent, version, fingerprint, packed).fetchall()[0][0])


def note_failure(path: Path, agent: str, version: int, problem: Problem) -> None:
    """Keep why a file could not be read at all, until it can be."""
    source_id = Source.select(Source.id).where(Source.path == os.fsencode(path)).scalar()
    source_id = source_id or save(path, agent, version, None, None)
    forget_fingerprint(source_id)
    SourceProblem.delete().where(SourceProblem.source_id == source_id, SourceProblem.line.is_null()).execute()
    add_problems(source_id, [problem])


def forget_cursor(source_id: int) -> None:
    Source.set_by_id(source_id, {Source.cursor: None})


def forget_fingerprint(source_id: int) -> None:
    Source.set_by_id(source_id, {Source.fingerprint: None})


def set_missing(source_id: int, missing: bool) -> None:
    Source.set_by_id(source_id, {Source.missing: missing})
    Session.update(sourceless=missing).where(Session.file_id == source_id).execute()
    for session_id in list(Session.select(Session.id).where(Session.file_id == source_id).scalars()):
        sessions.announce(session_id)


def forget_problems(source_id: int) -> None:
    sql.execute("DELETE FROM source_problem WHERE source_id = ?", source_id)


def forget_temporary_problems(source_id: int, opening: str) -> None:
    """Forget those of the file as a whole, and those whose message opens this way."""
    condition = "source_id = ? AND (line IS NULL OR instr(message, ?) = 1)"
    sql.execute(f"DELETE FROM source_problem WHERE {condition}", source_id, opening)


def add_problems(source_id: int, problems: Iterable[Problem]) -> None:
    query = "SELECT line, message, session FROM source_problem WHERE source_id = ?"
    stored = set(sql.execute(query, source_id))
    kept = Counter(session for *_, session in stored)
    insert = "INSERT INTO source_problem (source_id, line, message, session) VALUES (?, ?, ?, ?)"
    for problem in problems:
        row = (problem.line, problem.message, problem.session)
        if row not in stored and kept[problem.session] < _KEPT_PROBLEMS:
            kept[problem.session] += 1
            sql.execute(insert, source_id, *row)


def problems() -> list[Problem]:
    rows = (
        SourceProblem.select(Source.path, SourceProblem.line, SourceProblem.message)
        .join(Source, on=Source.id == SourceProblem.source_id)
        .where(~Source.missing)
        .order_by(Source.path, SourceProblem.line)
    )
    return [Problem(os.fsdecode(path), line, message) for path, line, message in sql.tuples(rows)]


def sessions_of(source_id: int) -> list[int]:
    return [row[0] for row in sql.execute("SELECT session_id FROM holding WHERE source_id = ?", source_id)]


def sessions_in(paths: list[Path | Url], also: Iterable[int]) -> dict[int, str]:
    """The row id and public id of each session in these files, in their order, then of those in `also`."""
    query = (
        "SELECT path, session.id, uid FROM source JOIN holding ON holding.source_id = source.id"
        " JOIN session ON session.id = session_id WHERE path IN ()"
    )
    order = {os.fsencode(str(path)): index for index, path in enumerate(paths)}
    rows = sorted(sql.select_in(query, among=order), key=lambda row: (order[row[0]], row[1]))
    held = {session_id: uid for _, session_id, uid in rows}
    return held | dict(
        sql.select_in("SELECT id, uid FROM session WHERE id IN ()", among=set(also) - set(held))
    )


def of_sessions(session_ids: Iterable[int]) -> list[tuple[int, str, str, str]]:
    """Each one's id, agent, own id, and the path of its file."""
    query = (
        "SELECT session.id, session.agent, source_id, path FROM session JOIN source ON source.id = file_id"
        " WHERE session.id IN ()"
    )
    return [(row[0], row[1], row[2], os.fsdecode(row[3])) for row in sql.select_in(query, among=session_ids)]


def unread_tables() -> set[str]:
    found = SourceProblem.select(SourceProblem.message).where(SourceProblem.message.startswith(UNREAD_TABLE))
    return set(found.scalars())


def count_of(session_id: int) -> int:
    return int(sql.scalar("SELECT count(*) FROM holding WHERE session_id = ?", session_id))
