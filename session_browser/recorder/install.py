"""Adds our hook to an agent's settings, and takes it out again."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from session_browser.domain.errors import NotFound
from session_browser.domain.shell import quote_for_powershell
from session_browser.locations import is_bundled, own_program
from session_browser.recorder.agents import AGENTS, Agent, text_in
from session_browser.recorder.settings_file import SettingsFile
from session_browser.recorder.spool import Spool

# Whatever becomes of this installation, the agent sees no error.
_SILENCE = "2>/dev/null || true"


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
    current = _with_ours(settings, known, archive) == hooks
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
    return _replace(settings, known, _with_ours(settings, known, archive))


def uninstall(agent: str, home: Path, environment: Mapping[str, str]) -> bool:
    """Gives whether anything changed. What was recorded stays."""
    known, settings = _open(agent, home, environment)
    return _replace(settings, known, _without_ours(_hooks(settings, known), agent))


def own_words() -> list[str]:
    """What starts us in the user's project: neither that folder nor its PYTHONPATH may supply our imports."""
    module = [] if is_bundled() else ["-E", "-P", "-m", "session_browser"]
    return [Path(os.path.abspath(own_program())).as_posix(), *module]


def command(agent: str, archive: Path, platform: str = sys.platform) -> str:
    """For a POSIX shell, which some agents use on Windows too."""
    (program, *module), database = own_words(), Path(os.path.abspath(archive)).as_posix()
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
        return f"try {{ & {' '.join(words)} 2> $null }} catch {{}}; exit 0"
    return f"{shlex.join([program, *module, 'hook', 'event', agent, '--db', database])} {_SILENCE}"


def _open(agent: str, home: Path, environment: Mapping[str, str]) -> tuple[Agent, SettingsFile]:
    if agent not in AGENTS:
        raise NotFound(f"There is no recorder for “{agent}”. There is one for: {', '.join(AGENTS)}.")
    return AGENTS[agent], SettingsFile(AGENTS[agent].settings_file(str(home), environment))


def _hooks(settings: SettingsFile, agent: Agent) -> dict[str, Any]:
    """The entries of each event."""
    values = settings.values
    hooks = dict(values) if agent.holds_hooks_at_top(values) else values.get("hooks", {})
    if agent.listed_by and isinstance(entries := hooks or [], list):
        events = [text_in(entry, agent.listed_by) or "" for entry in entries]
        return {
            name: [e for e, event in zip(entries, events, strict=True) if event == name] for name in events
        }
    if not isinstance(hooks, dict) or not all(
        isinstance(groups, list) or name in agent.options for name, groups in hooks.items()
    ):
        raise settings.refusal("has a “hooks” entry of a shape we do not know")
    return hooks


def _replace(settings: SettingsFile, agent: Agent, hooks: dict[str, Any]) -> bool:
    values = settings.values
    if hooks == _hooks(settings, agent):
        return False
    if agent.holds_hooks_at_top(values):
        settings.values = hooks
    elif not hooks:
        del values["hooks"]
    elif agent.listed_by:
        wanted = [entry for entries in hooks.values() for entry in entries]
        if present := values.get("hooks"):  # changed in place, to keep its comments
            for index in reversed([i for i, entry in enumerate(present) if entry not in wanted]):
                del present[index]
            for entry in [entry for entry in wanted if entry not in present]:
                present.append(entry)
        else:
            values["hooks"] = wanted
    else:
        settings.values = {**agent.preamble, **values, "hooks": hooks}
    settings.save()
    return True


def _with_ours(settings: SettingsFile, agent: Agent, archive: Path) -> dict[str, Any]:
    hooks = _hooks(settings, agent)
    result = _without_ours(hooks, agent.name)
    for event, group in agent.hooks(command(agent.name, archive), settings.values).items():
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
                kept += [] if _is_ours(group, agent) else [group]
            elif others := [member for member in members if not _is_ours(member, agent)]:
                kept.append(group | {"hooks": others})
        if kept or not groups:
            result[event] = kept
    return result


def _is_ours(hook: object, agent: str) -> bool:
    text = text_in(hook, "command", "bash")
    pattern = rf"session[-_]browser(\.exe)?['\"]? hook event {re.escape(agent)}( |$)"
    return isinstance(text, str) and re.search(pattern, text) is not None
