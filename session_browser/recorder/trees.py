"""A snapshot is a tree of folder listings, stored as objects, so that unchanged folders are shared."""

import json
from typing import NamedTuple

from session_browser.recorder.objects import Objects

FILE = "file"
FOLDER = "folder"
LINK = "link"
SKIPPED = "skipped"  # a file that was not copied: too big, unreadable, or over a limit
IGNORED = "ignored"  # a file
CLOSED = "closed"  # a folder that was not entered, so that nothing is known of what it holds


class Entry(NamedTuple):
    kind: str
    content: str = ""  # the object that holds a file's bytes or a folder's listing; a link's target
    mode: int | None = None
    stamp: str = ""  # differs after any write, even one that keeps the size and puts the mtime back


Listing = dict[str, Entry]


def store(objects: Objects, listing: Listing) -> str:
    return objects.put(json.dumps(listing, sort_keys=True, separators=(",", ":")).encode())


def load(objects: Objects, name: str) -> Listing | None:
    """None if it is lost or damaged."""
    data = objects.get(name)
    return None if data is None else {key: Entry(*row) for key, row in json.loads(data).items()}
