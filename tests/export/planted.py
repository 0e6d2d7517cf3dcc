"""A session with a different made-up secret in each place that one can hide."""

import base64
import hashlib

from session_browser.domain.annotations import TraceStep
from session_browser.domain.changes import Change, Hunk, Kind
from session_browser.domain.messages import Attachment, MessageKind, Reasoning, Text, ToolCall
from session_browser.domain.records import (
    EditRecord,
    FactRecord,
    MessageRecord,
    SessionRecord,
    TraceRecord,
    TurnRecord,
)
from tests.export.building import changed, store

PLACES = "title prompt thought output error removed earlier hunk binary raw fact trace encoded"
# Put together here, so that no scanner takes this file for a leak.
TAILS = {place: hashlib.sha256(place.encode()).hexdigest()[:36] for place in PLACES.split()}
TOKENS = {place: "gh" + f"p_{tail}" for place, tail in TAILS.items()}
PASSWORD = "correct7horse9battery"
COMMIT = hashlib.sha1(b"commit").hexdigest()
CALL = "toolu_01A09q90qw90lq917835lq9"
SIGNATURE = base64.b64encode(hashlib.shake_128(b"signature").digest(300)).decode()
IMAGE = base64.b64encode(b"\x89PNG" + hashlib.shake_128(b"image").digest(30_000)).decode()


def plant(archive, name="s"):
    t = TOKENS
    filler = "".join(f"line {n}\n" for n in range(9))

    def said(key, turn, kind, *parts):
        role = "user" if kind is MessageKind.PROMPT else "assistant"
        return MessageRecord(name, key, turn, role, kind, list(parts), 1_700_000_000_000)

    def edit(turn, path, before, after):
        return EditRecord(name, turn, path, changed(path, before.encode(), after.encode()))

    output = f"GH={t['output']}\nDB_PASSWORD={PASSWORD}\n{COMMIT}\n/home/alice/shop/.env"
    hunk = Hunk(0, 0, (f"-{t['hunk']}\n".encode(), b"+gone\n"))
    store(
        archive,
        SessionRecord(name, title=f"Rotate {t['title']}", workspace="/home/alice/shop", commit=COMMIT),
        TurnRecord(name, "1"),
        said("p1", "1", MessageKind.PROMPT, Text(f"{'Please use this. ' * 5}Here: {t['prompt']} thanks")),
        said("a", "1", MessageKind.THINKING, Reasoning(f"I have {t['thought']}")),
        said("b", "1", MessageKind.TOOL, ToolCall("Bash", CALL, {"command": "env"}, output, summary="env")),
        said("c", "1", MessageKind.TOOL, ToolCall("Bash", "c2", "push", error=f"Denied: {t['error']}")),
        said("d", "1", MessageKind.UNRECOGNISED, Attachment(data={"x": [t["raw"]], "signature": SIGNATURE})),
        said("e", "1", MessageKind.TEXT, Attachment("shot.png", "image/png", IMAGE)),
        said("f", "1", MessageKind.TEXT, Text(base64.b64encode(f"me:{t['encoded']}".encode()).decode())),
        edit("1", "removed.py", f"key = '{t['removed']}'\n", "key = None\n"),
        edit("1", "earlier.py", f"{t['earlier']}\n{filler}a\n", f"{t['earlier']}\n{filler}b\n"),
        edit("1", "store.bin", f"\0{t['binary']}", "\0"),
        EditRecord(name, "1", "h", Change("hunk.txt", Kind.EDIT, hunks=(hunk,))),
        TurnRecord(name, "2"),
        said("p2", "2", MessageKind.PROMPT, Text(f"Log in with {PASSWORD} at Initech")),
        said("g", "2", MessageKind.TEXT, Text("Done.")),
        edit("2", "clean.py", "one\n", "two\n"),
        FactRecord(name, "a_later_kind_of_note", {"lines": [{"text": t["fact"]}]}, "2", True),
        FactRecord(name, "feedback_text", f"It printed {t['fact']}", "2", True),
        TraceRecord(name, "k", TraceStep("id", "run", "error", error_message=t["trace"])),
    )
