"""The parts of the bundle's build that need no build. `packaging/smoke.py` tries a built one."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtGui import QImageReader

from session_browser.locations import resource

FREEZING = Path(__file__).parent.parent / "packaging" / "freezing"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Linux's loader and desktop")


def part(name):
    return runpy.run_path(str(FREEZING / f"{name}.py"))


def test_modules_that_are_loaded_by_name_go_in_and_development_tools_stay_out():
    contents = part("contents")
    by_name = {
        "session_browser.cli.maintenance",
        "session_browser.export.html",
        "pygments.lexers.rust",
        "sqlcipher3",
    }
    assert by_name <= set(contents["modules"]())
    assert {"pytest", "hypothesis"} <= (excluded := set(contents["excluded"]()))
    assert excluded.isdisjoint({"pydantic", "PySide6", "session_browser"})


def test_a_library_goes_with_the_only_plugin_that_needs_it():
    qt = "/venv/PySide6/Qt"
    links = {
        f"{qt}/plugins/platforms/libqxcb.so": ["libQt6Gui.so.6", "libxcb-cursor.so.0", "libX11.so.6"],
        f"{qt}/plugins/platforms/libqvnc.so": ["libQt6Network.so.6"],
        f"{qt}/lib/libQt6Gui.so.6": [],
        f"{qt}/lib/libQt6Network.so.6": [],
        "/python/_sqlite3.so": ["libsqlite3.so.0", "libstdc++.so.6"],
    }
    links |= {
        f"/lib/{name}": []
        for name in ("libxcb-cursor.so.0", "libX11.so.6", "libsqlite3.so.0", "libstdc++.so.6")
    }
    entries = [(source.removeprefix("/venv/"), source, "BINARY") for source in links]
    entries.append(("libQt6Network.so.6", "PySide6/Qt/lib/libQt6Network.so.6", "SYMLINK"))

    kept = [Path(name).name for name, _, _ in part("trimming")["trimmed"](entries, links.get)]

    assert kept == ["libqxcb.so", "libQt6Gui.so.6", "_sqlite3.so", "libxcb-cursor.so.0", "libsqlite3.so.0"]


@pytest.mark.parametrize(("kind", "largest"), [("ico", 256), ("icns", 1024)])
def test_an_icon_file_holds_every_size(qapp, tmp_path, kind, largest):
    (file := tmp_path / f"icon.{kind}").write_bytes(part("icons")[kind](resource("icon.svg")))
    reader = QImageReader(str(file))
    assert reader.imageCount() == 6
    reader.jumpToImage(5)
    image = reader.read()
    assert (image.width(), image.pixelColor(largest // 2, largest // 8).name()) == (largest, "#4f46d6")


@linux_only
@pytest.mark.parametrize("users", [None, "/opt/mine"])
def test_programs_that_a_bundle_starts_get_the_users_own_library_path(users):
    launcher = {"LD_LIBRARY_PATH": "/bundle", "_PYI_PARENT_PROCESS_LEVEL": "1"}
    launcher |= {"LD_LIBRARY_PATH_ORIG": users} if users else {}
    entry = f"runpy.run_path({str(FREEZING / 'entry.py')!r})"
    code = f"import os, runpy; {entry}['leave_no_trace'](); os.system('env')"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | launcher, text=True)
    seen = [line for line in printed.splitlines() if line.startswith(("LD_LIBRARY_PATH", "_PYI_"))]
    assert seen == ([f"LD_LIBRARY_PATH={users}"] if users else [])


@pytest.fixture
def bundle(tmp_path):
    folder = Path(shutil.copytree(FREEZING / "linux", tmp_path / "download"))
    shutil.copy(resource("icon.svg"), folder / "session-browser.svg")
    (folder / "session-browser").touch(0o755)
    return folder


def install(folder, home, *arguments):
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    return subprocess.run(
        [folder / "install.sh", *arguments], env=environment, capture_output=True, text=True
    )


@linux_only
def test_installing_again_is_harmless_and_uninstalling_leaves_only_the_archive(bundle, tmp_path):
    home = tmp_path / "100% my $home"
    app, archive = home / ".local/lib/session-browser", home / ".local/share/session-browser/archive.db"
    archive.parent.mkdir(parents=True)
    archive.touch()

    assert [install(folder, home).returncode for folder in (bundle, bundle, app)] == [0, 0, 0]
    assert (home / ".local/bin/session-browser").resolve(strict=True) == app / "session-browser"
    entry = (home / ".local/share/applications/session-browser.desktop").read_text()
    assert rf'Exec="{tmp_path}/100%% my \\$home/.local/lib/session-browser/session-browser"' in entry

    assert install(app, home, "--uninstall").returncode == 0
    assert [file for file in home.rglob("*") if not file.is_dir()] == [archive]


@linux_only
def test_the_command_of_another_installation_is_left_alone(bundle, tmp_path):
    (command := tmp_path / ".local/bin/session-browser").parent.mkdir(parents=True)
    command.write_text("from pip")

    assert "belongs to another installation" in install(bundle, tmp_path).stderr
    install(bundle, tmp_path, "--uninstall")

    assert command.read_text() == "from pip"
