"""How VS Code and its forks record paths and the text of a file."""

import re
from pathlib import Path
from urllib.parse import quote, unquote

from session_browser.diff.lines import normalise
from session_browser.domain import paths
from session_browser.domain.changes import Content, Doubt, Side
from session_browser.domain.errors import SourceError
from session_browser.readers.documents import read_json
from session_browser.readers.values import as_object, as_text

_URI = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]+)://(?P<host>[^/]*)(?P<path>/.*)", re.S)
_URI_DRIVE = re.compile(r"/[A-Za-z]:(?:/|\Z)")
_PATH_DRIVE = re.compile(r"/?([A-Za-z]):(?=[\\/])")
_ON_DISK_SCHEMES = ("file", "vscode-remote")


def folder(uri: str) -> str | None:
    """A URI's path, in the style of the system that wrote it."""
    if not (found := _URI.fullmatch(uri)):
        return uri if paths.is_absolute(uri) else None
    path = unquote(found["path"])
    if _URI_DRIVE.match(path):
        return path[1:3] + (path[3:] or "/").replace("/", "\\")
    if found["scheme"] == "file" and found["host"] not in ("", "localhost"):
        return f"//{unquote(found['host'])}{path}".replace("/", "\\")
    return path


def path_of(value: object) -> str | None:
    """The file that a URI object, a URI or a path names. An unsaved buffer has none."""
    if isinstance(value, dict):
        scheme, host, path = (as_text(value.get(name)) for name in ("scheme", "authority", "path"))
        value = f"{scheme or 'file'}://{quote(host or '')}{quote(path)}" if path else value.get("fsPath")
    if not isinstance(value, str) or not value or "\0" in value:
        return None
    scheme, separator, _ = value.partition("://")
    if separator and scheme not in _ON_DISK_SCHEMES:
        return None
    path = folder(value) if separator else value
    # The editor writes a drive letter in either case, and one file must have one name.
    if path and (drive := _PATH_DRIVE.match(path)):
        return f"{drive[1].upper()}:" + path[drive.end() :].replace("/", "\\")
    return path


def workspace_of(storage: Path) -> str | None:
    """The project of a folder in `workspaceStorage`. A window with several projects names none."""
    try:
        return path_of(as_object(read_json(storage / "workspace.json")[0]).get("folder"))
    except (OSError, ValueError, SourceError):
        return None


def editor_text(text: str) -> Side:
    """An editor's buffer shows neither a BOM nor, reliably, the file's line ends."""
    return Side(Content.TEXT, normalise(text.encode()))


def doubts_about(earlier: str) -> tuple[Doubt, ...]:
    """U+FFFD in a file's earlier text may stand for bytes that the editor could not decode."""
    return (Doubt.ENCODING,) if "\ufffd" in earlier else ()
