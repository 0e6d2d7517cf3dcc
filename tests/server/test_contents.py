from base64 import b64encode

from session_browser.api import Store
from tests.server.support import prompt, texts

CHAT = "/session/chat"


async def test_posting_joins_the_parts_sets_the_title_and_starts_no_run(api, runs):
    file = {"type": "file", "mime": "text/plain", "url": "file:///notes"}
    parts = [{"type": "text", "text": "Read"}, file, file | {"filename": "n.txt"}]
    stored = await api(f"POST {CHAT}/message", {"parts": parts})
    quoted = "[file mime=text/plain name={} url=file:///notes]".format
    assert stored["parts"] == [{"type": "text", "text": f"Read\n{quoted('unknown')}\n{quoted('n.txt')}"}]
    info = stored["info"]
    assert (info["sessionID"], info["role"]) == ("chat", "user")
    assert info["time"] == {"created": info["createdAtMs"] // 1000}
    assert await api(f"GET {CHAT}/message") == [stored]
    assert (await api(f"GET {CHAT}"))["title"] == "Read"
    assert runs.runner.contexts == []


async def test_parts_merge_and_messages_can_be_sent_back_as_read(api):
    await api(f"POST {CHAT}/message", prompt("go"))
    await api(f"POST {CHAT}/message", prompt("going", role="assistant", id="m"))
    await api(f"POST {CHAT}/message/m/part", {"type": "reasoning", "text": "hm"})
    await api(f"POST {CHAT}/message/m/part", {"type": "tool-invocation", "tool": "ls", "args": {"n": 10**30}})
    merged = await api(f"POST {CHAT}/message/m/part", {"type": "tool", "tool": "ls", "result": ["a"]})
    assert merged["parts"][1:] == [
        {"type": "reasoning", "text": "hm"},
        {"type": "tool", "tool": "ls", "args": {"n": 10**30}, "result": ["a"], "error": None},
    ]
    read = await api(f"GET {CHAT}/message")
    assert await api(f"PUT {CHAT}/message", read) == read
    [only] = await api(
        f"PUT {CHAT}/message", [{"info": {"role": "user", "time": {"created": 5}}, "parts": []}]
    )
    assert only["info"]["createdAtMs"] == 5000
    assert await api(f"PUT {CHAT}/message", []) == []


async def test_history_is_anchored_or_compacted(api):
    for role, text in (("user", "u"), ("assistant", "a"), ("assistant", "b"), ("assistant", "c")):
        await api(f"POST {CHAT}/message", prompt(text, role=role, id=text))
    assert texts(await api(f"GET {CHAT}/history?limit=2&query=any")) == ["u", "c"]
    assert await api(f"GET {CHAT}/summary") == {"summary": None}
    made = await api(f"POST {CHAT}/summarize")
    assert made == {"ok": True, "summary": (await api(f"GET {CHAT}/summary"))["summary"]["text"]}
    summary = await api(f"PUT {CHAT}/summary", {"boundary": "b"})
    assert (summary["summary"]["text"], summary["summary"]["covered"]) == (made["summary"], 3)
    compacted = await api(f"GET {CHAT}/history?compacted=true")
    assert (compacted["summary"], texts(compacted["messages"])) == (summary["summary"], ["c"])


async def test_todos_metadata_graph_context_and_traces_come_back(api):
    todos = await api(f"PUT {CHAT}/todo", [{"id": "1", "text": " Sweep "}, 7])
    assert todos == await api(f"GET {CHAT}/todo") == [{"id": "1", "content": "Sweep", "status": "pending"}]
    await api(f"PATCH {CHAT}/metadata", {"a": "1", "b": ""})
    assert await api(f"PATCH {CHAT}/metadata", {"a": None}) == await api(f"GET {CHAT}/metadata") == {"b": ""}
    assert await api(f"GET {CHAT}/metadata?key=a&key=b") == {"a": None, "b": ""}
    for text in ("graph", None):
        await api(f"PUT {CHAT}/graph-context", {"text": text})
        assert await api(f"GET {CHAT}/graph-context") == {"text": text}
    for name in "12":
        taken = {"trace_id": name, "origin_function": "f", "status": "ok"}
        assert await api(f"POST {CHAT}/trace", taken) == {"trace_id": name}
    assert [each["trace_id"] for each in await api(f"GET {CHAT}/trace?last=1")] == ["2"]


async def test_turns_are_created_renamed_and_removed(api):
    async def ids():
        return "".join(turn["id"] for turn in await api(f"GET {CHAT}/turn"))

    for name in "abcdef":
        await api(f"POST {CHAT}/turn", {"id": name, "event_id": name.upper()})
    assert (await api(f"PATCH {CHAT}/turn/a", {"event_id": "later"}))["event_id"] == "A"
    assert (await api(f"GET {CHAT}/turn/a"))["next_event_id"] == "B"
    assert await api.code(f"GET {CHAT}/turn/z") == "NOT_FOUND"
    assert await api(f"POST {CHAT}/turn/e/truncate", {"keep": True}) == {"deleted": 1}
    assert await api(f"POST {CHAT}/turn/d/truncate", {"keep": False}) == {"deleted": 2}
    assert await api(f"DELETE {CHAT}/turn/b") == {"deleted": True}
    await api(f"POST {CHAT}/remap", {"turn_ids": {"a": "x", "c": "x"}}, 409)
    await api(f"POST {CHAT}/remap", {"turn_ids": {"a": "c", "c": "a"}})
    assert await ids() == "ca"
    assert await api(f"DELETE {CHAT}/turn") == {"deleted": 2}


async def test_entries_take_feedback_and_a_patch_clears_only_what_is_null(api):
    await api(f"POST {CHAT}/qa", {"id": "t", "question": "Why?", "answer": "So.", "context": "notes"})
    await api(f"PUT {CHAT}/turn/t/feedback", {"score": 6}, 422)
    await api(f"PUT {CHAT}/turn/t/feedback", {"text": "good", "score": 5})
    entry = await api(f"PATCH {CHAT}/qa/t", {"context": None, "graph_elements": {"node_ids": ["n"]}})
    assert (entry["answer"], entry["context"], entry["score"]) == ("So.", None, 5)
    assert await api(f"GET {CHAT}/qa") == [entry]
    assert await api(f"GET {CHAT}/qa?last=0") == []
    assert await api(f"DELETE {CHAT}/turn/t/feedback") == entry | {"score": None, "feedback_text": None}
    assert await api(f"DELETE {CHAT}/qa/t") == {"deleted": True}
    assert await api.code(f"PATCH {CHAT}/qa/t", {}) == "NOT_FOUND"


async def test_edits_keep_their_bytes_and_write_no_file(api, project):
    data = b64encode(bytes(range(256))).decode()
    edit = {"turn_id": "t", "tool_call_id": "c", "path": "a.bin", "kind": "create", "after": data}
    await api(f"PUT {CHAT}/edit", edit)
    await api(f"PUT {CHAT}/edit", edit | {"after": "not base64!"}, 422)
    assert [each["path"] for each in await api(f"GET {CHAT}/edit?turn=t&tool_call_id=c")] == ["a.bin"]
    assert await api(f"GET {CHAT}/edit?tool_call_id=x") == await api(f"GET {CHAT}/edit?turn=x") == []
    assert await api(f"GET {CHAT}/edit/content?tool_call_id=c&path=a.bin") == {"before": None, "after": data}
    await api(f"GET {CHAT}/edit/content?tool_call_id=c&path=other", status=404)
    assert list(project.iterdir()) == []


async def test_an_exchange_can_be_archived_found_and_forgotten(api):
    assert await api(f"POST {CHAT}/memory") == {"memory": None}
    await api(f"POST {CHAT}/qa", {"question": "Which port?", "answer": "Eighty."})
    memory = (await api(f"POST {CHAT}/memory"))["memory"]
    assert [await api(f"GET /memory?q={word}") for word in ("eighty", "ninety")] == [[memory], []]
    assert await api(f"DELETE /memory/{memory['key']}") == {"deleted": True}


async def test_a_backup_is_a_download_that_opens_as_a_store(api, store, tmp_path):
    store.messages.append("chat", "user", "kept")
    assert await api("POST /idle") == {"ok": True}
    async with api.http.get("/backup") as response:
        (tmp_path / "copy.db").write_bytes(await response.read())
    async with Store(tmp_path / "copy.db") as copy:
        assert [message.text for message in await copy.messages.all("chat")] == ["kept"]
