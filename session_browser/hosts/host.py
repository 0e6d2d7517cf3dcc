"""A host's address, and the folder beside the archive that holds the copy of its sessions."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from session_browser import settings
from session_browser.domain.errors import Invalid

HOSTS = "hosts"  # the key in the settings
_SUFFIX, _HOME = ".hosts", "home"
# No part may start with a hyphen or hold a sign that ssh could hand to a shell, as in a ProxyCommand.
_URL = re.compile(
    r"(?:ssh://)?(?:(\w[\w.@-]*)@)?(\w[\w.-]*|\[[\da-f:]+\])(?::(\d{1,5}))?(/[^\0-\x1f]*)?", re.A | re.I
)
_MIRRORED = re.compile(rf"\{_SUFFIX}[/\\]([^/\\]+)[/\\]{_HOME}[/\\]")


class Host(NamedTuple):
    name: str  # as `ssh` takes it, so it may be an alias
    user: str = ""
    port: str = ""
    home: str = ""  # if it is not that of the account

    @classmethod
    def parse(cls, text: str) -> "Host":
        if not (found := _URL.fullmatch(text.strip())):
            raise Invalid(
                "A host is written as ssh://[user@]name[:port][/home/folder]. "
                "It takes no password: ssh uses your keys."
            )
        user, name, port, home = found.groups("")
        return cls(name, user, port, home.rstrip("/"))

    @property
    def machine(self) -> str:
        return f"{self.user}@" * bool(self.user) + self.name + f":{self.port}" * bool(self.port)

    @property
    def url(self) -> str:
        return f"ssh://{self.machine}{self.home}"

    @property
    def ssh_arguments(self) -> list[str]:
        return [
            *("-p", self.port) * bool(self.port),
            *("-l", self.user) * bool(self.user),
            self.name.strip("[]"),
        ]

    def mirror(self, archive: Path) -> Path:
        """The copy of its home folder."""
        return mirrors_folder(archive) / quote(self.machine + self.home, safe="@") / _HOME


def mirrors_folder(archive: Path) -> Path:
    return Path(os.path.realpath(archive) + _SUFFIX)


def all_mirrors(archive: Path) -> list[Path]:
    return sorted(mirrors_folder(archive).glob(f"*/{_HOME}"))


def machine_of(source: str) -> str | None:
    """The machine from which a file was copied, if it was."""
    found = _MIRRORED.search(source)
    return unquote(found[1]).partition("/")[0] if found else None


def saved() -> list[Host]:
    return list(dict.fromkeys(Host.parse(text) for text in settings.texts(HOSTS) if text.strip()))


def remember(host: Host) -> None:
    if host not in saved():
        settings.save(**{HOSTS: [*settings.texts(HOSTS), host.url]})
