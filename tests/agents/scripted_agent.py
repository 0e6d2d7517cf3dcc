"""A small agent that speaks the Agent Client Protocol. The prompt's last line says what it does.

It uses only the standard library, so it starts at once and shares no code with the client under test.
Its first argument, if any, names a way to fail at the start; `--session ID` fixes its session's id.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
import uuid

ARGUMENTS = sys.argv[1:]
SESSION = ARGUMENTS[-1] if "--session" in ARGUMENTS else str(uuid.uuid4())
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]
SLEEPER = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
numbers = itertools.count(1)


class Cancelled(Exception):  # noqa: N818
    pass


def send(**message):
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    sys.stdout.buffer.flush()


def receive():
    if not (line := sys.stdin.buffer.readline()):
        sys.exit()
    message = json.loads(line)
    if message.get("method") == "session/cancel":
        raise Cancelled
    return message


def request(method, **params):
    send(id=(number := next(numbers)), method=method, params={"sessionId": SESSION, **params})
    while "method" in (message := receive()) or message["id"] != number:
        pass
    return message


def update(name, /, **fields):
    send(method="session/update", params={"sessionId": SESSION, "update": {"sessionUpdate": name, **fields}})


def reply(text, name="agent_message_chunk"):
    update(name, content={"type": "text", "text": text})


def permitted(call, options=OPTIONS):
    outcome = request("session/request_permission", toolCall=call, options=options)["result"]["outcome"]
    return outcome.get("optionId", "cancelled")


def finish(call, status, text):
    content = [{"type": "content", "content": {"type": "text", "text": text}}]
    update("tool_call_update", toolCallId=call, status=status, content=content)


def say(text):
    reply("Thinking it over.", "agent_thought_chunk")
    for start in range(0, len(text), 4):
        reply(text[start : start + 4])


def write(rest):
    name, _, text = rest.partition(" ")
    path, call = os.path.abspath(name), f"call-{uuid.uuid4()}"
    arguments = {"path": path, "content": text}
    fields = {"title": f"Write {name}", "kind": "edit", "locations": [{"path": path}], "rawInput": arguments}
    update("tool_call", toolCallId=call, status="pending", **fields)
    if permitted({"toolCallId": call}) != "allow_once":
        finish(call, "failed", "The user said no.")
        return reply("Not allowed.")
    if error := request("fs/write_text_file", **arguments).get("error"):
        finish(call, "failed", error["message"])
        return reply("Not allowed.")
    finish(call, "completed", f"Wrote {name}")
    return reply("Written.")


def wait(_=""):
    try:
        while True:
            receive()
    except Cancelled:
        if note := os.environ.get("SCRIPTED_AGENT_CANCEL_NOTE"):
            open(note, "w").close()
        raise


def hang(_):
    reply("Working")
    wait()


def stubborn(_):
    """Starts two children, one in a group of its own, names all three processes, and ignores SIGTERM."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    children = [subprocess.Popen(SLEEPER, start_new_session=apart) for apart in (False, True)]
    reply(f"{os.getpid()} {children[0].pid} {children[1].pid}")
    time.sleep(60)


def abandon(_):
    """Dies, and leaves a child that holds its pipes open."""
    reply(str(subprocess.Popen(SLEEPER).pid))
    crash("")


def crash(_):
    print("The scripted agent fell over.", file=sys.stderr, flush=True)
    os._exit(3)


def garbage(_):
    while True:
        print("<html>not a message</html>", flush=True)


def steps(text):
    """A JSON list of updates, requests (whose answers it says, a line each) and raw lines."""
    for step in json.loads(text):
        if isinstance(step, str):
            print(step, flush=True)
        elif "method" in step:
            answer = request(step.pop("method"), **step)
            reply(json.dumps(answer.get("error") or answer["result"]) + "\n")
        else:
            update(step.pop("sessionUpdate"), **step)


def prompt(params):
    text = "\n".join(block["text"] for block in params["prompt"])
    word, _, rest = text.strip().splitlines()[-1].partition(" ")
    behaviours = {
        each.__name__: each for each in (say, write, hang, stubborn, abandon, crash, garbage, steps)
    }
    behaviours |= {
        "recall": lambda _: reply(text),
        "big": lambda size: reply("x" * int(size)),
        "env": lambda name: reply(os.environ.get(name, "unset")),
        "cwd": lambda _: reply(os.getcwd()),
        "stop": lambda _: None,
    }
    try:
        behaviours.get(word, lambda _: reply("I do not know how."))(rest)
    except Cancelled:
        return {"stopReason": "cancelled"}
    usage = {
        "totalTokens": 16,
        "inputTokens": 7,
        "outputTokens": 3,
        "thoughtTokens": 1,
        "cachedReadTokens": 5,
    }
    return {
        "stopReason": rest if word == "stop" else "end_turn",
        "usage": usage if "usage" in ARGUMENTS else None,
    }


def main():
    if "mute" in ARGUMENTS:
        print("Waiting for a terminal.", file=sys.stderr, flush=True)
        open("started", "w").close()
        time.sleep(60)
    while True:
        try:
            message = receive()
        except Cancelled:
            continue
        match message.get("method"):
            case "initialize":
                logins = [{"id": "login", "name": "Log in", "description": "Run `scripted login`"}]
                version = 99 if "future" in ARGUMENTS else 1
                send(id=message["id"], result={"protocolVersion": version, "authMethods": logins})
            case "session/new" if "login" in ARGUMENTS:
                send(id=message["id"], error={"code": -32000, "message": "Authentication required"})
            case "session/new":
                send(id=message["id"], result={"sessionId": SESSION})
            case "session/prompt":
                send(id=message["id"], result=prompt(message["params"]))


if __name__ == "__main__":
    main()
