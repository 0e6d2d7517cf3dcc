import gzip
import os

import pytest
from msgspec import Struct

from session_browser.domain.messages import MessageKind
from session_browser.domain.records import Checkpoint, MessageRecord, Problem, Restart, TurnRecord
from session_browser.readers import log
from session_browser.readers.log import LogParser, read_log


class Sum(Struct):
    total: int = 0


class Adding(LogParser[Sum]):
    state_type = Sum

    def feed(self, record, line):
        self.state.total += record["n"]
        yield TurnRecord("s", f"line {line.number} total {self.state.total}")

    def place(self):
        return "s", None


@pytest.fixture
def read(tmp_path):
    def read(data, cursor=None, *, idle=False):
        path = tmp_path / "log"
        path.write_bytes(data)
        if idle:
            os.utime(path, (1, 1))
        *records, last = read_log(path, cursor, Adding)
        return [record.key if isinstance(record, TurnRecord) else record for record in records], last.cursor

    return read


def test_a_later_read_gives_only_what_is_new_and_remembers_the_rest(read):
    _, cursor = read(b'{"n": 1}\n')
    assert read(b'{"n": 1}\n{"n": 2}\n', cursor)[0] == ["line 2 total 3"]


@pytest.mark.parametrize("cut", range(19))
def test_a_log_cut_anywhere_goes_on_with_the_right_line_numbers(read, cut):
    data = b'{"n": 1}\r\n{"n": 2}\n'
    first, cursor = read(data[:cut])
    assert first + read(data, cursor)[0] == ["line 1 total 1", "line 2 total 3"]


def test_a_half_line_is_reported_once_the_writer_has_gone(read):
    (_, problem), _ = read(b'{"n": 1}\n{"n', idle=True)
    assert (problem.line, "cut short" in problem.message) == (2, True)


@pytest.mark.parametrize("rewritten", [b'{"n": 5}\n', b'{"n": 5}\n{"n": 2}\n{"n": 3}\n'])
def test_a_rewritten_log_is_read_from_its_start(read, rewritten):
    _, cursor = read(b'{"n": 1}\n{"n": 2}\n')
    assert read(rewritten, cursor)[0][:2] == [Restart(), "line 1 total 5"]


def test_a_cursor_that_makes_no_sense_starts_over(read):
    assert read(b'{"n": 1}\n', b"nonsense")[0] == [Restart(), "line 1 total 1"]


@pytest.mark.parametrize("bad", [b'{"n": {}}', b'{"m": 1}', b'{"n'])
def test_a_surprising_line_is_reported_and_kept_raw(read, bad):
    (_, problem, kept, last), _ = read(b'{"n": 1}\n' + bad + b'\n{"n": 2}\n')
    assert (type(problem), problem.line, last) == (Problem, 2, "line 3 total 3")
    assert (type(kept), kept.kind, kept.parts[0].text) == (
        MessageRecord,
        MessageKind.UNRECOGNISED,
        bad.decode(),
    )


def test_reading_can_go_on_from_every_checkpoint(read, monkeypatch):
    monkeypatch.setattr(log, "CHECKPOINT_BYTES", 20)
    data = b'{"n": 1}\n' * 10
    records, _ = read(data)
    stops = [index for index, record in enumerate(records) if isinstance(record, Checkpoint)]
    assert len(stops) == 3
    for stop in stops:
        assert read(data, records[stop].cursor)[0] == records[stop + 1 :]


def test_an_opener_decides_how_the_bytes_are_had(tmp_path):
    path = tmp_path / "log.gz"
    path.write_bytes(gzip.compress(b'{"n": 4}\n'))
    record, _ = read_log(path, None, Adding, gzip.open)
    assert record.key == "line 1 total 4"
