"""A server's URL, kept apart from the password that it may hold."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from session_browser.domain.errors import Invalid

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_MALFORMED = (
    "not a usable URL. Check its host and port, and in a password write / as %2F, ? as %3F, # as %23"
    " and @ as %40"
)


def scheme_of(text: str) -> str | None:
    """None for a path, since a normalised one never has two slashes after a colon."""
    match = _SCHEME.match(text)
    return match[1].lower() if match else None


@dataclass(frozen=True)
class Url:
    """Only `address` may be shown or stored: it has no user name, password or query."""

    address: str
    secret: str = field(repr=False, compare=False)  # the whole URL

    def __str__(self) -> str:
        return self.address

    @classmethod
    def parse(cls, text: str) -> "Url":
        """Raises Invalid, which quotes nothing: in a malformed URL, any part may be the password."""
        text = text.strip()
        if (scheme := scheme_of(text)) is None:
            raise Invalid("not a URL, which starts as redis:// does")
        try:
            text.encode()
            parts = urlsplit(text)
            host, port = parts.hostname, parts.port
        except ValueError:
            raise Invalid(_MALFORMED) from None
        is_socket = scheme == "unix"
        # An @ further on shows that an unescaped character ended the password early.
        rest = parts.query + parts.fragment + ("" if is_socket and not parts.netloc else parts.path)
        if "@" in rest or ((host or port or not parts.path) if is_socket else not host):
            raise Invalid(_MALFORMED)
        place = parts.netloc.rpartition("@")[2].lower() + parts.path.rstrip("/")
        # Each database of a server is a source of its own, however it was named.
        if (database := parse_qs(parts.query).get("db", [""])[0]).isdecimal():
            place = f"{place if is_socket else place.partition('/')[0]}/{database}"
        return cls(f"{scheme}://{place}", scheme + text[len(scheme) :])
