"""The installed program with which a session can go on: in a terminal, or in our window."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from typing import NamedTuple

from session_browser.domain.errors import Invalid
from session_browser.domain.text import printable
from session_browser.locations import find_program
from session_browser.readers.registry import reader_of
from session_browser.store.models import Session

# Quotes cannot stop a client from taking a leading dash for an option, nor a Windows batch file from
# parsing its arguments again. So an id has to look like one.
_ID = re.compile(r"\w[\w.:-]*", re.ASCII)
# Each agent's commands that speak the Agent Client Protocol.
_PROTOCOL = {
    "claude-code": ("claude-agent-acp", "claude-code-acp"),
    "codex": ("codex-acp",),
    "gemini-cli": ("gemini --acp",),
    "opencode": ("opencode acp",),
    "kilo": ("kilo acp",),
    "copilot-cli": ("copilot --acp",),
    "qwen-code": ("qwen --acp",),
    "kimi": ("kimi acp",),
    "goose": ("goose acp",),
    "mistral-vibe": ("vibe-acp",),
}
# The options before a first prompt, for the clients that take one and stay interactive.
_PROMPT = {
    "claude-code": (),
    "codex": (),
    "pi": (),
    "gemini-cli": ("-i",),
    "qwen-code": ("-i",),
    "copilot-cli": ("-i",),
}
_TERMINALS = (
    *("xdg-terminal-exec", "gnome-terminal --", "konsole -e", "kitty", "alacritty -e"),
    *("wezterm start --", "foot", "x-terminal-emulator -e", "xterm -e"),
)
_LONGEST_PROMPT = 30_000  # characters; one argument holds 128 KB


class Way(NamedTuple):
    words: list[str]
    in_terminal: bool


def resume_command(session: Session) -> list[str]:
    """Empty if its agent has none."""
    reader = None if session.native else reader_of(session.agent)
    return (reader.resume_command(session.own_id) if reader else None) or []


def require_safe_id(session: Session) -> None:
    if not _ID.fullmatch(session.own_id):
        raise Invalid("This session’s id is not safe to put in a command, so nothing was copied or started.")


def own_ways(session: Session) -> list[Way]:
    """Those of the session's own agent that are installed."""
    if session.machine:
        return []
    resumes = [Way(words, True)] if (words := resume_command(session)) and _terminal() is not None else []
    speaks = [Way(text.split(), False) for text in _PROTOCOL.get(session.agent, ())]
    return [way for way in (*resumes, *speaks) if find_program(way.words[0])]


def _terminal() -> list[str] | None:
    if sys.platform == "win32":
        return []
    chosen = [f"{name} -e"] if (name := os.environ.get("TERMINAL")) else []
    known = ["open -a Terminal"] if sys.platform == "darwin" else [*chosen, *_TERMINALS]
    return next((words for words in map(str.split, known) if find_program(words[0])), None)


def open_terminal(session: Session, folder: str, prompt: str) -> bool:
    """Resumes the session in its own client. Gives whether that could be handed the prompt."""
    require_safe_id(session)
    name, *words = resume_command(session)
    program, terminal = find_program(name), _terminal()
    if program is None or terminal is None:
        raise Invalid(f"{name} or a terminal is no longer installed.")
    # A batch file would parse the prompt, and a client takes some first signs for an option or a command.
    fits = (
        session.agent in _PROMPT
        and sys.platform != "win32"
        and prompt[:1].isalpha()
        and " " in prompt
        and len(prompt) < _LONGEST_PROMPT
    )
    words = [program, *words, *([*_PROMPT[session.agent], printable(prompt)] if fits else ())]
    try:
        if sys.platform == "win32":
            process = subprocess.Popen(words, cwd=folder, creationflags=subprocess.CREATE_NEW_CONSOLE)
        else:
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(
                [*terminal, _script(words, folder)],
                stdin=quiet,
                stdout=quiet,
                stderr=quiet,
                start_new_session=True,
            )
    except OSError as error:
        raise Invalid(f"The terminal could not be started: {error.strerror}.") from error
    threading.Thread(target=process.wait, name="terminal", daemon=True).start()
    return fits


def _script(words: list[str], folder: str) -> str:
    """Terminals differ in how they take arguments, but each can run one file. This one removes itself."""
    descriptor, path = tempfile.mkstemp(prefix="session-browser-", suffix=".command")
    with open(descriptor, "wb") as file:
        file.write(
            os.fsencode(
                f'#!/bin/sh\nrm -f -- "$0"\ncd -- {shlex.quote(folder)} && exec {shlex.join(words)}\n'
            )
        )
    os.chmod(path, 0o700)
    return path
