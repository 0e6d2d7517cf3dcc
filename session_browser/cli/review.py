"""The `changes`, `trace`, `comment` and `mcp` commands."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from session_browser.cli import output
from session_browser.cli.command import JSON, Argument, command, folder_of, positive_number, with_archive
from session_browser.domain.text import one_line
from session_browser.locations import archive_path

if TYPE_CHECKING:
    from session_browser.history.authors import Author
    from session_browser.store.archive import Archive

_WORKSPACE = Argument("--workspace", metavar="DIR", help="the project (default: the current folder)")


@command(
    "changes",
    "List the working tree's changes, with the turns behind each hunk.",
    _WORKSPACE,
    Argument("--base", metavar="REF", help="since the merge base with this branch (default: since HEAD)"),
    JSON,
)
@with_archive
def changes(archive: Archive, options: Namespace) -> int:
    from session_browser.domain.paths import display_path
    from session_browser.review.changes import project_changes

    found = project_changes(folder_of(options) or os.getcwd(), options.base)
    with archive.reading():
        found.find_authors()
    rows = []
    for file in found.files:
        # As in a hunk's header, an empty range is numbered by the line above it.
        hunks = [
            ((h.new_start or 0) + bool(h.new), len(h.new), file.authors(at))
            for at, h in enumerate(file.hunks)
        ]
        listed = [
            {"new_start": start, "new_lines": size, "turns": list(map(_as_json, by))}
            for start, size, by in hunks
        ]
        rows.append({"path": display_path(file.change.path), "kind": file.change.kind, "hunks": listed})
        if not options.json:
            output.say(f"{file.change.kind} {display_path(file.change.path)}")
            for start, size, by in hunks:
                output.say(f"  {start},{size}  {'; '.join(map(_name, by)) or 'no recorded turn'}")
    if options.json:
        output.emit_json(rows)
    elif not rows:
        output.note("Nothing has changed.")
    return output.DONE


@command(
    "trace",
    "Find the sessions behind a commit or a pull request.",
    Argument("name", metavar="COMMIT|URL", help="a commit, or a pull request's URL"),
    _WORKSPACE,
    JSON,
)
@with_archive
def trace(archive: Archive, options: Namespace) -> int:
    from session_browser.review.changes import turns_behind

    with archive.reading():
        found = turns_behind(options.name, folder_of(options) or os.getcwd())
    if options.json:
        output.emit_json(list(map(_as_json, found)))
    else:
        output.say("\n".join(map(_name, found)) or "No recorded turn is behind that.")
    return output.DONE


def _as_json(author: Author) -> dict[str, object]:
    return {"session_id": author.session.uid, "turn": author.turn.number}


def _name(author: Author) -> str:
    return f"{author.session.uid[:8]} turn {author.turn.number}: {one_line(author.turn.title or '', 60)}"


def _check_comment(options: Namespace) -> str | None:
    size = len(options.words)
    if options.action == "add" and not (size == 2 and options.turn and options.path and options.line):
        return "comment add takes SESSION --turn N --path P --line L TEXT"
    if (options.action == "resolve" and size != 1) or (options.action == "list" and size > 1):
        return "comment list takes at most a SESSION, and comment resolve takes an ID"
    return None


@command(
    "comment",
    "Add, list or resolve review comments.",
    Argument("action", choices=("add", "list", "resolve"), help="what to do"),
    Argument(
        "words",
        metavar="WORD",
        nargs="*",
        help="for add, SESSION and TEXT; for list, a SESSION if wanted; for resolve, the ID",
    ),
    Argument("--turn", metavar="N", type=positive_number, help="with add: the turn"),
    Argument("--path", metavar="P", help="with add: the file"),
    Argument(
        "--line", metavar="L", type=positive_number, help="with add: the line, in the file after that turn"
    ),
    Argument("--workspace", metavar="DIR", help="with list: only this project's"),
    Argument("--all", action="store_true", help="with list: resolved ones too"),
    Argument("--reply", metavar="TEXT", help="with resolve: an answer"),
    JSON,
    check=_check_comment,
    takes_rest="words",
)
@with_archive
def comment(archive: Archive, options: Namespace) -> int:
    from session_browser.history import project
    from session_browser.review import comments
    from session_browser.store import sessions

    if options.action == "resolve":
        with archive.writing():
            found = [comments.resolve(options.words[0], options.reply)]
    else:
        with archive.reading():
            session = sessions.resolve(options.words[0]) if options.words else None
            if options.action == "add" and session:
                found = [comments.draft(session, options.turn, options.path, options.line, options.words[1])]
            else:
                ids = (
                    [session.id]
                    if session
                    else project.session_ids(folder)
                    if (folder := folder_of(options))
                    else None
                )
                found = comments.listing(ids, everything=options.all)
    if options.action == "add":
        with archive.writing():
            comments.save(found[0])
    if options.json:
        output.emit_json(
            [each.as_json() for each in found] if options.action == "list" else found[0].as_json()
        )
        return output.DONE
    for session, turn, each in found:
        place = (
            f"{session.uid[:8]} turn {turn.number}  {each.path}:{each.anchor.line or ''}"
            f"{'  (resolved)' * each.resolved}"
        )
        output.say(
            "\n  ".join((f"{each.id[:8]}  {place}", each.text, *(f"↳ {reply}" for reply in each.replies)))
        )
    return output.DONE


@command(
    "mcp",
    "Let an agent read its review over MCP, on standard input and output.",
    Argument(
        "action",
        nargs="?",
        choices=("install", "uninstall"),
        help="add it to an agent's settings, or remove it",
    ),
    Argument("agent", metavar="AGENT", nargs="?", help="its name, as `list` shows it"),
    _WORKSPACE,
    Argument("--all-projects", action="store_true", help="let the agent see every project's sessions"),
    check=lambda options: "name the AGENT" if options.action and not options.agent else None,
)
def mcp(options: Namespace) -> int:
    if options.action:
        from session_browser.agents import registration

        adds = options.action == "install"
        registration.register(options.agent, archive_path(options.db) if adds else None)
        output.say(
            f"The server is {'in' if adds else 'not in'} {registration.settings_path(options.agent)} now."
        )
        return output.DONE
    from session_browser.server.mcp import serve
    from session_browser.store.archive import Archive

    # Without recovery of interrupted reverts, since that would change files.
    with Archive(archive_path(options.db)) as archive:
        serve(archive, folder_of(options) or os.getcwd(), everywhere=options.all_projects)
    return output.DONE
