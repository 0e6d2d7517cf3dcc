import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from session_browser.readers import json_lines as module
from session_browser.readers.json_lines import json_lines
from session_browser.readers.values import as_count, as_time

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


def read(data, *position):
    return list(json_lines(io.BytesIO(data), *position))


@settings(max_examples=40)
@given(
    st.lists(st.text("a\n\r\0\ufeff😀") | st.just("\u0a00\u0100\u0a00\u2028\x85"), min_size=1),
    st.sampled_from(ENCODINGS),
)
def test_any_text_survives_any_encoding_and_reading_resumes_at_any_line(texts, encoding):
    data = "".join(json.dumps({"t": text}, ensure_ascii=False) + "\n" for text in texts).encode(encoding)
    lines = read(data)
    assert [line.value["t"] for line in lines] == texts
    assert lines[-1].end == len(data)
    assert read(data, lines[0].end, 1) == lines[1:]


def test_blank_lines_are_skipped_but_counted():
    assert [line.number for line in read(b"\n{}\r\n \n{}")] == [2, 4]


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (b'{"a": ', "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b"\0\0\0", "not valid JSON"),
        (b'{"a":' * 300 + b"1" + b"}" * 300, "nested more than"),
        (b"[" * 100_000, "nested more than"),
    ],
    ids=["cut", "array", "zeros", "deep", "bottomless"],
)
def test_a_bad_line_costs_only_itself(bad, fault):
    first, second, third = read(b"{}\n" + bad + b"\n{}\n")
    assert (first.value, second.value, third.value) == ({}, None, {})
    assert fault in second.fault


@pytest.mark.parametrize("text", [rb"a\udcb2", b"a\xff", rb"a\ud83d"])
def test_invalid_unicode_is_replaced_and_flagged(text):
    (line,) = read(b'{"t": "' + text + b'"}\n')
    assert (line.value, line.repaired) == ({"t": "a\ufffd"}, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_endless_line_is_skipped_without_being_held(encoding, monkeypatch):
    monkeypatch.setattr(module, "MAX_LINE_BYTES", 100)
    data = ("{}\n" + "x" * 1000 + "\n{}\n").encode(encoding)
    _, long, last = read(data)
    assert (long.raw, "longer than" in long.fault) == (b"", True)
    assert (last.number, last.end, last.value) == (3, len(data), {})


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_that_is_cut_anywhere_gives_its_whole_lines_and_resumes(encoding):
    first = '\ufeff{"t": "a"}\n'.encode(encoding)
    data = first + '{"t": "😀"}\n'.encode(encoding)
    for cut in range(len(first) + 1, len(data) - 2):
        whole, partial = read(data[:cut])
        assert (whole.value, partial.value, partial.complete) == ({"t": "a"}, None, False)
    assert [line.value for line in read(data, len(first), 1)] == [{"t": "😀"}]


def test_half_a_character_in_utf16_is_replaced_and_flagged():
    line, _ = read('{"t": "a\ud83d"}\n{}\n'.encode("utf-16", "surrogatepass"))
    assert (line.value["t"][:2], line.repaired) == ("a\ufffd", True)


def test_zeros_at_the_start_cost_only_the_first_line():
    assert [line.value for line in read(b"\0" * 8 + b'}\n{"a": 1}\n')] == [None, {"a": 1}]


def test_reading_utf16_leaves_the_file_open():
    file = io.BytesIO("{}\n{}\n".encode("utf-16"))
    next(json_lines(file))
    assert len(list(json_lines(file))) == 2


def test_a_line_without_its_end_says_so():
    assert [line.complete for line in read(b'{}\n{"a"')] == [True, False]


def test_only_a_whole_number_in_range_is_a_count():
    values = [7, "7", 7.0, 7.5, -1, True, None, 2**70, float("inf")]
    assert list(map(as_count, values)) == [7, 7, 7, 0, 0, 0, 0, 0, 0]


def test_a_time_that_cannot_be_is_unknown():
    assert as_time("1970-01-01T01:00:01+01:00") == as_time("1970-01-01T00:00:01") == 1000
    assert {as_time(value) for value in ("soon", 5, "0001-01-01T00:00:00+14:00", "1970-01-01")} == {None}
