"""A Markdown parser for text that we do not trust."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LINK_SCHEMES = ("https://", "http://", "mailto:")


def is_safe_link(url: str) -> bool:
    return url.lower().startswith(_LINK_SCHEMES)


def safe_parser() -> "MarkdownIt":
    """Raw HTML stays text and images stay unloaded. Renderers link only what `is_safe_link` allows."""
    from markdown_it import MarkdownIt  # late, since the session list need not wait for it

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True, "linkify": True})
    assert parser.linkify is not None
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # `main.py` is no web address
    return parser.enable(["table", "strikethrough", "linkify"]).disable("image")
