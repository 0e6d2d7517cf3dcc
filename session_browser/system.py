"""Whether this computer can open a window.

Qt aborts the process when it cannot start, so we have to ask first. The set-up scripts load this
file by path before anything is installed: it must import only the standard library.
"""

import ctypes
import importlib.util
import os
import shutil
import socket
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Library(NamedTuple):
    file: str
    package: str  # on Debian and Ubuntu


_ALWAYS = (
    Library("libEGL.so.1", "libegl1"),
    Library("libGL.so.1", "libgl1"),
    Library("libX11.so.6", "libx11-6"),
    Library("libdbus-1.so.3", "libdbus-1-3"),
    Library("libfontconfig.so.1", "libfontconfig1"),
    Library("libfreetype.so.6", "libfreetype6"),
    # Ubuntu 24.04 and Debian 13 call it libglib2.0-0t64, which apt also finds under this name.
    Library("libglib-2.0.so.0", "libglib2.0-0"),
    Library("libxkbcommon.so.0", "libxkbcommon0"),
)
_BY_PLATFORM = {
    "xcb": (
        Library("libX11-xcb.so.1", "libx11-xcb1"),
        Library("libxcb.so.1", "libxcb1"),
        Library("libxcb-cursor.so.0", "libxcb-cursor0"),
        Library("libxcb-icccm.so.4", "libxcb-icccm4"),
        Library("libxcb-image.so.0", "libxcb-image0"),
        Library("libxcb-keysyms.so.1", "libxcb-keysyms1"),
        Library("libxcb-randr.so.0", "libxcb-randr0"),
        Library("libxcb-render.so.0", "libxcb-render0"),
        Library("libxcb-render-util.so.0", "libxcb-render-util0"),
        Library("libxcb-shape.so.0", "libxcb-shape0"),
        Library("libxcb-shm.so.0", "libxcb-shm0"),
        Library("libxcb-sync.so.1", "libxcb-sync1"),
        Library("libxcb-util.so.1", "libxcb-util1"),
        Library("libxcb-xfixes.so.0", "libxcb-xfixes0"),
        Library("libxcb-xkb.so.1", "libxcb-xkb1"),
        Library("libxkbcommon-x11.so.0", "libxkbcommon-x11-0"),
    ),
    "wayland": (
        Library("libwayland-client.so.0", "libwayland-client0"),
        Library("libwayland-cursor.so.0", "libwayland-cursor0"),
    ),
}
_PLATFORM_ALIASES = {"wayland-egl": "wayland", "wayland-generic": "wayland"}
_CONNECT_SECONDS = 5
EMOJI_PACKAGE = "fonts-noto-color-emoji"
_WITHOUT_A_WINDOW = (
    "The command line needs no display: see `session-browser --help`, or save a picture\n"
    "of the window with `session-browser --screenshot FILE`."
)


def missing_libraries(windowed: bool) -> list[Library]:
    """The system libraries Qt needs and cannot load; `windowed` adds those for this desktop."""
    platforms = _platforms() if windowed else []
    return _unloadable([*_ALWAYS, *(each for name in platforms for each in _BY_PLATFORM.get(name, ()))])


def has_emoji_font() -> bool:
    """By file name, since fontconfig's own tools need not be installed."""
    if sys.platform != "linux":
        return True
    own = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    shared = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    folders = [os.path.expanduser("~/.fonts"), *(f"{each}/fonts" for each in (own, *shared.split(":")))]
    names = (name.lower() for folder in folders for _, _, files in os.walk(folder) for name in files)
    return any("emoji" in name for name in names)


def install_command(packages: Iterable[str]) -> str | None:
    """A line to paste into a shell, or None on a system without apt."""
    if not shutil.which("apt-get"):
        return None
    apt = "apt-get" if is_root() else "sudo apt-get"
    return f"{apt} update && {apt} install -y {' '.join(packages)}"


def is_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0


def window_problem(offscreen: bool) -> str | None:
    """Why creating a QApplication would abort, in words for a person, or None if it would not.

    Pass `offscreen` if you will select that platform yourself, whatever QT_QPA_PLATFORM says now.
    """
    if missing_libraries(windowed=False):
        return _describe_missing(missing_libraries(windowed=not offscreen))
    if offscreen:
        return None
    # Qt takes the first platform that works.
    obstacles = []
    for name in _platforms():
        problem = _plugin_problem(name) or _display_problem(name) or _library_problem(name)
        if problem is None:
            return None
        obstacles.append(problem)
    return "\n".join([*obstacles, _WITHOUT_A_WINDOW]) if obstacles else None


def _platforms() -> list[str]:
    """The platform plugins Qt will try, in its order; empty on macOS and Windows, left to themselves."""
    entries = os.environ.get("QT_QPA_PLATFORM", "").lower().split(";")
    if names := [entry.partition(":")[0] for entry in entries if entry]:
        return [_PLATFORM_ALIASES.get(name, name) for name in names]
    if sys.platform != "linux":
        return []
    if os.environ.get("WAYLAND_DISPLAY") or os.environ.get("XDG_SESSION_TYPE") == "wayland":
        return ["wayland", "xcb"] if os.environ.get("DISPLAY") else ["wayland"]
    return ["xcb"]


def _unloadable(libraries: Iterable[Library]) -> list[Library]:
    if sys.platform != "linux":  # elsewhere Qt's wheels bring all they need
        return []
    return [library for library in libraries if _load(library.file) is None]


def _load(file: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(file)
    except OSError:
        return None


def _describe_missing(missing: list[Library]) -> str:
    files = ", ".join(library.file for library in missing)
    command = install_command(library.package for library in missing)
    remedy = f"Install them with:\n  {command}" if command else "Install them with your package manager."
    return f"The window needs system libraries that could not be loaded: {files}.\n{remedy}"


def _library_problem(platform: str) -> str | None:
    missing = _unloadable(_BY_PLATFORM.get(platform, ()))
    return _describe_missing(missing) if missing else None


def _plugin_problem(platform: str) -> str | None:
    bundled = _plugins_in(_bundled_plugin_folders())
    # A distribution's own Qt keeps its plugins where we cannot know.
    if not bundled or platform in bundled | _plugins_in(_added_plugin_folders()):
        return None
    return (
        f'QT_QPA_PLATFORM asks for "{platform}", but Qt has no such platform plugin.\n'
        f"Unset it, or choose one of: {', '.join(sorted(bundled))}."
    )


def _bundled_plugin_folders() -> list[Path]:
    spec = importlib.util.find_spec("PySide6")
    roots = (spec and spec.submodule_search_locations) or []
    return [Path(root, plugins, "platforms") for root in roots for plugins in ("Qt/plugins", "plugins")]


def _added_plugin_folders() -> list[Path]:
    roots = os.environ.get("QT_PLUGIN_PATH", "").split(os.pathsep)
    folders = os.environ.get("QT_QPA_PLATFORM_PLUGIN_PATH", "").split(os.pathsep)
    return [Path(root, "platforms") for root in roots if root] + [Path(each) for each in folders if each]


def _plugins_in(folders: Iterable[Path]) -> set[str]:
    files = (file for folder in folders for file in folder.glob("*"))
    names = (file.stem.removeprefix("lib").removeprefix("q") for file in files)
    return {_PLATFORM_ALIASES.get(name, name) for name in names}


def _display_problem(platform: str) -> str | None:
    if platform == "xcb":
        return _x11_problem()
    if platform == "wayland":
        return _wayland_problem()
    return None


def _x11_problem() -> str | None:
    display = os.environ.get("DISPLAY")
    if not display:
        if os.environ.get("WAYLAND_DISPLAY"):
            return "QT_QPA_PLATFORM asks for X11 (xcb), but DISPLAY is not set."
        return "There is no display to open a window on: neither DISPLAY nor WAYLAND_DISPLAY is set."
    xcb = _load("libxcb.so.1")
    if xcb is None:
        return None  # reported with the other missing libraries
    xcb.xcb_connect.restype = ctypes.c_void_p
    errors: list[int] = []

    def connect() -> None:
        # Never disconnected: an X server resets when its last client leaves, and may then turn Qt away.
        connection = xcb.xcb_connect(os.fsencode(display), None)
        errors.append(xcb.xcb_connection_has_error(ctypes.c_void_p(connection)))

    attempt = threading.Thread(target=connect, daemon=True)  # xcb has no timeout of its own
    attempt.start()
    attempt.join(_CONNECT_SECONDS)
    if not errors:
        return f"The X display (DISPLAY={display}) did not answer within {_CONNECT_SECONDS} seconds."
    if errors[0]:
        return (
            f"The X display (DISPLAY={display}) is not running or refused the connection.\n"
            "Check DISPLAY and, under sudo or ssh, XAUTHORITY."
        )
    return None


def _wayland_problem() -> str | None:
    if os.environ.get("WAYLAND_SOCKET"):  # an inherited connection, which only Qt may use
        return None
    display = os.environ.get("WAYLAND_DISPLAY") or "wayland-0"
    path = Path(os.environ.get("XDG_RUNTIME_DIR", ""), display)
    if not path.is_absolute():
        return f"The Wayland display {display} cannot be found: XDG_RUNTIME_DIR does not name its folder."
    if sys.platform != "win32":
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_CONNECT_SECONDS)
                connection.connect(str(path))
        except OSError as error:
            return f"The Wayland display at {path} cannot be reached: {error.strerror or error}."
    return None
