"""VS Code's chats, built as its source code writes them."""

import hashlib
import json
import random
import shutil
from contextlib import suppress

import pytest

from session_browser.domain.annotations import Fact
from session_browser.domain.errors import SourceError
from session_browser.domain.messages import Effects, Tokens
from session_browser.domain.records import MessageRecord, Restart
from session_browser.readers.contract import Home
from session_browser.readers.vscode import path_of
from session_browser.readers.vscode_chat import VsCodeChatReader
from session_browser.readers.vscode_chat.editing import apply_text_edits
from session_browser.store.archive import Archive
from tests.ingest.support import contents, session_of, take_in, turns_of, write
from tests.readers.editors import aged, calls_of, changes_of, fact_of, mutated, said, usage_of
from tests.revert.builders import Project, outcomes

READER = VsCodeChatReader()
START = 1_770_000_000_000
EDITED = "The following files were successfully edited:"


def uri(path):
    return {"$mid": 1, "path": str(path), "scheme": "file"}


def span(text, *numbers):
    names = ("startLineNumber", "startColumn", "endLineNumber", "endColumn")
    return {"text": text, "range": dict(zip(names, numbers, strict=True))}


class Ask:
    """One request, and what the editing timeline records of it."""

    def __init__(self, number, text=None, **more):
        self.id, self.baselines, self.operations = f"request_{number}", [], []
        self.metadata = {"toolCallRounds": [], "toolCallResults": {}}
        self.parts = []
        self.saved = {
            "requestId": self.id,
            "message": {"text": text or f"Prompt {number}"},
            "timestamp": START + number * 60_000,
            "modelId": "copilot/gpt-5",
            "response": self.parts,
            "result": {"metadata": self.metadata},
        } | more

    def add(self, *parts):
        self.parts += [{"value": part} if isinstance(part, str) else part for part in parts]
        return self

    def call(self, tool, name, arguments, result, **shown):
        number = len(self.parts)
        made = {"name": name, "arguments": json.dumps(arguments), "id": f"call_{number}__vscode-1"}
        self.metadata["toolCallRounds"].append({"toolCalls": [made]})
        tree = {"node": {"type": 1, "children": [{"type": 2, "text": result}]}}
        self.metadata["toolCallResults"][made["id"]] = {"content": [{"value": tree}]}
        part = {"kind": "toolInvocationSerialized", "toolId": tool, "toolCallId": f"shown-{number}"}
        return self.add(part | {"isConfirmed": {"type": 1}, "isComplete": True} | shown)

    def group(self, path, *edits, baseline=None, done=True):
        if baseline is not None:
            self.baselines.append([f"file://{path}::{self.id}", self._about(path, content=baseline)])
        self.operations.append(self._about(path, type="textEdit", edits=[*edits]))
        block = {"kind": "codeblockUri", "uri": uri(path), "isEdit": True}
        group = {"kind": "textEditGroup", "uri": uri(path), "edits": [[*edits], []], "done": done}
        return self.add("\n```\n", {"kind": "undoStop"}, block, group, "\n```\n")

    def replace(self, path, old, new, *numbers, baseline=None):
        asked = {"filePath": str(path), "oldString": old, "newString": new}
        self.call("copilot_replaceString", "replace_string_in_file", asked, EDITED)
        return self.group(path, span(new, *numbers), baseline=baseline)

    def insert(self, path, edit, **more):
        self.call("copilot_insertEdit", "insert_edit_into_file", {"filePath": str(path), "code": "…"}, EDITED)
        return self.group(path, edit, **more)

    def create(self, path, text):
        self.call("copilot_createFile", "create_file", {"filePath": str(path), "content": text[:-1]}, EDITED)
        self.operations.append(self._about(path, type="create", initialContent=""))
        return self.group(path, span(text, 1, 1, 1, 1), baseline="")

    def delete(self, path, text):
        patch = f"*** Begin Patch\n*** Delete File: {path}\n*** End Patch"
        self.call("copilot_applyPatch", "apply_patch", {"input": patch}, EDITED)
        self.operations.append(self._about(path, type="delete", finalContent=text))
        return self.add({"kind": "workspaceEdit", "edits": [{"oldResource": uri(path)}]})

    def run(self, command, **shown):
        data = {"kind": "terminal", "commandLine": {"original": command}}
        return self.call(
            "run_in_terminal", "run_in_terminal", {"command": command}, "ok", toolSpecificData=data, **shown
        )

    def _about(self, path, **more):
        return {"uri": uri(path), "requestId": self.id} | more


def chat(*asks, **more):
    header = {"version": 3, "responderUsername": "GitHub Copilot", "sessionId": "one", "creationDate": START}
    return header | {"requests": [ask.saved for ask in asks]} | more


def timeline_of(*asks):
    baselines, operations = (
        [x for ask in asks for x in getattr(ask, n)] for n in ("baselines", "operations")
    )
    return {"version": 2, "timeline": {"fileBaselines": baselines, "operations": operations}}


def streamed(*asks):
    """The log as it grows: each request starts empty, gains its parts, and ends with its result."""
    entries = [{"kind": 0, "v": chat()}, {"kind": 1, "k": ["inputState", "inputText"], "v": "unsent"}]
    for index, ask in enumerate(asks):
        entries.append({"kind": 2, "k": ["requests"], "v": [ask.saved | {"response": [], "result": None}]})
        for at, part in enumerate(ask.parts):
            early = part | {"value": part["value"][:5]} if "value" in part else part
            entries.append({"kind": 2, "k": ["requests", index, "response"], "v": [early]})
            if early != part:
                entries.append({"kind": 2, "k": ["requests", index, "response"], "v": [part], "i": at})
        entries.append({"kind": 1, "k": ["requests", index, "result"], "v": ask.saved["result"]})
    return entries


def lines(entries):
    return b"".join(json.dumps(entry).encode() + b"\n" for entry in entries)


class Editor:
    def __init__(self, folder):
        self.home = folder / "home"
        self.storage = self.home / ".config/Code/User/workspaceStorage/0a1b"
        self.project = Project(folder / "my project", Archive(folder / "archive.db"))
        self.archive, self.root = self.project.archive, self.project.root
        self.states = self.storage / "chatEditingSessions/one"
        write(self.storage / "workspace.json", json.dumps({"folder": self.root.as_uri()}).encode())

    def save(self, *asks, **more):
        return write(self.storage / "chatSessions/one.json", json.dumps(chat(*asks, **more)).encode())

    def log(self, entries):
        return write(self.storage / "chatSessions/one.jsonl", lines(entries))

    def keep(self, state):
        return write(self.states / "state.json", json.dumps(state).encode())

    def content(self, text):
        name = hashlib.sha1(text.encode()).hexdigest()[:7]
        return write(self.states / "contents" / name, text.encode()).name

    def take_in(self):
        return take_in(self.archive, home=self.home)


@pytest.fixture
def editor(tmp_path):
    made = Editor(tmp_path)
    yield made
    made.archive.close()


def worked(root):
    first = Ask(1).add(
        "Looking at ", {"kind": "inlineReference", "inlineReference": uri(f"{root}/a.txt")}, "."
    )
    first.replace(f"{root}/a.txt", "😀 two", "😀 2", 2, 1, 2, 7, baseline="one\r\n😀 two\r\nthree\r\n")
    first.replace(f"{root}/a.txt", "three", "3\n4", 3, 1, 3, 6).create(f"{root}/new.txt", "new\n")
    first.delete(f"{root}/old.txt", "old\r\n").add("Done.")
    first.saved["result"]["usage"] = {"promptTokens": 900, "completionTokens": 40}
    todos = {"kind": "todoList", "todoList": [{"id": 1, "title": "Test", "status": "in-progress"}]}
    second = Ask(2).add({"kind": "thinking", "value": "Hm"}).run("ls")
    second.call("manage_todo_list", "manage_todo_list", {}, "ok", toolSpecificData=todos)
    second.metadata["summary"] = {"text": "So far"}
    return first, second


def test_a_chat_gives_its_words_calls_usage_and_facts(editor):
    editor.save(*worked(editor.root), customTitle="Numbers")
    assert editor.take_in().problems == []
    archive, session = editor.archive, session_of(editor.archive)
    assert (session.title, session.workspace, session.model) == ("Numbers", str(editor.root), "gpt-5")
    assert said(archive, "one") == [
        *(("prompt", "Prompt 1"), ("text", "Looking at `a.txt`."), ("text", "Done.")),
        *(("prompt", "Prompt 2"), ("thinking", ""), ("summary", "So far")),
    ]
    calls = calls_of(archive, "one")
    assert [call.action for call in calls] == ["edit"] * 4 + ["run", "plan"]
    assert (calls[1].arguments["oldString"], calls[1].result) == ("three", EDITED)
    assert usage_of(archive, "one") == Tokens(900, 40)
    assert fact_of(archive, "one", Fact.TODOS) == [{"id": "1", "content": "Test", "status": "in_progress"}]


def test_a_proved_turn_reverts_to_the_same_bytes_after_the_editor_has_cleaned_up(editor):
    asks, project = worked(editor.root), editor.project
    editor.save(*asks)
    editor.keep(timeline_of(*asks))
    editor.take_in()
    shutil.rmtree(editor.states)
    editor.take_in()
    shutil.rmtree(editor.home)
    editor.take_in()
    project.write("a.txt", "\ufeffone\r\n😀 2\r\n3\r\n4\r\n".encode())
    project.write("new.txt", b"new\n")

    assert session_of(editor.archive).sourceless
    assert {change.fidelity for change in changes_of(editor.archive, "one")} == {"exact"}
    project.apply(project.plan("one", 1))
    assert project.tree() == {"a.txt": "\ufeffone\r\n😀 two\r\nthree\r\n".encode(), "old.txt": b"old\r\n"}


def test_what_a_creation_replaced_outlives_the_editing_state(editor):
    path = editor.root / "a.txt"
    ask = Ask(1).call("copilot_createFile", "create_file", {"filePath": str(path), "content": "new"}, EDITED)
    editor.save(ask.group(path, span("new", 1, 1, 1, 4), baseline="old"))
    editor.keep(timeline_of(ask))
    editor.take_in()
    shutil.rmtree(editor.states)
    editor.take_in()
    assert [change.before.data for change in changes_of(editor.archive, "one")] == [b"old"]


def test_an_unproved_edit_is_refused_or_warned_of(editor):
    root, project = editor.root, editor.project
    editor.save(
        Ask(1).insert(root / "a.txt", span("2", 2, 1, 2, 4)),
        Ask(2).replace(root / "b.txt", "one\ntwo", "one\n2", 1, 1, 2, 4),
        Ask(3).create(root / "c.txt", "new\n"),
        Ask(4).replace(root / "a.txt", "n", "N", 1, 2, 1, 3),
    )
    editor.take_in()
    for name, data in {"a.txt": b"oNe\n2\n", "b.txt": b"one\n2\n", "c.txt": b"new\n"}.items():
        project.write(name, data)

    assert outcomes(project.plan("one", 1)) == outcomes(project.plan("one", 4)) == {"a.txt": "unknown"}
    assert "found by its text alone" in project.plan("one", 2).warnings[0]
    assert "records an overwrite the same way" in project.plan("one", 3).warnings[0]


def test_contents_saved_later_make_the_same_edits_exact(editor):
    asks = worked(editor.root)
    log = editor.log(streamed(*asks))
    editor.take_in()
    assert [c.fidelity for c in changes_of(editor.archive, "one")] == ["patch", "patch", "exact", "unknown"]
    assert READER.affected_by(editor.keep(timeline_of(*asks))) == [log]
    editor.take_in()
    assert [c.fidelity for c in changes_of(editor.archive, "one")] == ["exact"] * 4


@pytest.mark.parametrize(("latest", "second"), [("1\n2\n", "exact"), ("mine\n1\n2\n", "unknown")])
def test_a_replay_is_trusted_past_its_first_step_only_if_it_ends_right(editor, latest, second):
    path = editor.root / "a.txt"
    ask = (
        Ask(1).insert(path, span("1", 1, 1, 1, 4), baseline="one\ntwo\n").insert(path, span("2", 2, 1, 2, 4))
    )
    editor.save(ask)
    snapshot = {"entries": [{"resource": path.as_uri(), "currentHash": editor.content(latest)}]}
    editor.keep(timeline_of(ask) | {"recentSnapshot": snapshot})
    editor.take_in()
    assert [change.fidelity for change in changes_of(editor.archive, "one")] == ["exact", second]


@pytest.mark.parametrize(("latest", "earlier"), [("1\n2\n", [b"one\ntwo\n", b"1\ntwo\n"]), ("?", [b"", b""])])
def test_a_state_without_a_timeline_serves_if_the_edits_join_its_two_texts(editor, latest, earlier):
    path = editor.root / "a.txt"
    editor.save(Ask(1).insert(path, span("1", 1, 1, 1, 4)), Ask(2).insert(path, span("2", 2, 1, 2, 4)))
    snapshot = {"entries": [{"resource": path.as_uri(), "currentHash": editor.content(latest)}]}
    initial = [[path.as_uri(), editor.content("one\ntwo\n")]]
    editor.keep({"version": 1, "initialFileContents": initial, "recentSnapshot": snapshot})
    editor.take_in()
    assert [change.before.data for change in changes_of(editor.archive, "one")] == earlier


def test_ranges_count_wide_units_and_stop_at_the_end():
    assert (
        apply_text_edits("😀ab\ncd", [span("!", 9, 1, 9, 1), span("X", 1, 3, 1, 4), span("Y", 1, 99, 2, 1)])
        == "😀XbYcd!"
    )
    with pytest.raises(ValueError, match="overlap"):
        apply_text_edits("abc", [span("", 1, 1, 1, 3), span("", 1, 2, 1, 4)])


def test_failed_refused_and_unfinished_calls_are_no_edits(editor):
    ask = Ask(1).call("copilot_replaceString", "replace_string_in_file", {}, "String replacement failed")
    ask.run("rm a", isConfirmed={"type": 0}).run("rm b").insert("/a", span("x", 1, 1, 1, 1), done=False)
    editor.save(ask)
    editor.take_in()
    assert changes_of(editor.archive, "one") == []
    assert [(call.failed, call.finished, call.effects) for call in calls_of(editor.archive, "one")] == [
        (True, True, Effects.NONE),
        (True, True, Effects.NONE),
        (False, True, Effects.UNRECORDED),
        (False, False, Effects.UNRECORDED),
    ]


def test_a_button_starts_no_turn(editor):
    editor.save(Ask(1), Ask(2, "@agent Try Again", confirmation="Try Again").add("Now it works"), Ask(3))
    editor.take_in()
    assert [turn.title for turn in turns_of(editor.archive)] == ["Prompt 1", "Prompt 3"]
    assert said(editor.archive, "one")[1:3] == [("notice", "Try Again"), ("text", "Now it works")]


def test_a_log_read_line_by_line_equals_the_document(editor, tmp_path):
    asks = worked(editor.root)
    entries = streamed(*asks)
    for count in range(1, len(entries) + 1):
        editor.log(entries[:count])
        assert editor.take_in().problems == []
    with Archive(tmp_path / "other.db") as other:
        editor.log([]).unlink()
        take_in(other, editor.save(*asks))
        assert contents(editor.archive) == contents(other)


def test_an_append_reads_only_the_last_request_unless_it_changes_an_earlier_one(editor):
    entries = streamed(Ask(1), Ask(2))
    *_, end = READER.read(editor.log(entries), None)
    for index, turns in ((1, {"request_2"}), (0, {"request_1", "request_2"})):
        more = {"kind": 2, "k": ["requests", index, "response"], "v": [{"value": "More"}]}
        records = list(READER.read(editor.log([*entries, more]), end.cursor))
        assert {record.turn for record in records if isinstance(record, MessageRecord)} == turns
        assert (Restart() in records) == (index == 0)


def test_a_withdrawn_request_is_marked_and_survives_the_log_being_rewritten(editor):
    entries = streamed(Ask(1), Ask(2))
    editor.log(entries)
    editor.take_in()
    editor.log([*entries, {"kind": 2, "k": ["requests"], "i": 1, "v": [Ask(3).saved]}])
    editor.take_in()
    assert [turn.abandoned for turn in turns_of(editor.archive)] == [False, True, False]
    editor.log([{"kind": 0, "v": chat(Ask(1), Ask(3))}])
    editor.take_in()
    assert [turn.vanished for turn in turns_of(editor.archive)] == [False, True, False]


def test_a_damaged_line_costs_only_itself(editor):
    log = editor.log(streamed(Ask(1), Ask(2).add("Kept"), Ask(3, "half \udcb2\0").add({"kind": "novel"})))
    whole = log.read_bytes().splitlines(keepends=True)
    write(log, b"".join([*whole[:4], whole[4][:30] + b"\n", *whole[5:]]))
    assert [problem.line for problem in editor.take_in().problems] == [5]
    shown = said(editor.archive, "one")
    assert [kind for kind, _ in shown] == ["prompt", "unrecognised", "text", "prompt", "unrecognised"]
    assert shown[3][1] == "half \ufffd\0"


def test_half_a_document_waits_and_then_gives_what_it_has(editor):
    path = editor.save(Ask(1), Ask(2))
    editor.take_in()
    write(path, path.read_bytes()[:-40])
    assert editor.take_in().problems == []
    assert not any(turn.vanished for turn in turns_of(editor.archive))
    aged(path)
    assert [problem.line for problem in editor.take_in().problems] == [1]
    assert [turn.vanished for turn in turns_of(editor.archive)] == [False, True]


def test_an_export_made_again_updates_its_session_and_invents_nothing(editor, tmp_path):
    def export(name, *asks):
        saved = {"responderUsername": "GitHub Copilot", "requests": [ask.saved for ask in asks]}
        return take_in(editor.archive, write(tmp_path / name, json.dumps(saved, indent=2).encode()))

    first = Ask(1, requestId="request_abcd", timestamp=None, modelId=None)
    first.add({"value": "Hello", "baseUri": uri("/c:/my shop/")})
    assert export("chat.jsonl", first).added == 1
    session = session_of(editor.archive, "abcd")
    assert (session.workspace, session.created_at, session.model) == ("C:\\my shop", None, None)
    assert usage_of(editor.archive, "abcd") is None
    assert export("later.json", first, Ask(2)).updated == 1
    assert "holds no session" in export("empty.json").problems[0].message


def test_every_product_is_searched_and_only_its_chats(editor):
    places = [
        ".config/Code/User/globalStorage/emptyWindowChatSessions",
        ".config/Code - Insiders/User/workspaceStorage/1/chatSessions",
        "Library/Application Support/VSCodium/User/workspaceStorage/2/chatSessions",
        "AppData/Roaming/Code/User/workspaceStorage/3/chatSessions",
        ".vscode-server/data/User/workspaceStorage/4/chatSessions",
    ]
    for number, place in enumerate(places):
        write(
            editor.home / place / "a.jsonl", lines([{"kind": 0, "v": chat(Ask(1), sessionId=f"s{number}")}])
        )
        write(editor.home / place / "a.json", json.dumps(chat(Ask(1), sessionId="stale")).encode())
        aged(write(editor.home / place / "unused.json", json.dumps(chat()).encode()))
    report = editor.take_in()
    assert (report.added, report.problems) == (5, [])
    assert {each.name for root in READER.roots(Home(editor.home)) for each in READER.watched(root)} == {
        "chatSessions",
        "emptyWindowChatSessions",
    }


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("file:///c%3A/my%20shop/a.txt", "C:\\my shop\\a.txt"),
        ("c:\\my shop/a.txt", "C:\\my shop\\a.txt"),
        ("vscode-remote://ssh-remote%2Bbox/srv/a", "/srv/a"),
        ({"scheme": "vscode-remote", "authority": "wsl+Ubuntu", "path": "/srv/100%25"}, "/srv/100%25"),
        ({"scheme": "file", "authority": "server", "path": "/share/a"}, "\\\\server\\share\\a"),
        ({"scheme": "untitled", "path": "Untitled-1"}, None),
    ],
)
def test_uris_become_paths(given, path):
    assert path_of(given) == path


def test_no_damage_raises_anything_but_a_source_error(editor):
    chance, asks = random.Random(1), worked(editor.root)
    for _ in range(200):
        editor.keep(mutated(timeline_of(*asks), chance))
        document = json.dumps(mutated(chat(*asks), chance)).encode()
        for data in (document, lines(mutated(streamed(*asks), chance))):
            cut = data[: chance.choice([None, None, chance.randrange(len(data))])]
            with suppress(SourceError):
                list(READER.read(aged(write(editor.storage / "chatSessions/one.json", cut)), None))
