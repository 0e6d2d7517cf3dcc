"""What the smoke check tries, in order. Each may give a remark for the report."""

import base64
import json
import os
import re
import statistics
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from freezing.trial import OWN_LIBRARIES, SESSION, Trial, children_of, wait_until


def starts(trial: Trial) -> str:
    def seconds() -> float:
        start = time.monotonic()
        assert trial.run("--version").startswith("session-browser ")
        return time.monotonic() - start

    return f"--version takes {statistics.median(seconds() for _ in range(5)):.2f} s"


def pictures_the_demo(trial: Trial) -> None:
    trial.run("--demo", "--screenshot", picture := trial.pictures / "demo.png")
    assert picture.stat().st_size > 50_000


def imports_the_home(trial: Trial) -> None:
    assert trial.ask("import")["problems"] == []
    assert len({session["agent"] for session in trial.ask("list")}) == 2
    trial.run("doctor")


def imports_through_the_reading_process(trial: Trial) -> None:
    trial.write_session(large := trial.home / "large/large.jsonl", *["some words " * 2000] * 1000)
    other = ("--db", trial.home / "large.db")
    with trial.started("import", large, *other) as process:
        if (os.cpu_count() or 1) > 1:
            wait_until(lambda: "ingest.read_ahead" in children_of(process), "the reading process")
        process.wait()
    assert [session["turns"] for session in trial.ask("list", *other)] == [1000]


def searches(trial: Trial) -> None:
    assert trial.ask("search", "quantity")
    assert trial.ask("search", "--exact", "uantit")
    # As the window does it.
    job = {
        "archive": base64.b64encode(bytes(trial.archive)).decode(),
        "query": {"text": "uantit", "mode": "exact"},
    }
    assert "quantity" in trial.run("--run-own-module", "session_browser.search.scan", given=json.dumps(job))


def exports_every_format(trial: Trial) -> str:
    offered = re.findall(r"--format \{(.*?)\}", trial.run("export", "--help"))[0].split(",")
    formats = [name for name in offered if name != "cognee"]  # which needs a server
    for name in formats:
        trial.run("export", SESSION, "--format", name, "-o", file := trial.home / f"export.{name}")
        assert "retry" in file.read_text(encoding="utf-8"), name
    return ", ".join(formats)


def reverts_and_undoes(trial: Trial) -> None:
    def files() -> dict[Path, bytes]:
        return {file: file.read_bytes() for file in trial.project.rglob("*") if file.is_file()}

    before = files()
    assert trial.ask("revert", SESSION, "--turn", "3", "--yes")["applied"]
    assert files() != before
    assert trial.ask("undo", "--yes")["applied"]
    assert files() == before


def answers_over_mcp_and_edits_toml(trial: Trial) -> None:
    opening = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "smoke", "version": "1"},
    }
    search = {"name": "search_sessions", "arguments": {"query": "quantity"}}
    with trial.started("mcp", "--workspace", trial.project, ends_itself=True) as process:
        assert process.stdin
        assert process.stdout
        for number, (method, given) in enumerate((("initialize", opening), ("tools/call", search))):
            print(
                json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": given}),
                file=process.stdin,
                flush=True,
            )
            answer = process.stdout.readline()
        assert "quantity" in answer, answer
    trial.run("mcp", "install", "codex")
    assert "session-browser" in (trial.home / ".codex/config.toml").read_text()


def has_every_licence(trial: Trial) -> str:
    folders = [each for each in (trial.installed / "licences").iterdir() if each.is_dir()]
    assert [each.name for each in folders if not any(each.iterdir())] == []
    return f"{len(folders)} parts"


def records_through_the_installed_hook(trial: Trial) -> None:
    trial.run("hook", "install", "claude-code")
    hooks = json.loads((trial.home / ".claude/settings.json").read_bytes())["hooks"]
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "hooked", "cwd": str(trial.project)}
    status = trial.ask("hook", "status", "claude-code")
    assert status["current"]
    command = hooks["UserPromptSubmit"][0]["hooks"][0]["command"]
    trial.run("-c", command, program="/bin/sh", given=json.dumps(event | {"prompt": "Hello"}))
    assert sum(file.is_file() for file in Path(status["storage"]).rglob("*")) > 3
    trial.run("hook", "uninstall", "claude-code")
    assert not trial.ask("hook", "status", "claude-code")["installed"]


def serves_and_starts_an_agent_in_a_clean_environment(trial: Trial) -> None:
    settings, seen = trial.home / ".config/session-browser/settings.json", trial.home / "environment"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(json.dumps({"agent_command": ["/bin/sh", "-c", '/usr/bin/env >"$0"', str(seen)]}))
    with trial.started("serve", "--port", "0") as server:
        assert server.stdout is not None
        url, token = server.stdout.readline().strip().rstrip("/"), server.stdout.readline().split()[-1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(path: str, body: object = None) -> Any:
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            data = None if body is None else json.dumps(body).encode()
            with direct.open(urllib.request.Request(url + path, data, headers), timeout=60) as answer:
                return json.load(answer)

        assert call("/session")
        session = call("/session", {"directory": str(trial.project)})["id"]
        call(f"/session/{session}/prompt_sync", {"parts": [{"type": "text", "text": "Hello"}]})
    lines = seen.read_text(encoding="utf-8").splitlines()
    assert f"LD_LIBRARY_PATH={OWN_LIBRARIES}" in lines
    assert not [line for line in lines if re.search("_internal|^_PYI|_ORIG=", line)], lines


def opens_a_window_that_follows_live(trial: Trial) -> None:
    assert "DISPLAY" in trial.environment, "There is no display. Run this under xvfb-run."
    with trial.started("--open", SESSION, "--turn", "3") as window:
        wait_until(lambda: "ingest.worker" in children_of(window), "the watching process")
        loaded = Path(f"/proc/{window.pid}/maps").read_text(encoding="utf-8")
        assert f"{trial.installed}/_internal/PySide6/Qt/plugins/platforms/libqxcb.so" in loaded
        assert "site-packages" not in loaded
        # The first import could find one of them, but not both.
        for word in ("aardvark", "zebra"):
            trial.write_session(trial.home / f".claude/projects/shop-api/{word}.jsonl", f"Draw one {word}")
            wait_until(lambda: trial.ask("search", word), "the new session")  # noqa: B023
        trial.photograph("window.png")


def uninstalls_and_keeps_the_archive(trial: Trial) -> None:
    trial.script(trial.installed / "install.sh", "--uninstall")
    assert not trial.installed.exists()
    assert not trial.program.is_symlink()
    assert trial.archive.exists()


CHECKS: list[Callable[[Trial], str | None]] = [
    starts,
    pictures_the_demo,
    imports_the_home,
    imports_through_the_reading_process,
    searches,
    exports_every_format,
    reverts_and_undoes,
    answers_over_mcp_and_edits_toml,
    has_every_licence,
    records_through_the_installed_hook,
    serves_and_starts_an_agent_in_a_clean_environment,
    opens_a_window_that_follows_live,
    uninstalls_and_keeps_the_archive,
]
