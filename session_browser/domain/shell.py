"""Writes a command line for a person to paste into a shell."""

import re
from collections.abc import Sequence

from session_browser.domain import paths
from session_browser.domain.errors import Invalid
from session_browser.domain.text import visible

_PLAIN_POSIX = re.compile(r"[\w/-][\w/.:=-]*", re.ASCII)
_PLAIN_POWERSHELL = re.compile(r"-{0,2}[A-Za-z][\w-]*", re.ASCII)
_POWERSHELL_QUOTE = re.compile("['\u2018-\u201b]")  # it takes curly quotes for straight ones
_BREAKS = re.compile("[\t\n\u2028\u2029]")


def command_line(command: Sequence[str], folder: str | None, *, powershell: bool) -> str:
    """One line that runs `command` in `folder`, and runs nothing if that cannot be entered."""
    # A terminal acts on a pasted control character before the shell sees the quotes around it.
    if any(visible(word) != word or _BREAKS.search(word) for word in (*command, folder or "")):
        raise Invalid("The folder or the command holds a control character, so it is not safe to paste.")
    if folder is not None and not paths.is_absolute(folder):
        raise Invalid("The session’s folder is not a full path. Attach it to its project’s folder first.")
    if powershell:
        run = " ".join(map(quote_for_powershell, command))
        run = f"& {run}" if run.startswith("'") else run
        return (
            f"Set-Location -LiteralPath {quote_for_powershell(folder)}; if ($?) {{ {run} }}"
            if folder
            else run
        )
    run = " ".join(map(_quote_for_posix, command))
    return f"cd {_quote_for_posix(folder)} && {run}" if folder else run


def _quote_for_posix(word: str) -> str:
    """Unlike `shlex.quote`, it keeps backslashes out of the quotes, where fish would act on them."""
    if _PLAIN_POSIX.fullmatch(word):
        return word
    return "'" + re.sub(r"['\\]", lambda found: f"'\\{found[0]}'", word) + "'"


def quote_for_powershell(word: str) -> str:
    if _PLAIN_POWERSHELL.fullmatch(word):
        return word
    return "'" + _POWERSHELL_QUOTE.sub(lambda found: found[0] * 2, word) + "'"
