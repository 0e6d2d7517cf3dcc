"""A history with more of what real ones hold: subagents, Codex, bookkeeping records and images.

By bytes it is about a quarter Codex, an eighth subagents, a ninth bookkeeping and a thirteenth images.
"""

import base64
import json
from datetime import UTC, datetime, timedelta

from tests.benchmarks.corpus import MEAN_BYTES, Session, Writer, encode


def _claude(home, rng, cwd, files, now, goal):
    session, folder = Session(rng, cwd, files, now), home / ".claude/projects" / cwd.replace("/", "-")
    while session.totals["bytes"] < goal:
        session.turn({})
        for _ in range(18):
            hook = {"type": "hook_progress", "hookEvent": "PostToolUse", "command": rng.words(8, 20)}
            session.link("progress", data=hook, toolUseID=rng.uid(), parentToolUseID=rng.uid())
        if rng.random() < 0.06:
            image = {
                "type": "base64",
                "media_type": "image/png",
                "data": base64.b64encode(rng.randbytes(150_000)).decode(),
            }
            session.emit(
                "user",
                {
                    "role": "user",
                    "content": [
                        {"type": "text", "text": rng.words(5, 9)},
                        {"type": "image", "source": image},
                    ],
                },
            )
        if rng.random() < 0.3:
            child, name = Session(rng, cwd, files, session.now), rng.randbytes(8).hex()
            child.id = session.id
            child.turn({})
            session.call(
                "Agent",
                {"prompt": rng.words(20, 60)},
                rng.words(40, 90),
                {"agentId": name, "status": "completed"},
            )
            records = (json.loads(line) for line in child.lines)
            lines = [
                encode(each | {"isSidechain": True, "agentId": name}) for each in records if "uuid" in each
            ]
            _write(folder / session.id / "subagents" / f"agent-{name}.jsonl", lines)
    _write(folder / f"{session.id}.jsonl", [line.decode().rstrip("\n") for line in session.lines])


def _codex(home, rng, cwd, now, goal):
    name, lines, total = rng.uid(), [], 0

    def add(kind, **payload):
        stamp = (now + timedelta(seconds=len(lines))).isoformat(timespec="milliseconds")[:-6] + "Z"
        lines.append(encode({"timestamp": stamp, "type": kind, "payload": payload}))

    def message(role, text):
        content = [{"type": "input_text" if role == "user" else "output_text", "text": text}]
        add("response_item", type="message", role=role, content=content)
        add("event_msg", type="user_message" if role == "user" else "agent_message", message=text)

    add("session_meta", id=name, cwd=cwd, cli_version="0.80.0", originator="codex_cli_rs", source="cli")
    while sum(map(len, lines)) < goal:
        add("turn_context", cwd=cwd, model="gpt-5")
        message("user", rng.words(5, 60))
        for _ in range(rng.randint(2, 16)):
            call, total = f"call_{rng.randbytes(12).hex()}", total + 1
            thought = [{"type": "summary_text", "text": rng.words(10, 60)}]
            add(
                "response_item", type="reasoning", summary=thought, encrypted_content=rng.randbytes(700).hex()
            )
            arguments = encode({"command": f"sed -n 1,80p src/{rng.words(1, 1)}.py", "workdir": cwd})
            add(
                "response_item", type="function_call", name="shell_command", arguments=arguments, call_id=call
            )
            add(
                "response_item",
                type="function_call_output",
                call_id=call,
                output="\n".join(rng.code(rng.randint(5, 160))),
            )
            used = [
                {"input_tokens": 9000 * n, "output_tokens": 90 * n, "total_tokens": 9090 * n}
                for n in (total, 1)
            ]
            add(
                "event_msg",
                type="token_count",
                info={"total_token_usage": used[0], "last_token_usage": used[1]},
            )
        message("assistant", rng.markdown())
    _write(home / f".codex/sessions/{now:%Y/%m/%d}/rollout-{now:%Y-%m-%dT%H-%M-%S}-{name}.jsonl", lines)


def _write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*lines, ""]), encoding="utf-8")


def generate(home, sessions):
    """Gives its size in bytes."""
    rng, now, files = Writer(1), datetime(2026, 1, 5, 9, tzinfo=UTC), {}
    for number in range(sessions):
        cwd, goal = f"/home/dev/src/project{number % 8}", MEAN_BYTES * rng.lognormvariate(-0.7, 1.1)
        now += timedelta(hours=5)
        if number % 3:
            _claude(home, rng, cwd, files.setdefault(cwd, {}), now, goal)
        else:
            _codex(home, rng, cwd, now, goal)
    return sum(path.stat().st_size for path in home.rglob("*.jsonl"))
