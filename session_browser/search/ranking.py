"""Finds the sessions that fit a query best. Its words may be spread over a session, or missing."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from session_browser.search.hits import MARKED, Hit, hit, search_words, snippet_of
from session_browser.search.query import Matcher, Query, word_matcher
from session_browser.search.terms import UNACCENTED, WORD, Term, bounded, forms_of, near_spellings, terms_of
from session_browser.store import feed, search, text_index
from session_browser.store.binding import database
from session_browser.store.bodies import BodyReader
from session_browser.store.filters import ANY_SESSION
from session_browser.store.search import Listed, Place
from session_browser.store.text_index import PART

HITS_OF_A_SESSION = 3
_BUDGET = 2000  # places read for a word. A commoner one is also looked up in each leading session
_LEADING = 25
_TRUNKS = ("", "main", "master")
_WEIGHTS = {"prompt": 1.0, "text": 0.75, "thinking": 0.5, "summary": 0.5}
_PATH, _EDIT, _OUTPUT = 1.0, 0.55, 0.35
_NAMED = 1.2  # the weight of a title or a remark
_BRIEF = 0.6  # a subagent's prompt is a model's words
_TOGETHER = 0.5  # for words that share a message
_SHORTEST_MENDED, _LONGEST_MENDED = 4, 30


class Group(NamedTuple):
    session: str  # our id. Its subagents' hits are among its own
    hits: list[Hit]  # the best few
    total: int
    is_sample: bool = False  # there may be more than `total`


@dataclass
class Results:
    groups: list[Group] = field(default_factory=list)
    has_more: bool = False
    missing: list[str] = field(default_factory=list)  # terms that no session has
    mended: dict[str, str] = field(default_factory=dict)
    is_complete: bool = True  # the index has caught up with the import
    matcher: Matcher | None = None

    @property
    def hits(self) -> list[Hit]:
        return [each for group in self.groups for each in group.hits]

    @property
    def notices(self) -> list[str]:
        said = [f"Searched for “{new}” in place of “{old}”." for old, new in self.mended.items()]
        said += [f"Not found: {', '.join(self.missing)}."] * bool(self.missing and self.groups)
        return said + ["The index is still being built, so this may be incomplete."] * (not self.is_complete)


class _Sought(NamedTuple):
    term: Term
    expression: str
    pattern: str
    needles: list[str]  # a text that has the term has one of these, in lower case


class _Label(NamedTuple):
    """A title, a branch, or something that a person wrote about a session."""

    session_id: int
    turn: int | None
    kind: str
    text: str


def grouped(hits: Iterable[Hit]) -> list[Group]:
    by_session = defaultdict(list)
    for each in hits:
        by_session[each.session].append(each)
    return [Group(session, own, len(own)) for session, own in by_session.items()]


def best_sessions(query: Query) -> Results:
    """`limit` counts hits. With no text but a file, they are that file's edits."""
    if terms := terms_of(query.text):
        return _Ranking(query).results([term for term in terms if not term.is_filler] or terms)
    hits = search_words(query)
    return Results(grouped(hits), len(hits) == query.limit)


class _Catalogue:
    """Every session and its labels. Few enough to look through, and the same for each key that is typed."""

    def __init__(self) -> None:
        self.sessions = search.listed()
        main = [each for each in self.sessions.values() if each.parent_id is None]
        self.labels = [_Label(each.id, None, "title", each.title) for each in main]
        self.labels += [
            _Label(each.id, None, "branch", each.branch) for each in main if each.branch not in _TRUNKS
        ]
        self.labels += [_Label(*each) for each in search.remarks() if each[0] in self.sessions]
        self.folded = [
            (text if text.isascii() else text.translate(UNACCENTED)).lower() for *_, text in self.labels
        ]


_catalogues: WeakKeyDictionary[object, tuple[int, _Catalogue]] = WeakKeyDictionary()


def _catalogue() -> _Catalogue:
    position, known = feed.latest(), _catalogues.get(database.obj)
    if known is None or known[0] != position:
        known = _catalogues[database.obj] = position, _Catalogue()
    return known[1]


class _Ranking:
    def __init__(self, query: Query) -> None:
        self._query, self._catalogue = query, _catalogue()
        self._sessions = self._catalogue.sessions
        ids = None if query.sessions == ANY_SESSION else query.sessions.session_ids()
        self._wanted, self._allowed = (
            query.row_filter._replace(session_ids=ids),
            None if ids is None else set(ids),
        )
        self._results = Results(is_complete=text_index.is_complete())
        # By session, then by place or label, then by term: its weight there.
        self._found: dict[int, dict[int | _Label, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
        self._roots: dict[int, int] = {}

    def _is_wanted(self, label: _Label) -> bool:
        query, time = self._query, self._sessions[label.session_id].updated_at or 0
        is_allowed = self._allowed is None or label.session_id in self._allowed
        return (
            is_allowed
            and not (query.kind or query.file)
            and (query.since or 0) <= time < (query.until or 2**62)
        )

    def results(self, terms: list[Term]) -> Results:
        sought, rarity, common = [self._resolved(term) for term in dict.fromkeys(terms)], [], []
        for number, each in enumerate(sought):
            places = search.places(each.expression, self._wanted, _BUDGET)
            holders = self._note_places(number, each, places) | self._note_labels(number, each)
            common += [number] * (len(places) >= _BUDGET)
            rarity.append(math.log(1.5 + len(self._sessions) / (len(holders) + len(places) / 50 + 1)))
            self._results.missing += [each.term.typed] * (not holders)
        required = {number for number, each in enumerate(sought) if each.term.quoted}
        if common and len(sought) > 1:
            for root in self._in_order(rarity, set())[:_LEADING]:
                for number in set(common).difference(*self._found[root].values()):
                    places = search.places_in(
                        sought[number].expression, self._wanted, self._sessions[root], HITS_OF_A_SESSION
                    )
                    self._note_places(number, sought[number], places)
        self._results.matcher = word_matcher(each.pattern for each in sought)
        self._group(self._in_order(rarity, required), rarity, is_sample=bool(common))
        return self._results

    def _resolved(self, term: Term) -> _Sought:
        if not term.is_plain:
            prefix = term.prefix or (term.unfinished and self._is_rare(term))
            return _Sought(
                term,
                term.phrase(prefix=prefix),
                term.pattern(prefix=prefix),
                [term.words[0].translate(UNACCENTED).lower()],
            )
        forms = forms_of(term.words[0])
        written = [f'"{mark}{form}"' for mark in ("", PART) for form in forms]
        options = [each for each, count in zip(written, search.frequencies(written, 1), strict=True) if count]
        patterns = [bounded("|".join(map(re.escape, forms)), forms[0], forms[0])]
        if humps := [each for each in term.humps if len(each) > 2]:
            inside = " AND ".join(f'"{PART}{each}"' for each in humps)
            options += [f"({inside})"] * (len(humps) > 1 and search.frequencies([inside], 1)[0])
        start = term.phrase(prefix=True)
        if term.unfinished and self._is_rare(term) and search.frequencies([start], 1)[0]:
            options.append(start)
        patterns += [term.pattern(prefix=True)] * term.unfinished
        stems = [
            each for each in forms if not any(other != each and each.startswith(other) for other in forms)
        ]
        sought = _Sought(term, " OR ".join(options or written[:1]), "|".join(patterns), stems)
        if not options and not self._labelled(sought) and (word := self._mended(forms[0])):
            self._results.mended[term.typed] = word
            return self._resolved(Term(term.typed, (word,)))
        return sought

    def _is_rare(self, term: Term) -> bool:
        """A common or very short word is taken as finished, since all that it could begin would be slow."""
        is_short = len(term.words) == 1 and len(term.words[0]) < 3
        return not is_short and search.frequencies([term.phrase(prefix=False)], _BUDGET)[0] < _BUDGET

    def _mended(self, word: str) -> str | None:
        """The commonest word that one slip could have turned into this."""
        if not (_SHORTEST_MENDED <= len(word) <= _LONGEST_MENDED and self._results.is_complete):
            return None
        near = sorted({each for each in near_spellings(word) if len(each) >= _SHORTEST_MENDED} - {word})
        counts = Counter(
            dict(zip(near, search.frequencies([f'"{each}"' for each in near], 100), strict=True))
        )
        counts.update(set(WORD.findall(" ".join(self._catalogue.folded))).intersection(near))
        best, count = counts.most_common(1)[0]
        return best if count and best not in self._results.mended.values() else None

    def _root(self, session_id: int) -> int:
        if session_id not in self._roots:
            self._roots[session_id] = session_id  # first, in case a damaged source made a circle
            if (parent := self._sessions[session_id].parent_id) in self._sessions:
                self._roots[session_id] = self._root(parent or 0)
        return self._roots[session_id]

    def _note_places(self, number: int, sought: _Sought, places: list[Place]) -> set[int]:
        marker, holders = word_matcher([sought.pattern]), set()
        in_path = {
            paths: bool(marker.spans(paths, 1)) for paths in {place.paths for place in places} if paths
        }
        for place in places:
            holders.add(root := self._root(place.session_id))
            weight = _WEIGHTS.get(place.kind, _OUTPUT)
            if place.paths:
                weight = _PATH if in_path[place.paths] else _EDIT
            self._found[root][place.id][number] = weight if root == place.session_id else weight * _BRIEF
        return holders

    def _labelled(self, sought: _Sought) -> list[_Label]:
        labels, folded, marker = (
            self._catalogue.labels,
            self._catalogue.folded,
            word_matcher([sought.pattern]),
        )
        likely = sorted({at for needle in sought.needles for at, text in enumerate(folded) if needle in text})
        return [
            labels[at] for at in likely if marker.spans(labels[at].text, 1) and self._is_wanted(labels[at])
        ]

    def _note_labels(self, number: int, sought: _Sought) -> set[int]:
        labels = self._labelled(sought)
        for label in labels:
            self._found[self._root(label.session_id)][label][number] = _NAMED
        return {self._root(label.session_id) for label in labels}

    def _in_order(self, rarity: list[float], required: set[int]) -> list[int]:
        scores = {root: _score(places.values(), rarity, required) for root, places in self._found.items()}
        kept = (root for root, score in scores.items() if score)
        return sorted(
            kept, key=lambda root: (-round(scores[root], 3), -(self._sessions[root].updated_at or 0))
        )

    def _group(self, roots: list[int], rarity: list[float], *, is_sample: bool) -> None:
        room, chosen = self._query.limit, {}
        for root in roots:
            if room <= 0:
                self._results.has_more = True
                break
            # A title that only repeats the first prompt is no hit of its own.
            shown = {
                key: weights for key, weights in self._found[root].items() if not self._repeats_prompt(key)
            }
            shown = shown or self._found[root]
            chosen[root] = _best_few(shown, rarity, min(room, HITS_OF_A_SESSION)), len(shown)
            room -= len(chosen[root][0])
        rows = search.rows_of([key for keys, _ in chosen.values() for key in keys if isinstance(key, int)])
        reader, marker = BodyReader(), self._results.matcher
        assert marker
        for root, (keys, total) in chosen.items():
            hits = []
            for key in keys:
                if isinstance(key, _Label):
                    session, snippet = (
                        self._sessions[key.session_id],
                        snippet_of(key.text, marker.spans(key.text, MARKED)),
                    )
                    hits.append(Hit(session.uid, key.turn, key.kind, session.updated_at, *snippet))
                elif (text := rows[key].text(reader)) and rows[key].chunk_id not in reader.damaged:
                    hits.append(hit(rows[key], text, marker.spans(text, MARKED)))
            self._results.groups += [Group(self._sessions[root].uid, hits, total, is_sample)] * bool(hits)

    def _repeats_prompt(self, key: int | _Label) -> bool:
        if not isinstance(key, _Label) or key.kind != "title":
            return False
        session: Listed = self._sessions[key.session_id]
        return (session.first_prompt or "").startswith(key.text.rstrip(".…"))


def _score(places: Iterable[dict[int, float]], rarity: list[float], required: set[int]) -> float:
    """Each term counts by its rarity and its best place, and a little by how often it comes."""
    best, total, together = [0.0] * len(rarity), [0.0] * len(rarity), 0.0
    for weights in places:
        for number, weight in weights.items():
            total[number] += weight
            if weight > best[number]:
                best[number] = weight
        if len(weights) > 1:
            values = [rarity[number] * weight for number, weight in weights.items()]
            together = max(together, sum(values) - max(values))
    if not all(best[number] for number in required):
        return 0.0
    # Repeating can lift a weight by a quarter at most, so that much output never outweighs one reply.
    own = (r * b * (1.25 - 0.25 * math.sqrt(b / t)) for r, b, t in zip(rarity, best, total, strict=True) if b)
    covered = sum(r for r, b in zip(rarity, best, strict=True) if b) / sum(rarity)
    return (sum(own) + _TOGETHER * together) * covered**2


def _best_few(
    places: dict[int | _Label, dict[int, float]], rarity: list[float], most: int
) -> list[int | _Label]:
    """Each next one is that which adds most, so that they show as many of the terms as they can."""
    left, chosen, worth = dict(places), list[int | _Label](), rarity.copy()
    while left and len(chosen) < most:
        chosen.append(max(left, key=lambda key: sum(worth[n] * weight for n, weight in left[key].items())))
        for number in left.pop(chosen[-1]):
            worth[number] /= 4
    return chosen
