"""The home folders of WSL's distributions, as Windows reaches them."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from session_browser.locations import NO_WINDOW, find_program

_SHARE = Path(r"\\wsl.localhost")
_NOT_FOR_PEOPLE = ("docker-desktop", "rancher-desktop", "podman-machine")


def homes(share: Path = _SHARE) -> list[Path]:
    """Looking into a distribution starts it, so call this only when the person asks."""
    found: list[Path] = []
    if program := find_program("wsl.exe"):
        with suppress(OSError, subprocess.SubprocessError):
            names = subprocess.run(
                [program, "--list", "--quiet"],
                capture_output=True,
                check=True,
                timeout=20,
                encoding="utf-8",
                env=os.environ | {"WSL_UTF8": "1"},
                creationflags=NO_WINDOW,
            ).stdout.replace("\0", "")  # older versions write UTF-16 whatever is asked
            for name in (name for name in names.split() if not name.startswith(_NOT_FOR_PEOPLE)):
                found += sorted((share / name).glob("home/*")) or [share / name / "root"]
    return list(filter(os.path.isdir, found))
