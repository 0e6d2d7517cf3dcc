"""Finds home folders, and tells them from routes such as `/home/settings`."""

import re
from collections.abc import Iterator

from session_browser.export.masking.mask import HOME
from session_browser.export.masking.pairs import Found

_NAME = rb"[\w\x80-\xff](?:[\w\x80-\xff.@-]{0,60}[\w\x80-\xff])?"
_MARKS = (b"/home/", b"sers/", b"sers\\", b"/root/", b"-home-", b"-Users-")
_START = re.compile(
    rb"(?:^|[^\w.~)\]}/-]|\\[nrt]|\s-[A-Z]|\s[ab]|(?m:^)-|//)((?:/var|/usr|/mnt/[a-z]|/[a-z])?)$"
)
_UNIX = re.compile(rb"/(?:home|Users)/(%b)|/(root)(?=/)" % _NAME)
_DRIVE = re.compile(rb"(?i)(?:\b|\\[nrt])([a-z](?::|%3A)[\\/]{1,4})$")
_WINDOWS = re.compile(rb"(?i)Users[\\/]{1,4}(%b(?: %b){1,3}(?=[\\/])|%b)" % (_NAME, _NAME, _NAME))
_FOLDER_NAME = re.compile(rb"-(?:home|Users)-(\w+)")  # agents name folders after a project's path
# What follows a real home folder, and not a route; and what comes before one.
_USUAL_FOLDER = rb"(?:desktop|documents|downloads|library|projects?|src|code|work\w*|dev|repos?|git\w*|go)/"
_FILE = rb"(?:[\w.-]{1,60}/){0,12}[\w-]{1,60}\.(?!html|png|svg|jpg)[a-z]{1,5}\b"
_INSIDE = re.compile(rb"(?i)/(?:\.\w|%b|%b)" % (_USUAL_FOLDER, _FILE))
_LEADS = (b"HOME=", b"PWD=", b"file://", b"cd ")
_NOBODY = frozenset(b"node runner app appuser user username ubuntu linuxbrew jovyan Shared Public".split())


class Homes:
    def __init__(self, own: str) -> None:
        self._names: set[bytes] = set()
        own = own.rstrip("/\\")
        is_usual = _UNIX.fullmatch(own.encode(errors="replace")) or len(own) < 2
        self._own = None if is_usual else own.encode(errors="replace")  # it lies where no rule expects one
        self.add(own)

    def add(self, path: str) -> None:
        """A path that is known to be a real one."""
        if found := _UNIX.search(path.encode(errors="replace") + b"/"):
            self._names.add(found[1] or found[2])

    def may_be_in(self, data: bytes) -> bool:
        return (
            b"home" in data or b"sers" in data or b"/root/" in data or bool(self._own and self._own in data)
        )

    def spans(self, data: bytes) -> Iterator[Found]:
        """Remembers each name that it sees to be real."""
        for at in (at for mark in _MARKS if mark in data for at in _places(data, mark)):
            before = data[max(0, at - 16) : at]
            if data.startswith(b"-", at):
                found = _FOLDER_NAME.match(data, at)
                if found and found[1] in self._names and (lead := re.search(rb"[\\/]([A-Za-z]-)?$", before)):
                    yield Found(at - len(lead[1] or b""), found.end(), HOME)
            elif (drive := _DRIVE.search(before)) and (found := _WINDOWS.match(data, at)):
                if found[1] not in _NOBODY:
                    self._names.add(found[1])
                    yield Found(at - len(drive[1]), found.end(), HOME)
            else:
                yield from self._unix(data, at if data.startswith(b"/", at) else at - 1)
        if self._own and self._own in data:
            for found in re.finditer(re.escape(self._own) + rb"(?![\w-])", data):
                if _START.search(data[max(0, found.start() - 16) : found.start()]):
                    yield Found(*found.span(), HOME)

    def _unix(self, data: bytes, at: int) -> Iterator[Found]:
        before = data[max(0, at - 16) : max(0, at)]
        found, start = _UNIX.match(data, max(0, at)), _START.search(before)
        if found is None or start is None:
            return
        name = found[1] or found[2]
        if name not in _NOBODY and (before.endswith(_LEADS) or start[1] or _INSIDE.match(data, found.end())):
            self._names.add(name)
        if name in self._names:
            yield Found(at - len(start[1]), found.end(), HOME)


def _places(data: bytes, mark: bytes) -> Iterator[int]:
    at = 0
    while (at := data.find(mark, at)) >= 0:
        yield max(0, at - mark.startswith(b"sers"))  # "Users" comes in either case
        at += len(mark)
