"""A query's terms, and the words that count as each: other forms, parts of names, and near spellings."""

import re
import unicodedata
from collections.abc import Iterator
from string import ascii_lowercase

from msgspec import Struct

from session_browser.domain.text import valid
from session_browser.store.text_index import PLAIN_LETTERS, THAI_MARKS, has_unspaced, spaced

_TERM = re.compile(r'"([^"]*)"|“([^”]*)”|(\S+)')
WORD = re.compile(rf"[^\W_]+|[{THAI_MARKS}]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_MOST_TERMS, _MOST_WORDS = 30, 60
_SHORTEST_STEM = 3
_ENDINGS = (
    "ations",
    "ation",
    "ments",
    "ment",
    "ings",
    "ing",
    "ions",
    "ion",
    "ure",
    "ers",
    "er",
    "ed",
    "es",
    "ly",
    "s",
    "e",
)
_FILLERS = frozenset(
    "a about an and are as at be but by did do for from had has have how i in is it its me my of on or our "  # noqa: SIM905
    "that the this to was we were what when where which why with you".split()
)


class _Unaccented(dict[int, int]):
    def __missing__(self, code: int) -> int:
        base = unicodedata.normalize("NFD", chr(code))[0]
        self[code] = result = ord(base) if base.isascii() else code
        return result


UNACCENTED = _Unaccented(PLAIN_LETTERS)


class Term(Struct, frozen=True):
    typed: str
    words: tuple[str, ...]  # which must stand in a row
    quoted: bool = False
    prefix: bool = False  # its last word may go on
    unfinished: bool = False  # it ends the text, and so may be a prefix

    @property
    def is_filler(self) -> bool:
        return not (self.quoted or self.prefix) and self.typed.lower() in _FILLERS

    @property
    def is_plain(self) -> bool:
        """One word, which may have other forms and spellings."""
        return len(self.words) == 1 and self.words[0].isalpha() and not (self.quoted or self.prefix)

    @property
    def humps(self) -> list[str]:
        """The parts of a camelCase name, or nothing."""
        parts = _HUMP.split(self.words[0].translate(UNACCENTED)) if self.is_plain else []
        return [part.lower() for part in parts] if len(parts) > 1 else []

    def phrase(self, *, prefix: bool) -> str:
        """Only words reach SQLite, and in quotes, so nothing that a person types is syntax."""
        return f'"{" ".join(self.words)}"{"*" * prefix}'

    def pattern(self, *, prefix: bool) -> str:
        """Finds it in unaccented text."""
        words = (re.escape(word.translate(UNACCENTED)) for word in self.words)
        if self.quoted and not has_unspaced("".join(self.words)):
            return r"(?i:(?<![a-z0-9])" + r"[\W_]+".join(words) + r"(?![a-z0-9]))"
        return bounded(r"[\W_]*".join(words), self.words[0], "" if prefix else self.words[-1])


def bounded(pattern: str, first: str, last: str) -> str:
    """Whole words, or whole parts of a name. Scripts without spaces have no such bounds."""
    start = "" if has_unspaced(first[:1]) else r"(?:(?<![A-Za-z0-9])|(?=[A-Z])(?:(?<![A-Z])|(?=.[a-z])))"
    end = (
        ""
        if not last or has_unspaced(last[:1])
        else r"(?:(?![A-Za-z0-9])|(?<=[a-z])(?=[A-Z])|(?=[A-Z][a-z]))"
    )
    return f"{start}(?i:{pattern}){end}"


def terms_of(text: str) -> list[Term]:
    text = unicodedata.normalize("NFC", valid(text))
    terms = []
    for match in _TERM.finditer(text):
        if words := WORD.findall(spaced(match[0]))[:_MOST_WORDS]:
            is_bare = bool(match[3])
            unfinished = (
                is_bare and match.end() == len(text) and len(words[-1]) > 1 and text.endswith(words[-1])
            )
            terms.append(
                Term(match[0], tuple(words), not is_bare, is_bare and match[0].endswith("*"), unfinished)
            )
    return terms[:_MOST_TERMS]


def forms_of(word: str) -> list[str]:
    """The word first, and then all that English could make of its stem. The index says which of them exist.

    Stemming the index instead would slow every import, and leave a quoted phrase no way to be strict.
    """
    word = word.translate(UNACCENTED).lower()
    if len(word) < _SHORTEST_STEM or not word.isascii():
        return [word]
    plain = re.sub(r"(?<=..[^aeiou])i(?:es|ed|er|cations?)$", "y", word)
    cut = (plain.removesuffix(each) for each in _ENDINGS if plain.endswith(each) and not plain.endswith("ss"))
    # Maybe several, since "migration" is "migrat" with an ending and "configuration" is "configur" with one.
    stems = [
        each for each in cut if len(each) >= _SHORTEST_STEM + (each[-1:] in "aeiou" and each + "s" != plain)
    ]
    forms = [word]
    for stem in stems[: 3 if word.endswith("ations") else 2 if word.endswith("ation") else 1] or [plain]:
        is_doubled = stem[-1] == stem[-2] and stem[-1] not in "lsfz" and len(stem) > _SHORTEST_STEM
        single = stem[:-1] if is_doubled else stem
        # A short stem with a long ending is mostly another word: "stat" and "station".
        endings = _ENDINGS if len(stem) > 4 else ("ing", "ed", "es", "s", *"e" * (stem != word))
        forms += [stem, single, single + "s", *(stem + each for each in endings)]
        forms += [single + single[-1] + each for each in ("ing", "ed", "er")]
        forms += [stem[:-1] + each for each in ("ies", "ied", "ier", "ication") if stem[-1] == "y"]
    return list(dict.fromkeys(forms))


def near_spellings(word: str) -> Iterator[str]:
    """With one letter dropped, swapped with the next, changed or added."""
    letters = sorted({*ascii_lowercase, *word})
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        yield from (head + letter + rest for letter in letters for rest in (tail, tail[1:]))
