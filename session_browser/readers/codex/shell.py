"""What can be told from the words of a shell command."""

import re
import shlex
from typing import NamedTuple

_SHELL = re.compile(r"(?:^|[/\\])(?:(?:ba|z|da|k)?sh|pwsh|powershell|cmd)(?:\.exe)?$", re.I)
_SCRIPT_FLAGS = ("-lc", "-c", "-command", "/c")
_EXPANDED = re.compile(r"[$`*?\[{~<>|&;()\\\n]")
_RANGE = re.compile(r"(\d{1,9}),(\d{1,9})p")


class Read(NamedTuple):
    path: str
    first: int = 1
    last: int | None = None


def command_text(command: object) -> str | None:
    """The command as it would be typed, without the shell that was asked to run it."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else None
    words = [str(word) for word in command]
    if len(words) > 2 and _SHELL.search(words[0]) and words[-2].lower() in _SCRIPT_FLAGS:
        return words[-1]
    return shlex.join(words)


def _literal_words(command: str) -> list[str]:
    """The words of a command in which the shell has nothing to expand or redirect, else none."""
    if len(command) > 2000 or _EXPANDED.search(command.strip()):
        return []
    try:
        return shlex.split(command)
    except ValueError:
        return []


def plain_read(command: str) -> Read | None:
    """The file and lines, if the command does nothing but print them."""
    match _literal_words(command) if command.startswith(("cat ", "sed ")) else []:
        case ["cat", path] if not path.startswith("-"):
            return Read(path)
        case ["sed", "-n", script, path] if (lines := _RANGE.fullmatch(script)) and not path.startswith("-"):
            return Read(path, int(lines[1]), int(lines[2]))
    return None


def removed_paths(command: str) -> list[str]:
    """The files that a command certainly removed, given that it succeeded."""
    match _literal_words(command) if command.startswith(("rm ", "git rm ")) else []:
        case ["rm", *words] | ["git", "rm", *words]:
            harmless = all(word in ("-f", "-r", "-rf", "--") for word in words if word.startswith("-"))
            return [word for word in words if not word.startswith("-")] if harmless else []
    return []
