"""Where the app's own files are."""

import os
import sys
from pathlib import Path

ARCHIVE_VARIABLE = "SESSION_BROWSER_DB"
MODULE_OPTION = "--run-own-module"  # a bundle's stand-in for Python's -m

# Started from the window on Windows, each program would open a console of its own.
NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0


def archive_path(given: str | None = None) -> Path:
    """The archive named on the command line, else in the environment, else the platform's default."""
    if chosen := given or os.environ.get(ARCHIVE_VARIABLE):
        return Path(os.path.expanduser(chosen)).absolute()
    from platformdirs import user_data_path

    return user_data_path("session-browser", appauthor=False) / "archive.db"


def log_path() -> Path:
    from platformdirs import user_log_path

    return user_log_path("session-browser", appauthor=False) / "window.log"


def is_bundled() -> bool:
    return bool(getattr(sys, "frozen", False))


def own_program() -> str:
    """Python, or a bundle's console program: its windowed one may have no standard streams."""
    if not is_bundled():
        return sys.executable
    name = "session-browser.exe" if sys.platform == "win32" else "session-browser"
    return os.path.join(os.path.dirname(sys.executable), name)


def own_command(module: str) -> list[str]:
    """What runs one of our modules in a process of its own."""
    if is_bundled():
        return [own_program(), MODULE_OPTION, module]
    # -P keeps the current folder, which may be anybody's project, off the child's import path.
    return [sys.executable, "-P", "-m", module]


def resource(*parts: str) -> Path:
    """A shipped file: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    inside = package / "resources"
    return (inside if inside.is_dir() else package.parent / "resources").joinpath(*parts)


def find_program(name: str) -> str | None:
    """Never one from the current folder, where Windows also looks, and where an agent may have written."""
    import shutil

    found = shutil.which(os.path.expanduser(name))
    return found if found and os.path.isabs(found) else None
