"""Opens a project's file in the user's editor. The path comes from a transcript, so it is only ever data."""

import os
import re
import shlex
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from session_browser import settings
from session_browser.diff.anchor import find
from session_browser.diff.lines import split
from session_browser.domain.annotations import Anchor
from session_browser.domain.errors import Invalid, NotFound
from session_browser.locations import find_program
from session_browser.workspace.files import UnsafePath, Workspace, cause

EDITOR = "editor_command"
PRESETS = {
    "Visual Studio Code": "code --goto {file}:{line}",
    "VSCodium": "codium --goto {file}:{line}",
    "Zed": "zed {file}:{line}",
    "Sublime Text": "subl {file}:{line}",
    "IntelliJ IDEA": "idea --line {line} {file}",
    "PyCharm": "pycharm --line {line} {file}",
    "Kate": "kate --line {line} {file}",
    "gedit": "gedit +{line} {file}",
    "Notepad++": "notepad++ -n{line} {file}",
    "gVim": "gvim +{line} {file}",
    "Emacs": "emacs +{line} {file}",
}
# Inside a longer word the path could be read as a script, as in `xterm -e "vim {file}"`.
_FILE_WORD = re.compile(r"(--[\w-]+=)?\{file\}(:\{line\}(:\d+)?)?")
_INTERPRETERS = re.compile(
    r"(ba|da|z|k|c|tc|fi|s)?sh|cmd|powershell|pwsh|wsl|(python|perl|ruby|node|php)[\d.]*w?|[wc]script"
    r"|(xdg|gnome|kde|exo)-open\d?|open|gio|start|explorer"
)
_CMD_METACHARACTERS = re.compile(r'[&|<>^%!"()\r\n]')
_STARTUP_SECONDS = 0.3


class NoEditor(Invalid):
    """The remedy is in the settings."""


def parse(text: str) -> list[str]:
    try:
        return validate(shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text))
    except ValueError as error:
        raise NoEditor(f"The editor’s command cannot be read: {str(error).lower()}.") from error


def validate(words: Sequence[str]) -> list[str]:
    if not words or "{file}" in words[0] or "{line}" in words[0]:
        raise NoEditor("The editor’s command must start with a program.")
    if not (files := [word for word in words if "{file}" in word]):
        raise NoEditor("The editor’s command must say where the path goes, with {file}.")
    if not all(map(_FILE_WORD.fullmatch, files)):
        raise NoEditor("{file} must be an argument of its own, or stand in {file}:{line} or --name={file}.")
    for word in words:
        if _INTERPRETERS.fullmatch(PureWindowsPath(word).name.lower().removesuffix(".exe")):
            raise NoEditor(f"{word} could run the file instead of showing it. Name the editor itself.")
    return list(words)


def command() -> list[str]:
    """The one in the settings, else the first preset that is installed."""
    if configured := settings.texts(EDITOR):
        return validate(configured)
    for words in map(shlex.split, PRESETS.values()):
        if find_program(words[0]):
            return words
    raise NoEditor("No editor was found. Choose one in the settings.")


def open_at(folder: str | None, path: str, anchor: Anchor | None) -> tuple[int, bool]:
    """Gives the line opened, and whether the anchor's text is still there."""
    words, workspace = command(), Workspace(folder)
    try:
        state = workspace.read(name := workspace.resolve(path))
    except UnsafePath as error:
        raise Invalid(f"{path} was not opened: it {error}.") from error
    except OSError as error:
        raise Invalid(f"{path} was not opened: {cause(error)}.") from error
    if state is None:
        raise NotFound(f"{path} is no longer in the project.")
    line, exact = 1, True
    if anchor is not None:
        found = find(anchor, lines := split(state.data))
        line = found.at + 1 if found else max(1, min(anchor.line or 1, len(lines)))
        exact = found is not None and found.exact
    _start(words, workspace.root / name, line)
    return line, exact


def _start(words: list[str], file: Path, line: int) -> None:
    """`file` is absolute, so no editor can take it for an option."""
    if (program := find_program(words[0])) is None:
        raise NoEditor(f"The editor {words[0]} was not found. Choose one in the settings.")
    if program.lower().endswith((".cmd", ".bat")) and _CMD_METACHARACTERS.search(str(file)):
        raise NoEditor(
            f"{words[0]} is a batch file, which could run part of this path. Name the editor’s .exe."
        )
    arguments = [word.replace("{line}", str(line)).replace("{file}", str(file)) for word in words[1:]]
    quiet = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            [program, *arguments],
            stdin=quiet,
            stdout=quiet,
            stderr=quiet,
            cwd=file.anchor,
            start_new_session=True,
        )
        if status := process.wait(_STARTUP_SECONDS):
            raise NoEditor(f"The editor {words[0]} ended with status {status}.")
    except subprocess.TimeoutExpired:
        threading.Thread(target=process.wait, name="editor", daemon=True).start()
    except OSError as error:
        raise NoEditor(f"The editor {words[0]} could not be started: {cause(error)}.") from error
