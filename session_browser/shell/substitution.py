"""The `s/old/new/` scripts of sed and perl, replayed to see whether they explain a change."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

_SCRIPT = re.compile(
    r"\s*s([^\w\s\\])((?:\\.|(?!\1)[^\\])*+)\1((?:\\.|(?!\1)[^\\])*+)\1([gIi]*)\s*(?:;|$|(?<=\n))", re.DOTALL
)
_PATTERN_PIECE = re.compile(r"\[\[:[<>]:\]\]|\[\^?+\]?+(?:\[:\w+:\]|[^\]])*+\]|\\.|.", re.DOTALL)
_SED_REFERENCE = re.compile(rb"\\(?P<group>\d)|\\(?P<escaped>.)|&", re.DOTALL)
_PERL_REFERENCE = re.compile(rb"[$\\]\{?(?P<group>\d)\}?|\\(?P<escaped>.)|\$&", re.DOTALL)
_ESCAPES = {b"n": b"\n", b"t": b"\t"}


class Substitution(NamedTuple):
    pattern: Any  # compiled by RE2, whose time is linear whatever a transcript holds
    replace: Callable[[Any], bytes]
    everywhere: bool

    def apply(self, line: bytes) -> bytes:
        text = line.removesuffix(b"\n")
        result: bytes = self.pattern.sub(self.replace, text, count=0 if self.everywhere else 1)
        return result + line[len(text) :]


def parse(script: str, *, extended: bool, perl: bool) -> list[Substitution] | None:
    """None unless the script consists of plain substitutions."""
    import re2

    options = re2.Options()
    options.log_errors = False
    found, at = [], 0
    while at < len(script):
        if (match := _SCRIPT.match(script, at)) is None:
            return None
        delimiter, pattern, replacement, flags = match.groups()
        pieces = (
            _translated(piece, delimiter, extended or perl) for piece in _PATTERN_PIECE.findall(pattern)
        )
        try:
            compiled = re2.compile(("(?i)" * ("i" in flags.lower()) + "".join(pieces)).encode(), options)
        except re2.error:
            return None
        found.append(Substitution(compiled, _replacer(replacement.encode(), perl), "g" in flags))
        at = match.end()
    return found or None


def _translated(piece: str, delimiter: str, extended: bool) -> str:
    if piece in (r"\<", r"\>", "[[:<:]]", "[[:>:]]"):
        return r"\b"
    if piece == "\\" + delimiter:
        return re.escape(delimiter)
    if not extended and len(piece) <= 2 and piece[-1] in "(){}+?|":  # a backslash means the opposite
        return piece[1:] or "\\" + piece
    return piece


def _replacer(template: bytes, perl: bool) -> Callable[[Any], bytes]:
    def replace(match: Any) -> bytes:
        def expand(reference: re.Match[bytes]) -> bytes:
            if escaped := reference["escaped"]:
                return _ESCAPES.get(escaped, escaped)
            number = int(reference["group"] or 0)
            return (match.group(number) if number <= len(match.groups()) else None) or b""

        return (_PERL_REFERENCE if perl else _SED_REFERENCE).sub(expand, template)

    return replace
