"""Gathers what a task folder holds beside the messages that were shown."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from session_browser.domain.errors import SourceError
from session_browser.domain.messages import json_text
from session_browser.domain.records import Problem, Relation, SessionRecord
from session_browser.git.objects import SnapshotStore
from session_browser.readers import documents
from session_browser.readers.cline.common import optional_json
from session_browser.readers.cline.places import CLINE, EXTENSIONS, ROO
from session_browser.readers.contract import recently_written
from session_browser.readers.tools import decoded_arguments
from session_browser.readers.values import Json, as_list, as_object, as_text

SHOWN, SENT, _ITEM = "ui_messages.json", "api_conversation_history.json", "history_item.json"
BESIDE = (SENT, _ITEM)
_FOLDER = re.compile(r"(?m)^# Current (?:Working|Workspace) Directory \((.+)\) Files")
_MODEL = re.compile(r"<model>([^<\n]+)</model>")


@dataclass
class TaskFolder:
    path: Path
    header: SessionRecord
    entries: list[Any]  # what the person was shown
    sent: list[Json]  # what the model was sent, which alone says how each tool ended
    checkpoints: SnapshotStore
    problems: list[Problem]


def load(path: Path, entries: list[Any]) -> TaskFolder | None:
    """None while a file of it is half written."""
    folder = path.parent
    history = documents.Document([], [])
    try:
        if (folder / SENT).is_file() and (loaded := documents.load(folder / SENT, None)):
            history = loaded
        elif (folder / SENT).is_file() and recently_written(folder / SENT):
            return None
    except SourceError as error:
        history.problems.append(Problem(str(folder / SENT), None, str(error)))
    sent = [as_object(each) for each in as_list(history.value)]
    in_store = folder.parent.name == "tasks"
    shared = sorted(folder.parent.parent.glob("checkpoints/*/.git/objects")) if in_store else []
    checkpoints = SnapshotStore([folder / "checkpoints/.git/objects", *shared])
    header = _header(folder, [as_object(each) for each in entries], sent, in_store)
    return TaskFolder(path, header, entries, sent, checkpoints, history.problems)


def _header(folder: Path, entries: list[Json], sent: list[Json], in_store: bool) -> SessionRecord:
    item = as_object(optional_json(folder / _ITEM))
    began = next((each["ts"] for each in entries if type(each.get("ts")) is int), None)
    name = folder.name if in_store else as_text(item.get("id")) or str(began or folder.name or "task")
    details = _first_details(entries, sent)
    named, said = _FOLDER.search(details), _MODEL.search(details)
    workspace = as_text(item.get("workspace")) or (named[1] if named else None)
    if workspace is None and in_store:
        listed = map(as_object, as_list(optional_json(folder.parent.parent / "state/taskHistory.json")))
        workspace = next(
            (as_text(e.get("cwdOnTaskInitialization")) for e in listed if e.get("id") == name), None
        )
    model = next(filter(None, (as_object(each.get("modelInfo")) for each in reversed(entries))), {})
    parent = as_text(item.get("parentTaskId"))
    is_fork = item or "Workspace Directory" in (named[0] if named else "")
    return SessionRecord(
        name,
        workspace=workspace,
        model=as_text(model.get("modelId")) or (said[1] if said else None),
        provider=as_text(model.get("providerId")),
        parent=parent,
        relation=Relation.SUBAGENT if parent else None,
        agent_type=EXTENSIONS.get(folder.parent.parent.name.lower(), ROO if is_fork else CLINE),
    )


def _first_details(entries: list[Json], sent: list[Json]) -> str:
    """What the extension told the model about its surroundings. It comes after what the person typed."""
    requests = (each.get("text") for each in entries if each.get("say") == "api_req_started")
    texts = [as_object(decoded_arguments(next(requests, None))).get("request")]
    texts += [as_object(block).get("text") for each in sent[:1] for block in as_list(each.get("content"))]
    _, found, details = "\n".join(map(json_text, texts)).rpartition("<environment_details>")
    return details if found else ""
