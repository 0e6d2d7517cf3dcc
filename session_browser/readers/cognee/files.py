"""Rust's file layout, in which only a file's place says whose it is: `<user>/<session>.json`."""

import os
import re
from pathlib import Path

from session_browser.domain.errors import SourceError
from session_browser.readers.cognee.cached import Items
from session_browser.readers.cognee.layout import DEFAULT_USER, Owner, Shelf
from session_browser.readers.json_lines import decode_json

_GRAPH, _STEPS = "_graph_context_", ".traces"
# Rust writes a record's fields in a fixed order, so a file's start is enough to go by.
_OPENINGS = {
    Shelf.ENTRIES: re.compile(rb'\s*\[\s*\{\s*"time"\s*:\s*"[^"]*"\s*,\s*"question"'),
    Shelf.RUST_STEPS: re.compile(rb'\s*\[\s*\{\s*"trace_id"[^{]*"origin_function"'),
}


def shelf_of(path: Path) -> Shelf | None:
    with path.open("rb") as file:
        head = file.read(4096)
    if path.name.startswith(_GRAPH) and head.startswith(b'"'):
        return Shelf.GRAPH
    return next((shelf for shelf, opening in _OPENINGS.items() if opening.match(head)), None)


def read(path: Path) -> dict[Owner, Items]:
    if (shelf := shelf_of(path)) is None:
        raise SourceError("is not one of cognee's session files")
    try:
        value = decode_json(path.read_bytes())[0]
    except ValueError as error:
        raise SourceError(f"cannot be read: {error}") from error
    names = (path.parent.name or DEFAULT_USER, _session(path, shelf))
    owner = Owner(*(os.fsencode(name).decode(errors="replace") for name in names))
    return {owner: {shelf: [value] if shelf is Shelf.GRAPH else value}}


def companions(path: Path) -> list[Path]:
    if (shelf := shelf_of(path)) is None:
        return []
    session = _session(path, shelf)
    beside = (path.with_name(f"{stem}.json") for stem in (session, session + _STEPS, _GRAPH + session))
    return [other for other in beside if other != path and other.is_file() and shelf_of(other)]


def _session(path: Path, shelf: Shelf) -> str:
    stem = path.name.removesuffix(".json")
    if shelf is Shelf.GRAPH:
        return stem.removeprefix(_GRAPH)
    return stem.removesuffix(_STEPS) if shelf is Shelf.RUST_STEPS else stem
