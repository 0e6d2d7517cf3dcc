"""The patterns to look for. Of detect-secrets we take only those: its online checks never run."""

import base64
import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import re2
from detect_secrets.plugins import (
    artifactory,
    aws,
    azure_storage_key,
    discord,
    github_token,
    gitlab_token,
    jwt,
    mailchimp,
    openai,
    private_key,
    pypi_token,
    sendgrid,
    slack,
    square_oauth,
    stripe,
    telegram_token,
    twilio,
)

from session_browser.export.masking.custom import CustomPatterns, compiled
from session_browser.export.masking.mask import HOME
from session_browser.locations import resource

OWN = "own-pattern"
# The library only has to detect a token, so its patterns may stop short of the end.
_TO_ITS_END, _WORD, _AS_IT_IS = r"({}[\w-]*)", r"\b({})\b", "{}"
_AWS_ID, _AWS_SECRET = aws.AWSKeyDetector.denylist
_LIBRARY = (
    ("artifactory-token", artifactory.ArtifactoryDetector.denylist[:1], _AS_IT_IS),
    ("aws-key", [_AWS_ID], _TO_ITS_END),
    ("aws-key", [_AWS_SECRET], _AS_IT_IS),
    ("azure-key", azure_storage_key.AzureStorageKeyDetector.denylist, _AS_IT_IS),
    ("discord-token", discord.DiscordBotTokenDetector.denylist, r"\b" + _TO_ITS_END),
    ("github-token", github_token.GitHubTokenDetector.denylist, _TO_ITS_END),
    ("gitlab-token", gitlab_token.GitLabTokenDetector.denylist, _TO_ITS_END),
    ("jwt", jwt.JwtTokenDetector.denylist, _TO_ITS_END),
    ("mailchimp-key", mailchimp.MailchimpDetector.denylist, _WORD),
    ("api-key", openai.OpenAIDetector.denylist, _TO_ITS_END),
    ("pypi-token", pypi_token.PypiTokenDetector.denylist, _TO_ITS_END),
    ("sendgrid-key", sendgrid.SendGridDetector.denylist, _TO_ITS_END),
    ("slack-token", slack.SlackDetector.denylist, _TO_ITS_END),
    ("square-key", square_oauth.SquareOAuthDetector.denylist, _TO_ITS_END),
    ("stripe-key", stripe.StripeDetector.denylist, _TO_ITS_END),
    ("telegram-token", telegram_token.TelegramBotTokenDetector.denylist, _TO_ITS_END),
    ("twilio-key", twilio.TwilioKeyDetector.denylist, _WORD),
)
_FOR_RE2 = {
    r"(?!\w)": "",
    "{50,1024}": "{50,}",
    r'(?:\s|=|:|"|^)AKC': r"\bAKC",  # these two would take the separators along
    r'(?:\s|"|$)': r"\b",
}
_NAME = r"[\pL\pN_](?:[\pL\pN_.@-]*[\pL\pN_])?"
_PATH_START = r"(?:^|[^\w.~)\]}-]|\\[nrt]|\s-[A-Z]|\s[ab]|(?m:^)-)"
_HOMES = (
    rf"(?i)(?:\b|\\[nrt])([a-z](?::|%3A)[\\/]+Users[\\/]+(?:{_NAME} {_NAME})+)[\\/]",
    rf"(?i)(?:\b|\\[nrt])([a-z](?::|%3A)[\\/]+Users[\\/]+{_NAME})",
    rf"{_PATH_START}((?:/var|/usr|/mnt/[a-z]|/[a-z])?/(?:home|Users)/{_NAME})",
    rf"{_PATH_START}(/root)/",
    r"[\\/]((?:[A-Za-z]-)?-(?:home|Users)-\w+)",  # agents name folders after a project's path
)
_LONGEST_KEY = 16_000
_KEY_LINE = re.compile(rb"[A-Za-z0-9+/]{40,}={0,2}")
_KEY_END = re.compile(rb"-----END|BEGIN |PuTTY-User-Key")
_BLOB = re.compile(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{200,}={0,2}")
_CODE = re.compile(rb"[$%*/~.].*|.*[(\[]|[A-Za-z_]+\d{0,3}(?:[._][A-Za-z_]+\d{0,3})+|[a-z]+(?:32|64|128)")
_LETTER, _DIGIT = re.compile(rb"[A-Za-z]"), re.compile(rb"\d")


class MatchKind(Enum):
    """What a match means."""

    CERTAIN = auto()
    LIKELY = auto()
    KEY_HEADER = auto()  # the secret follows it
    BASE64 = auto()  # a secret if it decodes to one


class Rule(NamedTuple):
    kind: str
    pattern: str
    reading: MatchKind = MatchKind.CERTAIN


def rules(own: CustomPatterns) -> Iterator[Rule]:
    for kind, patterns, frame in _LIBRARY:
        for each in patterns:
            text = each.pattern
            for old, new in _FOR_RE2.items():
                text = text.replace(old, new)
            yield Rule(kind, "(?i)" * bool(each.flags & re.IGNORECASE) + frame.format(text))
    headers = [each.pattern for each in private_key.PrivateKeyDetector.denylist]
    yield Rule("private-key", "|".join([*headers, "BEGIN [A-Z]+ PRIVATE KEY"]), MatchKind.KEY_HEADER)
    ours = tomllib.loads(resource("export", "secrets.toml").read_text(encoding="utf-8"))
    for reading in (MatchKind.CERTAIN, MatchKind.LIKELY):
        for kind, texts in ours[reading.name.lower()].items():
            yield from (Rule(kind, text, reading) for text in texts)
    yield Rule("encoded-secret", r"[A-Za-z0-9+/]{24,}={0,2}", MatchKind.BASE64)
    yield from (Rule(OWN, pattern) for pattern in own.patterns)
    yield from (Rule(HOME, pattern) for pattern in _HOMES)
    if len(home := own.home.rstrip("/\\")) > 1:
        yield Rule(HOME, rf"{_PATH_START}({re2.escape(home)})(?:$|[^\w-])")


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def looks_random(value: bytes) -> bool:
    """Rather than a word, a number, a path or a piece of code."""
    return bool(_LETTER.search(value) and _DIGIT.search(value) and not _CODE.fullmatch(value))


def key_lines(data: bytes) -> list[bytes]:
    return _KEY_LINE.findall(data)


class Scanner:
    """Finds the secrets in some bytes, in time that grows with their length alone."""

    def __init__(self, own: CustomPatterns) -> None:
        self._rules = [(rule, compiled(rule.pattern)) for rule in rules(own)]
        options = re2.Options()
        options.max_mem = 64 << 20
        self._any = re2.Set.SearchSet(options)  # one pass tells which few rules are worth running
        for rule, _ in self._rules:
            self._any.Add(rule.pattern)
        self._any.Compile()

    def spans(self, data: bytes, *, homes: bool = True, decode: bool = True) -> Iterator[Span]:
        """In no order; they may overlap."""
        found = list(self._matches(data, homes, decode))
        # In an image or a signature, some pattern is bound to match by chance.
        blobs = [match.span() for match in _BLOB.finditer(data)] if found else []
        for span in found:
            before = bisect_left(blobs, (span.start, 0)) - 1
            if before < 0 or span.end > blobs[before][1]:
                yield span

    def _matches(self, data: bytes, homes: bool, decode: bool) -> Iterator[Span]:
        for index in sorted(self._any.Match(data) or ()):
            rule, pattern = self._rules[index]
            if (rule.kind == HOME and not homes) or (rule.reading is MatchKind.BASE64 and not decode):
                continue
            for match in pattern.finditer(data):
                groups = (match.span(n) for n in range(1, pattern.groups + 1))
                start, end = next((span for span in groups if span[0] >= 0), None) or match.span()
                if rule.reading is MatchKind.KEY_HEADER:
                    yield from _key_body(data, end, rule.kind)
                elif start < end and self._confirms(rule.reading, data[start:end]):
                    yield Span(start, end, rule.kind)

    def _confirms(self, reading: MatchKind, value: bytes) -> bool:
        if reading is MatchKind.BASE64:
            return self._encodes_secret(value)
        return reading is MatchKind.CERTAIN or looks_random(value)

    def _encodes_secret(self, run: bytes) -> bool:
        run = run.rstrip(b"=")
        decoded = base64.b64decode(run[: len(run) - (len(run) % 4 == 1)] + b"==")
        try:
            decoded.decode()
        except UnicodeDecodeError:  # a hash or an image, in which a loose pattern would match by chance
            return False
        return any(self.spans(decoded, homes=False, decode=False))


def _key_body(data: bytes, start: int, kind: str) -> Iterator[Span]:
    """Its lines may be numbered, quoted or cut short."""
    stop = _KEY_END.search(data, start, start + _LONGEST_KEY)
    body = data[start : stop.start() if stop else start + _LONGEST_KEY]
    if stop and stop[0] == b"-----END" and re.search(rb"[A-Za-z0-9+/]{16}", body):
        yield Span(start + len(body) - len(body.lstrip(b"-")), stop.start(), kind)
    else:
        yield from (Span(start + m.start(), start + m.end(), kind) for m in _KEY_LINE.finditer(body))


@lru_cache(maxsize=2)
def scanner(own: CustomPatterns) -> Scanner:
    return Scanner(own)
