"""A session's labels, as the list and the timeline's heading both show them."""

from session_browser.domain.annotations import Labels
from session_browser.domain.text import one_line
from session_browser.ui.painting import Strip
from session_browser.ui.theme import font, theme, width_of

_BADGE_ROOM, _COUNT_ROOM, _NOTE_ROOM = 22, 30, 22


def draw_tags_and_note(strip: Strip, labels: Labels) -> None:
    """As many tags as fit, a count of the others, and the note in what room is left."""
    c, face = theme.colours, font(11, bold=True)
    for at, tag in enumerate(labels.tags):
        others = len(labels.tags) - at - 1
        room = strip.rest.width() - _BADGE_ROOM - _COUNT_ROOM * bool(others) - _NOTE_ROOM * bool(labels.note)
        if at and width_of(tag, face) > room:
            strip.text(f"+{others + 1}", c.muted, font(12))
            break
        while len(tag) > 2 and width_of(tag, face) > room:
            tag = tag[:-2] + "…"
        strip.badge(tag, c.text, c.border)
        strip.rest.adjust(-3, 0, 0, 0)
    if labels.note:
        strip.take(3 * bool(labels.tags))
        strip.icon("comment", c.muted, gap=5)
        strip.text(one_line(labels.note, 300), c.muted, font(12))


def in_words(labels: Labels) -> str:
    tags, note = ", ".join(labels.tags), one_line(labels.note, 300)
    return ", ".join(
        filter(None, ("starred" * labels.starred, tags and f"tagged {tags}", note and f"note: {note}"))
    )
