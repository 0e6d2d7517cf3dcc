"""Markdown and HTML, judged by what a reader of the rendered document gets."""

import base64
import hashlib
import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from session_browser.domain.changes import UNKNOWN
from session_browser.domain.messages import Attachment, Reasoning, Text, ToolCall
from session_browser.domain.records import EditRecord, Relation, SessionRecord, TurnRecord
from session_browser.export import markdown
from session_browser.store import edits, journal, sessions
from session_browser.store.models import Operation
from tests.export.building import changed, exported, one_turn, store

TRUSTING = MarkdownIt("commonmark").enable("table")
LIVE = {"script", "img", "iframe", "link", "style"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.links, self.text = html, set(), [], ""
        self.feed(html.rpartition("</head>")[2])

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name == "href" and not value.startswith("#")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(params=["md", "html"])
def render(request, archive):
    def rendered():
        text = exported(archive, request.param).decode()
        return Page(TRUSTING.render(text) if request.param == "md" else text)

    return rendered


@pytest.mark.parametrize(
    "text",
    [
        "keep the <style> block",
        "```\n````\n</details></pre><script>",
        "![x](https://example.invalid/x) *a* &amp;",
    ],
)
def test_prompts_tool_calls_and_paths_appear_literally(archive, render, text):
    call = ToolCall(text, arguments={"a": text}, result=text, summary=text)
    one_turn(archive, text, [call, Text("The end")], [changed(text, None, text.encode())])
    page = render()
    assert page.text.count(text) >= 3
    assert "The end" in page.text
    assert not page.tags & LIVE
    assert not page.links


@pytest.mark.parametrize(
    "text",
    [
        "<style>kept",
        "<!-- kept",
        "```python\nkept",
        "- a\n  ~~~~\n  kept",
        "![kept](https://example.invalid/x.png)",
        "[x](javascript:kept())",
        "[x](src/kept.py) <img src=kept>",
        "[unused]: https://example.invalid/kept",
        "| a |\n|---|\n| b | kept |",
        "> " * 30 + "kept",
        "- `a\n- <script>kept`",
    ],
)
def test_a_reply_loses_nothing_and_cannot_reach_beyond_itself(archive, render, text):
    one_turn(archive, parts=[Text(text), Reasoning(text), Text("**after**")])
    page = render()
    assert page.text.count("kept") >= 2
    assert "<strong>after</strong>" in page.html
    assert not page.tags & LIVE
    assert not any(link.startswith("javascript") for link in page.links)


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"`\\\n|[]!<>-: ", "```", "~~~", "<img>", "<!--", "(u)", "    ", "a"])))
def test_no_markup_in_a_reply_swallows_what_follows(pieces):
    html = TRUSTING.render(f"{markdown.reply(''.join(pieces))}\n\n# Next\n")
    assert html.endswith("<h1>Next</h1>\n")
    assert "<img" not in html


def test_a_reply_keeps_its_markdown_and_blank_lines(archive, render):
    one_turn(
        archive, parts=[Text("**bold** `<b>` [site](https://example.invalid)\n\n```py\na\n\n\n<b>\n```")]
    )
    page = render()
    assert "<strong>bold</strong> <code>&lt;b&gt;</code>" in page.html
    assert "a\n\n\n<b>" in page.text
    assert page.links == ["https://example.invalid"]


def test_long_output_is_whole_and_what_is_left_out_is_counted(archive, render):
    output = "\n".join(f"line {n}" for n in range(20_000))
    one_turn(archive, parts=[ToolCall("run", result=output), Attachment("a.png", "image/png", "A" * 1200)])
    text = render().text
    assert output in text
    assert "1,200 characters left out" in text


def test_control_characters_become_visible(archive, render):
    one_turn(archive, "a\0b \x1b[31mred\x1b[0m", changes=[changed("x", b"caf\xe9\n", b"caf\xe9\r\n")])
    text = render().text
    assert "a␀b red" in text
    assert re.search(r"caf\\xe9(␍|CRLF)", text)


def test_missing_facts_are_unknown(archive, render):
    one_turn(archive)
    text = render().text
    assert all(re.search(rf"{fact}:? ?unknown", text) for fact in ("Model", "Started", "Tokens"))
    assert "1970" not in text


def test_failed_calls_and_reverted_or_abandoned_turns_are_marked(archive, render):
    one_turn(archive, parts=[ToolCall("run", error="no")], changes=[changed("x", None, b"a")], abandoned=True)
    assert "reverted" not in render().text
    with archive.writing():
        operation = Operation(
            kind="revert", label="", workspace="/", time=1, token="", stamp="", folders="[]"
        )
        journal.begin(operation, [], {edits.of_turns(sessions.resolve("s"))[0].id: False})
        journal.finish(operation, journal.OperationState.DONE)
    text = render().text
    assert all(mark in text for mark in ("failed", "abandoned", "reverted"))


def test_a_turn_shows_its_net_change_with_its_subagents_edits(archive, render):
    changes = [changed("x", b"one\n", b"two\n"), changed("x", b"two\n", b"three\n")]
    one_turn(archive, changes=[*changes, changed("logo", None, b"\0\1"), changed("blind", UNKNOWN, b"")])
    store(
        archive,
        SessionRecord("sub", workspace="/project", parent="s", relation=Relation.SUBAGENT),
        TurnRecord("sub", "u", started_by="t"),
        EditRecord("sub", "u", "c", changed("y", None, b"delegated\n")),
    )
    text = render().text
    assert "two" not in text
    for words in ("three", "delegated", "Binary file, 2 bytes", "before was not recorded", "subagent's"):
        assert words in text


def test_the_page_numbers_and_colours_its_diffs(archive):
    one_turn(archive, changes=[changed("x.py", b"\nimport alpha, os\n", b"\nimport beta, os\n")])
    row = '<td></td><td>2</td><td></td><td><span class="keyword">import</span> <mark>beta</mark>, os'
    assert row in exported(archive, "html").decode()


def test_the_pages_policy_allows_only_its_own_stylesheet(archive):
    one_turn(archive, parts=[Text("| a |\n|--:|\n| 1 |")])
    html = exported(archive, "html").decode()
    style = re.search("<style>(.*)</style>", html, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'sha256-{digest}'" in html
    assert 'style="' not in html
    assert set(re.findall(r"var\((--[\w-]+)\)", style)) <= set(re.findall(r"(--[\w-]+):", style))
