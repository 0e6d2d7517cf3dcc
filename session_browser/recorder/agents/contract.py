"""What the recorder needs to know of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from session_browser.recorder.events import Event

TIMEOUT_SECONDS = 20  # what the agent is told to allow; the hook gives up before that


class Agent(ABC):
    name: str  # as the command line and the archive spell it
    label: str

    @abstractmethod
    def event(self, payload: dict[str, Any]) -> Event | None:
        """None for a payload that calls for no snapshot."""

    @abstractmethod
    def outlasts(self, arguments: object) -> bool:
        """Whether a command with these arguments goes on after its call returns."""

    @abstractmethod
    def settings_file(self, home: str, environment: Mapping[str, str]) -> str: ...

    @abstractmethod
    def hooks(self, command: str) -> dict[str, dict[str, Any]]:
        """For each event, the group to add under `hooks` in the settings."""
