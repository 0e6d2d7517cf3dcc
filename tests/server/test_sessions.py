import time

from tests.server.support import prompt, texts


async def ids(api, query=""):
    return [session["id"] for session in await api(f"GET /session?{query}")]


async def test_a_new_session_has_the_protocols_shape(api, project):
    model = {"providerId": "local", "model_id": "small"}
    made = await api("POST /session", {"title": "Plan", "directory": ".", "model": model, "user": "ann"})
    assert made == await api(f"GET /api/session/{made['id']}")
    assert None not in made.values()
    assert abs(made["time"]["created"] - time.time()) < 60
    assert made["time"] == dict.fromkeys(("created", "updated"), made["createdAtMs"] // 1000)
    assert made["environment"].keys() == {"os", "arch", "shell_family", "path_style"}
    assert made["projectID"].startswith("workspace-")
    expected = {
        "title": "Plan",
        "directory": str(project),
        "workspaceRoot": str(project),
        "model": {"providerID": "local", "modelID": "small"},
        "provider": "local",
        "version": "v1",
        "archived": False,
        "messages": [],
        "user": "ann",
    }
    assert expected.items() <= made.items()


async def test_an_id_may_hold_any_character_but_not_be_taken(api):
    await api("POST /session", {"id": "a/{b} é"})
    assert (await api("GET /session/a%2F%7Bb%7D%20%C3%A9"))["id"] == "a/{b} é"
    taken = {"id": "chat", "permission": [{"permission": "*", "action": "allow"}]}
    assert await api.code("POST /session", taken, 409) == "CONFLICT"
    assert (await api("GET /permission"))["rules"] == []


async def test_ensure_finds_a_session_by_the_callers_key(api):
    made = [(await api("POST /session/ensure", {"user": user, "name": "7"}))["id"] for user in "aab"]
    assert made[0] == made[1] != made[2]


async def test_listing_pages_and_filters(api, store, tmp_path):
    for number in range(21):
        store.sessions.create(f"s{number}", title=f"Task {number}", workspace=str(tmp_path))
    await api("POST /session", {"id": "bot", "user": "ann", "agent_type": "helper"})
    await api("POST /session/chat/message", prompt("hello"))
    [first, *rest] = await api("GET /session")
    assert (first["id"], first["messages"], first["messageCount"], len(rest)) == ("chat", [], 1, 19)
    assert await ids(api, "page=2") == ["s2", "s1", "s0"]
    assert await ids(api, "page=0&page_size=0") == ["chat"]
    assert await ids(api, "q=TASK+20") == ["s20"]
    assert await ids(api, "user=ann") == await ids(api, "agent_type=helper") == ["bot"]
    assert await ids(api, "scope=workspace") == await ids(api, "workspace=.") == ["chat"]
    assert await ids(api, "scope=global&workspace=.") == await ids(api)
    await api("PATCH /session/s3", {"archived": True})
    assert await ids(api, "archived=true") == ["s3"]


async def test_an_update_changes_only_what_it_names(api):
    await api("PATCH /session/chat", {"title": "Named"})
    rules = [{"permission": "bash", "action": "Always"}, "malformed"]
    changed = await api("PATCH /session/chat", {"archived": True, "permission": rules})
    assert (changed["title"], changed["archived"]) == ("Named", True)
    [rule] = (await api("GET /permission"))["rules"]
    assert (rule["permission"], rule["pattern"], rule["action"]) == ("bash", "*", "allow")
    assert (await api("PATCH /session/chat", {"title": None}))["title"] == "New session"


async def test_status_tells_of_sharing_forks_and_runs(api):
    shared = await api("POST /session/chat/share")
    assert shared["shareID"]
    assert await api("POST /session/chat/share") == shared
    fork = (await api("POST /session/chat/fork"))["id"]
    await api.start("wait")
    assert await api("GET /session/status") == {
        "chat": {
            "type": "busy",
            "meta": {"archived": False, "shared": True, "parentID": None, "snapshotCount": 1},
        },
        fork: {
            "type": "idle",
            "meta": {"archived": False, "shared": False, "parentID": "chat", "snapshotCount": 1},
        },
    }
    assert await api("DELETE /session/chat/share") == {"ok": True}
    assert await api("POST /session/chat/share") != shared


async def test_attaching_records_the_move(api, project):
    await api("POST /session/chat/attach", {"target_workspace": " "}, 422)
    moved = await api("POST /session/chat/attach", {"target_workspace": "..", "reason_tag": " moved "})
    assert moved["originWorkspaceRoot"] == moved["attachedFromWorkspace"] == str(project)
    assert moved["workspaceRoot"] == moved["attachedToWorkspace"] == str(project.parent)
    assert (moved["attachReason"], type(moved["attachTimestampMs"])) == ("moved", int)


async def test_a_fork_can_stop_at_a_turn_and_rename_it(api):
    for text in ("one", "two"):
        await api("POST /session/chat/message", prompt(text, turn_id=text))
    fork = await api("POST /session/chat/fork", {"through_turn": "one", "turn_ids": {"one": "first"}})
    assert fork == fork["session"] | {"ok": True, "session": fork["session"]}
    assert [message["info"]["turnID"] for message in fork["messages"]] == ["first"]
    assert [child["id"] for child in await api("GET /session/chat/children")] == [fork["id"]]
    assert await api.code("POST /session/chat/fork", {"through_turn": "none"}) == "NOT_FOUND"


async def test_rewinding_returns_to_a_restore_point(api):
    assert await api("POST /session/chat/revert") == await api("POST /session/chat/unrevert") == {"ok": False}
    await api("POST /session/chat/restore-point")
    await api("POST /session/chat/message", prompt("one"))
    counts = {"sessionID": "chat", "currentMessageCount": 1, "lastSnapshotMessageCount": 0, "delta": 1}
    assert await api("GET /session/chat/diff") == counts | {"diff": "", "files": [], "warnings": []}
    assert await api("POST /session/chat/revert") == {"ok": True}
    assert await api("GET /session/chat/message") == []
    assert await api("POST /session/chat/unrevert") == {"ok": True}
    assert texts((await api("GET /session/chat"))["messages"]) == ["one"]


async def test_clearing_deleting_and_pruning(api):
    await api("POST /session/chat/message", prompt("one"))
    assert await api("POST /session/chat/clear") == {"ok": True}
    assert await api("GET /session/chat/message") == []
    assert await api("DELETE /session/chat") == {"deleted": True}
    await api("POST /session", {"user": "ann"})
    await api("POST /prune", {}, 422)
    assert await api("POST /prune", {"user": "ann"}) == {"deleted": 1}
    assert await ids(api) == []
