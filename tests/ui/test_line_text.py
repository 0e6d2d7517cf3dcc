import random

import pytest

from session_browser.ui.diff.rows import line_text

CP1252 = bytes(range(0x80, 0x100)).decode("cp1252", "ignore")


@pytest.mark.parametrize("text", ["", "→", "Ã©", "日本", "🙂", "ж", "# coding: latin-1 é", "+/v8 a"])
def test_utf8_is_never_taken_for_another_encoding(text):
    assert line_text(text.encode() + b"\r\n") == text


def test_a_line_saved_on_western_windows_shows_its_letters():
    chance = random.Random(1)
    for first in CP1252:
        text = f"{first} {''.join(chance.choices(CP1252 + 'abc ', k=12))}"
        assert line_text(text.encode("cp1252") + b"\n") == text
        assert line_text(text.encode() + b"\n") == text


def test_bytes_of_no_encoding_leave_the_rest_of_the_line_readable():
    assert line_text(b"caf\xe9 \x81\x1b!") == "café \ufffd␛!"
