"""Gives a failed run its code and its closing message."""

import re

from session_browser.domain.text import valid

TIMEOUT = "ENGINE_TIMEOUT"
_OTHER = "ENGINE_DISPATCH_FAILED"
_LONGEST, _CUT = 500, "...<truncated>"
_PHRASES = {
    "OS_MISMATCH": (
        "os error 3",
        "system cannot find the path specified",
        "cannot find path",
        "is not recognized as an internal or external command",
        "no such file or directory",
        "command not found",
    ),
    "RATE_LIMIT_EXCEEDED": ("rate limit", "too many requests", "429"),
    "CONTEXT_LENGTH_EXCEEDED": ("context length", "max tokens", "token limit"),
    "AUTHENTICATION_ERROR": (
        "unauthorized",
        "authentication",
        "user not found",
        "invalid api key",
        "401",
        "403",
    ),
    "PROVIDER_SERVER_ERROR": (
        "provider_server_error",
        "internal server error",
        "provider stream chunk error",
        "json error injected into sse stream",
    ),
    "TOOL_SCHEMA_INVALID": ("invalid_function_parameters", "array schema missing items"),
}


def _contains(phrase: str, text: str) -> bool:
    """A number counts only whole."""
    before, after = r"(?<!\d)" * phrase[0].isdigit(), r"(?!\d)" * phrase[-1].isdigit()
    return re.search(before + re.escape(phrase) + after, text, re.I) is not None


def code_of(text: str) -> str:
    return next(
        (code for code, phrases in _PHRASES.items() if any(_contains(phrase, text) for phrase in phrases)),
        _OTHER,
    )


def shortened(text: str) -> str:
    text = valid(text)
    return text if len(text) <= _LONGEST else text[:_LONGEST] + _CUT
