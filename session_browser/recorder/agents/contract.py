"""What the recorder needs to know of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from session_browser.recorder.spool import Event

TIMEOUT_SECONDS = 20  # what the agent is told to allow; the hook gives up before that


class Agent(ABC):
    name: str  # as the command line and the archive spell it
    label: str
    switch: str  # the setting that turns all of its hooks off
    advice = ""  # what the person still has to do after installing
    options: tuple[str, ...] = ()  # entries under `hooks` in the settings that are not events
    uses_powershell = False  # to run hooks on Windows
    ends_are_late = False  # a command may return while it still runs, and is reported only once it has ended

    @abstractmethod
    def event(self, payload: dict[str, Any]) -> Event | None:
        """None for a payload that calls for no snapshot."""

    def signature(self, tool: str, arguments: object) -> str | None:
        """Where hooks give no call id: something that a call's payloads and its transcript agree on."""
        return None

    @abstractmethod
    def outlasts(self, arguments: object) -> bool:
        """Whether a command with these arguments goes on after its call returns."""

    @abstractmethod
    def settings_file(self, home: str, environment: Mapping[str, str]) -> str: ...

    @abstractmethod
    def is_switched_off(self, settings: dict[str, Any], path: str) -> bool:
        """Takes the settings file's content and its path."""

    @abstractmethod
    def hooks(self, command: str) -> dict[str, dict[str, Any]]:
        """For each event, the group to add under `hooks` in the settings."""


def text_in(values: object, name: str) -> str | None:
    value = values.get(name) if isinstance(values, dict) else None
    return value if isinstance(value, str) and value else None
