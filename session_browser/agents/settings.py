"""The agent's command. Only the user's own settings name it, so that no request can choose a program."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from session_browser.domain.errors import Invalid, WriteFailed

_KEY = "agent_command"


def agent_command() -> list[str] | None:
    """The program and its arguments, or None if no agent is set up."""
    words = _read().get(_KEY)
    if words is None or words == []:
        return None
    if not _is_command(words):
        raise Invalid(f'"{_KEY}" in {_file()} must be a list of words, such as ["opencode", "acp"].')
    return list(words)


def set_agent_command(words: list[str] | None) -> None:
    """None, or no words, removes the command. Other settings are kept."""
    if words and not _is_command(words):
        raise Invalid("An agent’s command is a list of words that starts with a program.")
    settings = _read()
    if words:
        settings[_KEY] = words
    elif settings.pop(_KEY, None) is None:
        return
    try:
        _replace(Path(os.path.realpath(_file())), json.dumps(settings, indent=2) + "\n")
    except OSError as error:
        raise WriteFailed(f"{_file()} could not be saved, and is as it was: {error.strerror}.") from error


def _file() -> Path:
    return user_config_path("session-browser", appauthor=False) / "settings.json"


def _is_command(words: object) -> bool:
    return (
        isinstance(words, list)
        and all(isinstance(word, str) and "\0" not in word for word in words)
        and bool(words[0].strip())
    )


def _read() -> dict[str, Any]:
    try:
        settings = json.loads(_file().read_bytes().strip() or b"{}")
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise Invalid(f"{_file()} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{_file()} is not valid JSON ({error}). Mend it or delete it.") from error
    if not isinstance(settings, dict):
        raise Invalid(f"{_file()} must hold a JSON object. Mend it or delete it.")
    return settings


def _replace(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=file.parent, prefix=".settings-")
    try:
        with open(handle, "w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(handle)
        os.replace(temporary, file)
    finally:
        Path(temporary).unlink(missing_ok=True)
