"""Adds our hook to an agent's settings, and takes it out again."""

import json
import os
import re
import shlex
import stat
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from session_browser import files
from session_browser.domain.errors import Invalid, NotFound, WriteFailed
from session_browser.domain.shell import quote_for_powershell
from session_browser.domain.text import decode, encoding_of
from session_browser.locations import is_bundled, own_program
from session_browser.recorder.agents import AGENTS, Agent
from session_browser.recorder.spool import Spool

_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Whatever becomes of this installation, the agent sees silence and success.
_SILENCE = ">/dev/null 2>&1 || true"


class SettingsFile:
    """An agent's JSON settings. Saving keeps their indentation, line ends, encoding and mode."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._original = self._read()
        try:
            self._text = decode(self._original or b"", errors="strict")
            values = (
                json.loads(self._text, object_pairs_hook=_reject_duplicate_keys) if self._text.strip() else {}
            )
            json.dumps(values, allow_nan=False)
        except (ValueError, RecursionError) as error:
            raise self.refusal(f"is not valid JSON ({error})") from error
        if not isinstance(values, dict):
            raise self.refusal("does not hold a JSON object")
        self.values: dict[str, Any] = values

    def refusal(self, reason: str) -> Invalid:
        return Invalid(f"{self.path} {reason}. It was not changed; fix it and try again.")

    def save(self) -> None:
        target = os.path.realpath(self.path)  # a link stays a link
        try:
            if self._read() != self._original:
                raise WriteFailed(f"{self.path} was changed by another program just now. Try again.")
            mode = 0o600 if self._original is None else stat.S_IMODE(os.stat(target).st_mode)
            if not mode & stat.S_IWUSR:
                raise WriteFailed(f"{self.path} is read-only. It was not changed.")
            files.make_private_folder(os.path.dirname(target))
            with files.atomic_write(target, mode=mode) as file:
                file.write(self._encoded())
        except OSError as error:
            raise WriteFailed(
                f"{self.path} cannot be written: {error.strerror}. It was not changed."
            ) from error

    def _read(self) -> bytes | None:
        try:
            return files.read(self.path)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self.refusal(f"cannot be read: {error.strerror}") from error

    def _encoded(self) -> bytes:
        indent = _INDENT.search(self._text)
        text = json.dumps(self.values, indent=indent[0] if indent else 2, ensure_ascii=False)
        text = _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        text += "" if self._text.endswith("}") else "\n"
        text = text.replace("\n", "\r\n") if "\r\n" in self._text else text
        return text.encode(encoding_of(self._original or b""))


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")  # writing it back would lose one
    return values


class Status(NamedTuple):
    agent: str
    label: str
    settings: str  # the agent's file
    installed: bool
    current: bool  # it is just what `install` would write: this installation, this archive, every event
    disabled: bool  # the agent is set to run no hooks at all
    storage: str
    switch: str  # the setting that `disabled` speaks of
    advice: str  # what the person has to do besides installing, if anything
    has_fired: bool  # the agent has called it at least once


def status(agent: str, archive: Path, home: Path, environment: Mapping[str, str]) -> Status:
    known, settings = _open(agent, home, environment)
    hooks = _hooks(settings, known)
    installed = _without_ours(hooks, agent) != hooks
    current = _with_ours(hooks, known, archive) == hooks
    disabled = known.is_switched_off(settings.values, settings.path)
    return Status(
        agent,
        known.label,
        settings.path,
        installed,
        current,
        disabled,
        Spool(archive).folder,
        known.switch,
        known.advice,
        os.path.isdir(os.path.join(Spool(archive).sessions, agent)),
    )


def install(agent: str, archive: Path, home: Path, environment: Mapping[str, str]) -> bool:
    """Gives whether anything changed. A hook of another installation or archive is replaced."""
    known, settings = _open(agent, home, environment)
    return _replace(settings, _with_ours(_hooks(settings, known), known, archive))


def uninstall(agent: str, home: Path, environment: Mapping[str, str]) -> bool:
    """Gives whether anything changed. What was recorded stays."""
    known, settings = _open(agent, home, environment)
    return _replace(settings, _without_ours(_hooks(settings, known), agent))


def command(agent: str, archive: Path, platform: str = sys.platform) -> str:
    """For a POSIX shell, which some agents use on Windows too."""
    # The hook runs in the user's project: neither that folder nor its PYTHONPATH may supply our imports.
    module = [] if is_bundled() else ["-E", "-P", "-m", "session_browser"]
    program, database = (Path(os.path.abspath(path)).as_posix() for path in (own_program(), archive))
    if platform == "win32" and AGENTS[agent].uses_powershell:
        words = [
            quote_for_powershell(program),
            *module,
            "hook",
            "event",
            agent,
            "--db",
            quote_for_powershell(database),
        ]
        return f"try {{ & {' '.join(words)} *> $null }} catch {{}}; exit 0"
    return f"{shlex.join([program, *module, 'hook', 'event', agent, '--db', database])} {_SILENCE}"


def _open(agent: str, home: Path, environment: Mapping[str, str]) -> tuple[Agent, SettingsFile]:
    if agent not in AGENTS:
        raise NotFound(f"There is no recorder for “{agent}”. There is one for: {', '.join(AGENTS)}.")
    return AGENTS[agent], SettingsFile(AGENTS[agent].settings_file(str(home), environment))


def _hooks(settings: SettingsFile, agent: Agent) -> dict[str, Any]:
    hooks = settings.values.get("hooks", {})
    if not isinstance(hooks, dict) or not all(
        isinstance(groups, list) or name in agent.options for name, groups in hooks.items()
    ):
        raise settings.refusal("has a “hooks” entry of a shape we do not know")
    return hooks


def _replace(settings: SettingsFile, hooks: dict[str, Any]) -> bool:
    if hooks == settings.values.get("hooks", {}):
        return False
    settings.values["hooks"] = hooks
    if not hooks:
        del settings.values["hooks"]
    settings.save()
    return True


def _with_ours(hooks: dict[str, Any], agent: Agent, archive: Path) -> dict[str, Any]:
    result = _without_ours(hooks, agent.name)
    for event, group in agent.hooks(command(agent.name, archive)).items():
        present, others = hooks.get(event, []), result.get(event, [])
        in_place = group in present and len(present) == len(others) + 1
        if in_place and [each for each in present if each != group] == others:
            result[event] = present  # wherever the person has put it among the others
        else:
            result[event] = [*others, group]
    return {event: result[event] for event in (*hooks, *result) if event in result}


def _without_ours(hooks: dict[str, Any], agent: str) -> dict[str, Any]:
    """A group or an event goes only if removing our hook is what emptied it."""
    result = {}
    for event, groups in hooks.items():
        if not isinstance(groups, list):  # an option
            result[event] = groups
            continue
        kept = []
        for group in groups:
            members = group.get("hooks") if isinstance(group, dict) else None
            if not isinstance(members, list) or not members:
                kept.append(group)
            elif others := [member for member in members if not _is_ours(member, agent)]:
                kept.append(group | {"hooks": others})
        if kept or not groups:
            result[event] = kept
    return result


def _is_ours(hook: object, agent: str) -> bool:
    text = hook.get("command") if isinstance(hook, dict) else None
    pattern = rf"session[-_]browser(\.exe)?['\"]? hook event {re.escape(agent)}( |$)"
    return isinstance(text, str) and re.search(pattern, text) is not None
