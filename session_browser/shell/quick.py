"""Recognises the simplest commands that only read.

Import asks of every command, and parsing them all would slow it.
"""

import re
import shlex
from functools import cache

from session_browser.domain import paths
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.shell import programs
from session_browser.shell.programs import Does

_MAX_COMMAND_LENGTH = 2000
_SHELL = re.compile(r"(?:^|[/\\])(?:(?:ba|z|da|k)?sh|pwsh|powershell|cmd)(?:\.exe)?$", re.I)
_SCRIPT_FLAGS = ("-lc", "-c", "-command", "/c")
_HARMLESS_REDIRECTION = re.compile(r"\d?>\s*/dev/null(?![^\s;|&])|2>&1(?![^\s;|&])")
_SUBSTITUTION_OR_REDIRECTION = re.compile(r"[`>\n]|[$<]\(")
_GIT_READERS = frozenset({"blame", "diff", "log", "ls-files", "rev-parse", "show", "status"})
_PLAIN_START = re.compile(r"([\w./-]+)(?: |$)")
_SED_PRINT = re.compile(r"[\d,$]+p")
_SEPARATORS = frozenset({"|", "||", "&&", ";", "&"})


def command_text(command: object) -> str | None:
    """The command as it would be typed, without the shell that was asked to run it."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else None
    words = [str(word) for word in command]
    if len(words) > 2 and _SHELL.search(words[0]) and words[-2].lower() in _SCRIPT_FLAGS:
        return words[-1]
    return shlex.join(words)


def line_of(tool: ToolCall) -> str | None:
    """The shell line that a call ran, where its arguments have one."""
    if tool.action is not Action.RUN or not isinstance(given := tool.arguments, dict):
        return None
    if isinstance(several := given.get("commands"), list):
        return "\n".join(command_text(each) or "$_" for each in several)
    return command_text(given.get("cmd") or given.get("command") or given.get("CommandLine"))


def folder_of(tool: ToolCall, workspace: str) -> str:
    """Where a call that has a line ran it."""
    given = (tool.arguments.get(name) for name in ("workdir", "cwd", "Cwd", "cd", "dir_path", "directory"))
    return paths.absolute(next((each for each in given if each and isinstance(each, str)), "."), workspace)


def command_effects(command: str) -> Effects:
    """`NONE` only for a command that certainly wrote nothing, so that warnings stay worth reading."""
    command = _HARMLESS_REDIRECTION.sub("", command.strip())
    if len(command) > _MAX_COMMAND_LENGTH or _SUBSTITUTION_OR_REDIRECTION.search(command):
        return Effects.UNRECORDED
    if (first := _PLAIN_START.match(command)) and not _is_known_program(first[1]):
        return Effects.UNRECORDED
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    try:
        for word in lexer:
            if word not in _SEPARATORS:
                words.append(word)
                if not word.strip("()|&;<") or not _is_known_program(words[0]):
                    return Effects.UNRECORDED
            elif _only_reads(words):
                words = []
            else:
                return Effects.UNRECORDED
    except ValueError:
        return Effects.UNRECORDED
    return Effects.NONE if _only_reads(words) else Effects.UNRECORDED


@cache
def _plain_readers() -> frozenset[str]:
    """Programs that cannot write, whatever their options."""
    known = programs.table()
    readers = {name for name, does in known.does.items() if does is Does.READ and " " not in name}
    has_subcommands = {name.split()[0] for name in known.does if " " in name}
    return frozenset(readers - has_subcommands - known.options.keys() - known.outputs.keys())


def _is_known_program(program: str) -> bool:
    return program in _plain_readers() or program in ("git", "rg", "sed")


def _only_reads(words: list[str]) -> bool:
    match words:
        case ["git", verb, *options]:
            return verb in _GIT_READERS and not any(option.startswith("--out") for option in options)
        case ["rg", *options]:
            return not any(option.startswith("--pre") for option in options)
        case ["sed", "-n", script, *files]:
            return bool(_SED_PRINT.fullmatch(script)) and not any(name.startswith("-") for name in files)
        case _:
            return bool(words) and words[0] in _plain_readers()
