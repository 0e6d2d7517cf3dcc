"""Each question goes to a new process, since a library once loaded stays loaded."""

import contextlib
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from session_browser import system

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux's libraries and displays")
needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")

DESKTOP_VARIABLES = ("DISPLAY", "WAYLAND_", "XAUTHORITY", "XDG_", "QT_")
START_QT = "__import__('PySide6.QtWidgets').QtWidgets.QApplication([]).platformName()"


def ask(expression, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(DESKTOP_VARIABLES)}
    environment |= {name: str(value) for name, value in variables.items()}
    code = f"import runpy; globals().update(runpy.run_path({system.__file__!r})); print(({expression}) or '')"
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def problem(offscreen=False, **variables):
    return ask(f"window_problem({offscreen})", **variables)


def without(folder, *libraries):
    """Variables under which the loader finds an unusable file for each library."""
    for library in libraries:
        (folder / library).touch()
    return {"LD_LIBRARY_PATH": folder}


@contextlib.contextmanager
def x_server(*options):
    if not shutil.which("Xvfb") or ask("missing_libraries(windowed=True)"):
        pytest.skip("needs Xvfb and Qt's X11 libraries: run packaging/bootstrap.py")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


@pytest.fixture
def dead_display():
    number = next(n for n in range(900, 1000) if not Path(f"/tmp/.X11-unix/X{n}").exists())
    return f"unix/:{number}"  # "unix/" keeps xcb from trying TCP next


@pytest.fixture
def wayland_socket(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "wayland-7"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        yield server, {"XDG_RUNTIME_DIR": path.parent, "WAYLAND_DISPLAY": path.name}


def test_no_display_points_to_the_command_line():
    message = problem()
    assert "neither DISPLAY nor WAYLAND_DISPLAY" in message
    assert "session-browser --help" in message
    assert "--screenshot FILE" in message


def test_asking_for_offscreen_needs_no_display_and_overrides_the_platform():
    assert not problem(offscreen=True, QT_QPA_PLATFORM="nonesuch")


@pytest.mark.parametrize("platform", ["offscreen", "Offscreen", "offscreen:x", "nonesuch;xcb;offscreen"])
def test_qt_starts_on_the_platforms_we_let_through(platform):
    assert ask(f"window_problem(False) or {START_QT}", QT_QPA_PLATFORM=platform) == "offscreen"


def test_an_unknown_platform_is_named_beside_the_known_ones():
    message = problem(QT_QPA_PLATFORM="nonesuch")
    assert '"nonesuch"' in message
    assert "offscreen" in message


def test_a_plugin_from_the_users_own_folder_is_accepted(tmp_path):
    (tmp_path / "libqmine.so").touch()
    assert not problem(QT_QPA_PLATFORM="mine", QT_QPA_PLATFORM_PLUGIN_PATH=tmp_path)


def test_a_dead_x_display_is_reported(dead_display):
    assert f"(DISPLAY={dead_display}) is not running" in problem(DISPLAY=dead_display)


def test_a_malformed_display_is_reported():
    assert "(DISPLAY=nonsense)" in problem(DISPLAY="nonsense")


def test_qt_starts_after_the_check_on_a_server_that_quits_with_its_last_client():
    with x_server("-terminate") as display:
        assert ask(f"window_problem(False) or {START_QT}", DISPLAY=display) == "xcb"


def test_an_x_display_that_wants_a_cookie_refuses_us_without_it(tmp_path):
    fields = [b"", b"", b"MIT-MAGIC-COOKIE-1", bytes(range(16))]  # any address, any display
    cookie = tmp_path / "cookie"
    cookie.write_bytes(b"\xff\xff" + b"".join(struct.pack(">H", len(field)) + field for field in fields))
    with x_server("-noreset", "-auth", cookie) as display:
        assert "refused" in problem(DISPLAY=display)
        assert not problem(DISPLAY=display, XAUTHORITY=cookie)


def test_a_wayland_socket_nobody_listens_on_is_reported(wayland_socket):
    _, variables = wayland_socket
    assert "wayland-7 cannot be reached: Connection refused" in problem(**variables)


def test_a_wayland_display_without_its_folder_is_reported():
    assert "XDG_RUNTIME_DIR" in problem(WAYLAND_DISPLAY="wayland-7")


def test_a_live_wayland_socket_needs_waylands_libraries_and_not_x11s(wayland_socket, tmp_path):
    server, variables = wayland_socket
    server.listen()
    message = problem(**variables, **without(tmp_path, "libwayland-cursor.so.0", "libxcb-cursor.so.0"))
    assert "libwayland-cursor.so.0" in message
    assert "xcb" not in message


def test_a_dead_wayland_display_falls_back_to_x11_as_qt_does(wayland_socket):
    _, variables = wayland_socket
    with x_server() as display:
        assert ask(f"window_problem(False) or {START_QT}", DISPLAY=display, **variables) == "xcb"


@needs_apt
def test_a_missing_library_comes_with_the_command_that_installs_it(tmp_path):
    message = problem(offscreen=True, **without(tmp_path, "libEGL.so.1"))
    assert message.endswith("apt-get install -y libegl1")


def test_without_apt_a_missing_library_is_named_and_no_command_offered(tmp_path):
    message = problem(offscreen=True, PATH=tmp_path, **without(tmp_path, "libEGL.so.1"))
    assert "libEGL.so.1" in message
    assert "apt" not in message


def test_only_a_window_needs_the_x11_libraries(tmp_path):
    variables = without(tmp_path, "libxcb-cursor.so.0")
    assert "libxcb-cursor0" in ask("missing_libraries(windowed=True)", **variables)
    assert not ask("missing_libraries(windowed=False)", **variables)


def test_the_check_imports_neither_qt_nor_the_rest_of_the_app():
    loaded = ask("window_problem(False) and list(sys.modules)")
    assert "PySide6" not in loaded
    assert "session_browser" not in loaded


def test_an_emoji_font_is_found_wherever_the_desktop_keeps_fonts(tmp_path):
    places = {"HOME": tmp_path, "XDG_DATA_DIRS": tmp_path / "share"}
    assert ask("has_emoji_font()", **places) == ""

    (tmp_path / "share/fonts/noto").mkdir(parents=True)
    (tmp_path / "share/fonts/noto/NotoColorEmoji.ttf").touch()
    assert ask("has_emoji_font()", **places) == "True"
