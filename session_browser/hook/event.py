"""Records one event. An agent acts on a hook's output and exit code, so it exits 0, and prints
only what has been reverted since the last prompt.
"""

import gc
import json
import os
import sys
import threading
from contextlib import suppress

BUDGET_SECONDS = 15.0


def is_event(arguments: list[str]) -> bool:
    words = _split(arguments)[0]
    return words[:2] == ["hook", "event"] and not {"-h", "--help"} & set(words)


def run(arguments: list[str]) -> int:
    # Leaving at any point is safe, and no other way out works on a stalled disk or an input left open.
    watchdog = threading.Timer(BUDGET_SECONDS, os._exit, [0])
    gc.disable()  # a snapshot makes many objects and no cycles
    with suppress(BaseException):
        watchdog.start()
        _record(*_split(arguments))
    watchdog.cancel()
    gc.enable()
    return 0


def _split(arguments: list[str]) -> tuple[list[str], str | None]:
    """The words, and the archive if one is named. Argparse would be slower, and exit 2 blocks an agent."""
    words, archive, rest = [], None, iter(arguments)
    for word in rest:
        if word == "--db" or word.startswith("--db="):
            archive = next(rest, None) if word == "--db" else word.removeprefix("--db=")
        else:
            words.append(word)
    return words, archive


def _record(words: list[str], archive: str | None) -> None:
    from session_browser.domain.text import decode
    from session_browser.locations import archive_path
    from session_browser.recorder.agents import AGENTS
    from session_browser.recorder.spool import PROMPT, Spool

    if sys.stdin.isatty():
        return
    payload = json.loads(decode(sys.stdin.buffer.read()))
    agent = AGENTS[words[2]]
    if event := agent.event(payload):
        # Neither is a project, and copying one would take in keys and other programs' data.
        never = (os.path.expanduser("~"), os.path.abspath(os.sep))
        (spool := Spool(archive_path(archive))).record(agent.name, event, never)
        if (
            event.kind == PROMPT
            and agent.hears_context
            and (since := spool.may_have_revert(agent.name, event))
            and (note := _reverted(archive, event.cwd, since))
        ):
            print(agent.context(note), flush=True)


def _reverted(archive: str | None, folder: str, since: int) -> str:
    from session_browser.locations import archive_path
    from session_browser.revert.note import note_for_agent, standing_operations
    from session_browser.store.archive import Archive

    with Archive(archive_path(archive)) as opened, opened.reading():
        # The prompts may be another session's, and have not been masked.
        return "\n\n".join(
            note_for_agent(each, quotes_prompts=False) for each in standing_operations(folder, since)[-5:]
        )
