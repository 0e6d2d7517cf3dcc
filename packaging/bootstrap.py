"""Set-up shared by run.py, test.py and bundle.py. Run it directly to install all that a developer needs.

Python 3.6 must be able to parse these four files, or it could not say that it is too old.
This folder must never gain an __init__.py: it would then hide the `packaging` that pytest imports.
"""

import contextlib
import hashlib
import importlib.util
import json
import os
import runpy
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"session-browser needs Python 3.11 or newer, and this is {sys.version.split()[0]}.\n"
        f"Start it with a newer one, such as: python3.11 {sys.argv[0]}"
    )

ROOT = Path(__file__).resolve().parent.parent
CONSTRAINTS = ROOT / "packaging" / "constraints.txt"
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
APP = PYTHON.with_stem("session-browser")
STAMP = VENV / "installed.json"
UNFINISHED = VENV / "unfinished"

SSHD = "/usr/sbin/sshd"
_PACKAGE_OF = {"Xvfb": "xvfb", "objdump": "binutils", "ssh": "openssh-client", SSHD: "openssh-server"}
_system = runpy.run_path(str(ROOT / "session_browser" / "system.py"))


def say(message: str) -> None:
    """Standard output belongs to the app, whose caller may be parsing it."""
    print(message, file=sys.stderr, flush=True)


def provide_system(windowed: bool, programs: Sequence[str] = ()) -> str | None:
    """Install Qt's libraries and the programs if we may; return advice on whatever is still missing."""

    def missing() -> dict[str, str]:
        libraries = {each.file: each.package for each in _system["missing_libraries"](windowed)}
        absent = [name for name in programs if not shutil.which(name)]
        return libraries | {name: _PACKAGE_OF.get(name, name) for name in absent}

    _apt_install(list(missing().values()))
    lacking = missing()
    return _advice(lacking) if lacking else None


def offer_emoji_font() -> None:
    """Install one if we may, else say how. The app works without, so this never fails."""
    if _system["has_emoji_font"]():
        return
    package = _system["EMOJI_PACKAGE"]
    _apt_install([package])
    if not _system["has_emoji_font"]():
        remedy = _system["install_command"]([package]) or "Noto Color Emoji, from your package manager"
        say(f"Optional: without an emoji font, emoji in transcripts show as boxes. To add one:\n  {remedy}")


def provide_venv(*extras: str) -> bool:
    """Bring .venv up to date, with these extras at least. Return whether there was anything to do."""
    try:
        with _one_at_a_time():
            stamp = _read_stamp()
            installed = stamp.get("extras", [])
            whole = APP.exists() and PYTHON.exists() and not UNFINISHED.exists()
            if whole and stamp == _stamp_for([*installed, *extras]):
                return False
            if not _reusable(stamp):
                _create_venv()
            _install(sorted({*installed, *extras}))
            return True
    except OSError as error:
        sys.exit(f"Could not set up {VENV}: {error}")
    except KeyboardInterrupt:
        sys.exit("Set-up was interrupted. Run the same command again to finish it.")


def hand_over(*command: str | Path) -> None:
    """Become the command, so that signals and the exit status are its own."""
    if os.name == "nt":  # where exec would return to the prompt at once
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def _advice(lacking: dict[str, str]) -> str:
    command = _system["install_command"](lacking.values())
    remedy = f"Install with:\n  {command}" if command else "Install with your system's package manager."
    return f"Missing from this system: {', '.join(lacking)}.\n{remedy}"


def _apt_install(packages: Sequence[str]) -> None:
    if not (packages and _system["is_root"]() and shutil.which("apt-get")):
        return
    say(f"Installing system packages: {' '.join(packages)}")
    apt = ("apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120")
    # One unreachable source fails the update, yet the others may have all we need.
    _run(*apt, "update")
    _run(*apt, "install", "--no-install-recommends", *packages, DEBIAN_FRONTEND="noninteractive")


def _run(*command: str | Path, **variables: str) -> int:
    environment = os.environ | variables
    return subprocess.call(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr)


@contextlib.contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Keep a second start from mistaking a set-up in progress for an abandoned one."""
    with CONSTRAINTS.open() as lock:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):  # some network file systems cannot lock
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _stamp_for(extras: Sequence[str]) -> dict[str, Any]:
    inputs = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes()
    return {
        "root": str(ROOT),
        "python": str(PYTHON.resolve()),
        "inputs": hashlib.sha256(inputs).hexdigest(),
        "extras": sorted(set(extras)),
    }


def _read_stamp() -> dict[str, Any]:
    try:
        return dict(json.loads(STAMP.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _reusable(stamp: dict[str, Any]) -> bool:
    moved = stamp.get("root", str(ROOT)) != str(ROOT)  # a venv's scripts hold absolute paths
    # Without pyvenv.cfg, pip would install into the system's Python.
    if moved or UNFINISHED.exists() or not (VENV / "pyvenv.cfg").exists():
        return False
    probe = "import sys, pip.__main__; sys.exit(sys.version_info < (3, 11))"
    try:
        return subprocess.run([PYTHON, "-I", "-c", probe], capture_output=True).returncode == 0
    except OSError:
        return False


def _create_venv() -> None:
    if not importlib.util.find_spec("ensurepip"):  # Debian and Ubuntu ship it separately
        package = f"python3.{sys.version_info.minor}-venv"
        _apt_install([package])
        importlib.invalidate_caches()
        if not importlib.util.find_spec("ensurepip"):
            sys.exit(_advice({"Python's venv support": package}))
    say(f"Creating {VENV}")
    if _run(sys.executable, "-I", "-m", "venv", "--clear", VENV):
        sys.exit(f"Could not create {VENV}; the reason is above.")


def _install(extras: Sequence[str]) -> None:
    say("Installing Python packages. This takes about a minute the first time.")
    pip = (PYTHON, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-c", CONSTRAINTS)
    project = f".[{','.join(extras)}]" if extras else "."
    UNFINISHED.touch()
    # An isolated build would ignore the constraints, so the build tools go into the venv.
    status = _run(*pip, "hatchling", "editables") or _run(*pip, "--no-build-isolation", "-e", project)
    if status >= 0:  # unless it was killed, pip leaves no package half installed
        UNFINISHED.unlink()
    if status:
        sys.exit("Could not install the Python packages; pip's reason is above. Run this again to retry.")
    STAMP.write_text(json.dumps(_stamp_for(extras)), encoding="utf-8")


if __name__ == "__main__":
    # With these, the tests that need a real X server, Redis or SSH server run too.
    servers = ["Xvfb", "redis-server", "ssh", SSHD] if sys.platform == "linux" else []
    advice = provide_system(windowed=True, programs=["git", *servers])
    if provide_venv("test", "lint"):
        offer_emoji_font()
    sys.exit(advice)
