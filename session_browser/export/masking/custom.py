"""What the user wants masked besides the built-in rules."""

from pathlib import Path
from typing import Any, NamedTuple

from session_browser import settings
from session_browser.domain.errors import Invalid

PATTERNS = "mask_patterns"


class CustomPatterns(NamedTuple):
    patterns: tuple[str, ...] = ()
    home: str = ""  # it may lie where no rule expects one


def configured() -> CustomPatterns:
    return CustomPatterns(tuple(settings.texts(PATTERNS)), str(Path.home()))


def compiled(pattern: str) -> Any:
    """For UTF-8 bytes. RE2 takes linear time whatever the pattern and the text."""
    import re2

    options = re2.Options()
    options.log_errors, options.max_mem = False, 64 << 20
    try:
        found = re2.compile(pattern.encode(), options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise Invalid(f"The masking pattern “{pattern}” cannot be used: {reason}.") from None
    if found.fullmatch(b""):
        raise Invalid(f"The masking pattern “{pattern}” cannot be used: it matches empty text.")
    return found
