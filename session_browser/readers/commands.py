"""Decides whether a shell command only reads, or may have changed files."""

import re
import shlex

from session_browser.domain.messages import Effects

_MAX_COMMAND_LENGTH = 2000
# None of these can write, whatever its options.
_READ_ONLY_PROGRAMS = frozenset(
    {
        "cat",
        "cd",
        "cut",
        "diff",
        "du",
        "echo",
        "grep",
        "head",
        "ls",
        "nl",
        "pwd",
        "stat",
        "tail",
        "wc",
        "which",
    }
)
_READ_ONLY_GIT_VERBS = frozenset({"blame", "diff", "log", "ls-files", "rev-parse", "show", "status"})
_HARMLESS_REDIRECTION = re.compile(r"\d?>\s*/dev/null(?![^\s;|&])|2>&1(?![^\s;|&])")
_SUBSTITUTION_OR_REDIRECTION = re.compile(r"[`>\n]|[$<]\(")
_SED_PRINT = re.compile(r"[\d,$]+p")
_SEPARATORS = frozenset({"|", "||", "&&", ";", "&"})


def command_effects(command: str) -> Effects:
    """`NONE` only for a command that certainly wrote nothing, so that warnings stay worth reading."""
    command = _HARMLESS_REDIRECTION.sub("", command.strip())
    if len(command) > _MAX_COMMAND_LENGTH or _SUBSTITUTION_OR_REDIRECTION.search(command):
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


def _is_known_program(program: str) -> bool:
    return program in _READ_ONLY_PROGRAMS or program in ("git", "rg", "sed")


def _only_reads(words: list[str]) -> bool:
    match words:
        case ["git", verb, *options]:
            return verb in _READ_ONLY_GIT_VERBS and not any(option.startswith("--out") for option in options)
        case ["rg", *options]:
            return not any(option.startswith("--pre") for option in options)
        case ["sed", "-n", script, *files]:
            return bool(_SED_PRINT.fullmatch(script)) and not any(name.startswith("-") for name in files)
        case _:
            return bool(words) and words[0] in _READ_ONLY_PROGRAMS
