"""What every reader has to do. A new reader needs only a fixture named after its agent."""

import codecs
import os
import random
import re
import shutil
from itertools import count
from pathlib import Path
from typing import NamedTuple

import pytest

from session_browser.domain import records
from session_browser.domain.messages import Action, Effects, ToolCall
from session_browser.export.formats import export_to_file
from session_browser.ingest.discovery import Discovery, Found
from session_browser.ingest.importer import run_import
from session_browser.readers import registry
from session_browser.readers.contract import Home, Reader
from session_browser.readers.own_export import OwnExportReader
from session_browser.readers.sqlite import is_sqlite
from session_browser.store import feed, messages, sessions, sources
from session_browser.store.archive import Archive
from tests.ingest.support import FIXTURES, contents, copy_home, take_in, write

NAMES_NO_TOOLS = ("aider", "cognee", "vscode-agent-host")
EXPORTED = "claude-code-subagent"
# Fixtures that hold no home folder: the file to take, and where in a home it goes.
PLACED = {
    "aidaemon": ("sound/aidaemon.db", "daemon/aidaemon.db"),
    "cognee": ("cache.db", ".cognee_system/databases/cache.db"),
    "echo-agent": ("conversations.db", ".echo-agent/conversations.db"),
}
# Likewise for whole folders, of which an agent may have one for each layout.
PLACED_FOLDERS = {
    "tandem/json": ".local/share/tandem/data",
    "tandem/sqlite": ".local/share/tandem/data",
    "vscode-agent-host/agentSessionData": ".config/Code/agentSessionData",
}
RESAVED = {
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "utf-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda data: data.decode().encode("utf-16-be"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
    "no last line end": lambda data: data.rstrip(b"\n"),
}


def fixtures_of(reader):
    if isinstance(reader, OwnExportReader):
        return [EXPORTED]
    if reader.agent in PLACED:
        return [reader.agent]
    if placed := [name for name in PLACED_FOLDERS if name.startswith(f"{reader.agent}/")]:
        return placed
    return sorted(folder.name for folder in FIXTURES.glob(f"{reader.agent}-*"))


class Case(NamedTuple):
    reader: Reader
    folder: Path
    files: list[Path]

    def take_in(self, archive):
        return run_import(archive, Discovery([Found(file, self.reader) for file in self.files]))


@pytest.fixture(
    params=[(reader, name) for reader in registry.readers() for name in fixtures_of(reader)],
    ids=lambda param: f"{param[0].agent}:{param[1]}",
)
def case(request, tmp_path):
    reader, name = request.param
    if name in PLACED:
        home = tmp_path / "home"
        write(home / PLACED[name][1], (FIXTURES / name / PLACED[name][0]).read_bytes())
    elif name in PLACED_FOLDERS:
        home = tmp_path / "home"
        shutil.copytree(FIXTURES / name, home / PLACED_FOLDERS[name])
    else:
        home = copy_home(name, tmp_path)
    roots = reader.roots(Home(home)) or [home]
    files = [file for root in roots for file in (root, *root.rglob("*")) if reader.wants(file)]
    files = [*filter(Path.is_file, files)]  # a root may itself be a file, or missing
    if isinstance(reader, OwnExportReader):
        files = [home / "export.json"]
        with Archive(tmp_path / "exporting.db") as archive:
            take_in(archive, home=home)
            with archive.reading():
                richest = max(sessions.listing(), key=lambda session: session.edits)
            export_to_file(archive, richest.uid, "json", files[0])
    assert files
    return Case(reader, home, sorted(files))


@pytest.fixture
def text_case(case):
    if any(is_sqlite(file) for file in case.files):
        pytest.skip("a database has no lines")
    return case


@pytest.fixture
def archive(tmp_path):
    with Archive(tmp_path / "archive.db") as archive:
        yield archive


@pytest.fixture
def afresh(tmp_path):
    """Gives what a case holds when it is read at once into a new archive."""
    numbers = count()

    def read(case):
        with Archive(tmp_path / f"fresh-{next(numbers)}.db") as archive:
            report = case.take_in(archive)
            assert report.added
            assert report.problems == []
            return contents(archive)

    return read


@pytest.mark.parametrize("reader", registry.readers(), ids=lambda reader: reader.agent)
def test_a_reader_has_a_fixture_and_a_name_of_its_own(reader):
    assert fixtures_of(reader)
    assert [other.agent for other in registry.readers()].count(reader.agent) == 1
    assert registry.label(reader.agent) == reader.label


def test_a_file_is_recognised_under_any_name_and_by_its_own_reader_alone(case, tmp_path):
    for file in case.files:
        renamed = Path(shutil.copy(file, tmp_path / "notes.txt"))
        assert [reader for reader in registry.readers() if reader.recognises(renamed)] == [case.reader]


@pytest.mark.parametrize(
    "data",
    [
        *(b"", b"\n", b"hello\n", b"{}", b"[1]", b'{"type": "user"}\n', b"\xff\xfe\x00", bytes(range(256))),
        b"[" * 5000,
        b"\x28\xb5\x2f\xfd not compressed",
    ],
    ids=lambda data: repr(data[:12]),
)
def test_no_reader_takes_other_files_for_its_own(data, tmp_path):
    assert registry.recognise(write(tmp_path / "rollout-1.jsonl", data)) is None


def test_reading_writes_nothing(case, archive):
    def state():
        found = {path: path.stat() for path in (case.folder, *case.folder.rglob("*"))}
        return {path: (s.st_size, s.st_mode, s.st_mtime_ns, s.st_ctime_ns) for path, s in found.items()}

    before = state()
    take_in(archive, case.folder, *case.files, home=case.folder)
    assert state() == before


def test_records_come_after_what_they_belong_to(case):
    for file in case.files:
        *body, last = case.reader.read(file, None)
        assert isinstance(last, records.Checkpoint)
        turns, calls = {}, set()
        for record in body:
            match record:
                case records.SessionRecord(session):
                    assert session
                    turns.setdefault(session, set())
                case records.TurnRecord(session, key):
                    assert key
                    turns[session].add(key)
                case records.MessageRecord(session, key, turn) | records.UsageRecord(session, key, turn):
                    assert key != ""
                    assert turn in {None, *turns[session]}
                    calls.add((session, key))
                    calls.update((session, getattr(part, "id", key)) for part in getattr(record, "parts", ()))
                case records.EditRecord(session, turn, call):
                    assert turn in turns[session]
                    assert (session, call) in calls or not calls  # a source may hold no messages
                case records.FactRecord(session, _, _, turn):
                    assert turn in {None, *turns[session]}
                case records.TraceRecord(session, key):
                    assert key
                    assert session in turns
                case _:
                    assert isinstance(record, records.Checkpoint)


def test_keys_are_the_same_on_every_read_and_name_one_thing(case):
    for file in case.files:
        first = list(case.reader.read(file, None))
        assert list(case.reader.read(file, None)) == first
        natures = {}
        for record in first:
            if isinstance(record, records.MessageRecord):
                # A reply may turn out to have been a summary, but a prompt or a call stays what it is.
                nature = (record.kind == "prompt", record.kind == "tool")
                assert natures.setdefault((record.session, record.key), nature) == nature


def test_importing_again_changes_nothing(case, archive, monkeypatch):
    def state():
        with archive.reading():
            position = feed.latest()
        return position, contents(archive)

    first, before = case.take_in(archive), state()
    again = case.take_in(archive)
    for file in case.files:
        # Within the same millisecond, since a source with no times of its own takes its file's.
        milliseconds, rest = divmod(file.stat().st_mtime_ns, 10**6)
        os.utime(file, ns=(milliseconds * 10**6 + (rest + 500_000) % 10**6,) * 2)
    touched = case.take_in(archive)
    monkeypatch.setattr(case.reader, "version", case.reader.version + 1)
    upgraded = case.take_in(archive)

    for report in (again, touched, upgraded):
        assert (report.added, report.updated, report.unchanged, report.problems) == (0, 0, first.added, [])
    assert state() == before


@pytest.mark.usefixtures("text_case")
def test_importing_files_as_they_grow_equals_importing_them_at_once(case, archive, afresh):
    expected, chance = afresh(case), random.Random(1)
    whole = {file: file.read_bytes() for file in case.files}
    cuts = {}
    for file, data in whole.items():
        anywhere = chance.sample(range(len(data)), 6)
        line_ends = [data.find(b"\n", cut) + index % 2 for index, cut in enumerate(anywhere * 2 + [0])]
        cuts[file] = [*sorted(max(cut, 0) for cut in anywhere + line_ends), len(data)]

    for step in zip(*cuts.values(), strict=True):
        for file, cut in zip(cuts, step, strict=True):
            write(file, whole[file][:cut])
        case.take_in(archive)

    assert contents(archive) == expected
    with archive.reading():
        assert sources.problems() == []


@pytest.mark.usefixtures("text_case")
def test_taking_a_line_out_of_a_file_moves_and_repeats_nothing(case, archive):
    whole = {file: file.read_bytes() for file in case.files}
    for file, data in whole.items():
        write(file, data.replace(b"\n", b"\n\n", 2))
    case.take_in(archive)
    before = contents(archive)

    for file, data in whole.items():
        write(file, data)
    case.take_in(archive)

    assert contents(archive) == before


@pytest.mark.usefixtures("text_case")
def test_files_saved_again_by_another_program_give_the_same(case, afresh):
    expected = afresh(case)
    whole = {file: file.read_bytes() for file in case.files}
    for name, resave in RESAVED.items():
        if name == "blank lines" and case.files[0].suffix == ".md":
            continue  # they are content there
        for file, data in whole.items():
            assert case.reader.recognises(write(file, resave(data))), name
        assert afresh(case) == expected, name


def _calls(archive):
    with archive.reading():
        stored = [message for row in sessions.listing(everything=True) for message in messages.spoken(row.id)]
    parts = [part for message in stored if message.kind != "result" for part in message.parts]
    return [part for part in parts if isinstance(part, ToolCall)]


def test_a_tool_that_the_reader_does_not_know_may_have_written(case, archive, tmp_path):
    if case.reader.agent in NAMES_NO_TOOLS or isinstance(case.reader, OwnExportReader):
        pytest.skip("its files name no tools")
    case.take_in(archive)
    kinds = (Action.READ, Action.SEARCH, Action.RUN, Action.PLAN)
    known = {call.name for call in _calls(archive) if call.action in kinds and not call.failed}
    assert all(name in case.reader.tools for name in known)
    # Of the same length, so that a database stays whole.
    unknown = {name: "q" + name[:0:-1] for name in known}
    for file in filter(Path.is_file, case.folder.rglob("*")):
        data = file.read_bytes()
        for name, other in unknown.items():
            data = re.sub(rb'(?<=")%b(?=\\?")' % re.escape(name.encode()), other.encode(), data)
        file.chmod(0o600)
        file.write_bytes(data)

    with Archive(tmp_path / "renamed.db") as renamed:
        case.take_in(renamed)
        calls = [call for call in _calls(renamed) if call.name in unknown.values() and not call.failed]

    if not calls:
        pytest.skip("no call of this fixture carries its tool's name")
    assert [call.name for call in calls if call.effects is Effects.NONE] == []


def _damaged(data, chance):
    """A few bytes cut or changed, or JSON values swapped for ones of another type."""
    at = chance.randrange(len(data))
    values = list(re.finditer(rb'(?<=":) ?("(?:[^"\\]|\\.)*"|-?\d+|true|false|null)', data))
    if not values or chance.random() < 0.3:
        return data[:at] + chance.randbytes(chance.randrange(4)) + data[at + chance.randrange(200) :]
    for match in sorted(chance.sample(values, min(25, len(values))), key=lambda match: -match.start()):
        other = chance.choice([b"null", b"-1", b"1e99", b'""', b"[]", b"{}", b"[null]", b'"\\udcb2\\u0000"'])
        data = data[: match.start()] + other.ljust(len(match[0])) + data[match.end() :]
    return data


def test_damage_is_reported_in_words_and_leaves_a_sound_archive(case, archive):
    chance, whole = random.Random(2), {file: file.read_bytes() for file in case.files}
    for _ in range(int(os.environ.get("SESSION_BROWSER_TEST_THOROUGH", 0)) * 100 + 4):
        for file, data in whole.items():
            write(file, _damaged(data, chance))
        problems = case.take_in(archive).problems
        assert [problem for problem in problems if "could not be imported" in problem.message] == []
    contents(archive)
