"""An agent's own settings, changed without disturbing anything else in them."""

import json
import os
import re
import stat
from typing import Any

from session_browser import files
from session_browser.domain.errors import Invalid, WriteFailed
from session_browser.domain.text import decode, encoding_of

_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class SettingsFile:
    """JSON or TOML. Saving keeps their indentation, line ends, encoding and mode."""

    def __init__(self, path: str) -> None:
        self.path, self._is_toml = path, path.endswith(".toml")
        self._original = self._read()
        try:
            self._text = decode(self._original or b"", errors="strict")
            values = self._parsed()
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"is not valid {'TOML' if self._is_toml else 'JSON'} ({error})") from error
        if not isinstance(values, dict):
            raise self.refusal("does not hold a JSON object")
        self.values: dict[str, Any] = values

    def _parsed(self) -> object:
        if self._is_toml:
            import tomlkit  # keeps comments and layout

            return tomlkit.parse(self._text)
        values = (
            json.loads(self._text, object_pairs_hook=_reject_duplicate_keys) if self._text.strip() else {}
        )
        json.dumps(values, allow_nan=False)
        return values

    def refusal(self, reason: str) -> Invalid:
        return Invalid(f"{self.path} {reason}. It was not changed; fix it and try again.")

    def save(self) -> None:
        target = os.path.realpath(self.path)  # a link stays a link
        try:
            if self._read() != self._original:
                raise WriteFailed(f"{self.path} was changed by another program just now. Try again.")
            mode = 0o600 if self._original is None else stat.S_IMODE(os.stat(target).st_mode)
            if not mode & stat.S_IWUSR:
                raise WriteFailed(f"{self.path} is read-only. It was not changed.")
            files.make_private_folder(os.path.dirname(target))
            with files.atomic_write(target, mode=mode) as file:
                file.write(self._encoded())
        except OSError as error:
            raise WriteFailed(
                f"{self.path} cannot be written: {error.strerror}. It was not changed."
            ) from error

    def _read(self) -> bytes | None:
        try:
            return files.read(self.path)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self.refusal(f"cannot be read: {error.strerror}") from error

    def _encoded(self) -> bytes:
        if self._is_toml:
            import tomlkit

            return tomlkit.dumps(self.values).encode(encoding_of(self._original or b""))
        indent = _INDENT.search(self._text)
        text = json.dumps(self.values, indent=indent[0] if indent else 2, ensure_ascii=False)
        text = _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        text += "" if self._text.endswith("}") else "\n"
        text = text.replace("\n", "\r\n") if "\r\n" in self._text else text
        return text.encode(encoding_of(self._original or b""))


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")  # writing it back would lose one
    return values
