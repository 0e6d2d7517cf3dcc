"""The user's `settings.json`, which the window and the command line share."""

import json
import os
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from session_browser.domain.errors import Invalid, WriteFailed
from session_browser.files import atomic_write


def file() -> Path:
    return user_config_path("session-browser", appauthor=False) / "settings.json"


def value(key: str) -> Any:
    return read().get(key)


def texts(key: str) -> list[str]:
    found = value(key)
    if found is None:
        return []
    if not (isinstance(found, list) and all(isinstance(each, str) and "\0" not in each for each in found)):
        raise Invalid(f'"{key}" in {file()} must be a list of texts.')
    return found


def save(**values: object) -> None:
    """An empty value removes its key. Other settings are kept."""
    before = read()
    after = {key: each for key, each in (before | values).items() if each or key not in values}
    if after == before:
        return
    try:
        target = Path(os.path.realpath(file()))  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as stream:
            stream.write(json.dumps(after, indent=2).encode() + b"\n")
    except OSError as error:
        raise WriteFailed(f"{file()} could not be saved, and is as it was: {error.strerror}.") from error


def read() -> dict[str, Any]:
    try:
        settings = json.loads(file().read_bytes().strip() or b"{}")
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise Invalid(f"{file()} cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{file()} is not valid JSON ({error}). Fix it or delete it.") from error
    if not isinstance(settings, dict):
        raise Invalid(f"{file()} must hold a JSON object. Fix it or delete it.")
    return settings
