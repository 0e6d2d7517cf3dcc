"""What a tool call does, and whether it can change files."""

from collections.abc import Mapping

from session_browser.domain.messages import Action, Effects
from session_browser.readers.json_lines import decode_json
from session_browser.shell.quick import command_effects


class ToolTable:
    """An agent's tool names by what they do. Whether a call can change files is decided only here."""

    def __init__(self, names: Mapping[Action, str], *, harmless: str = "", may_write: str = "") -> None:
        """Names are separated by spaces. `harmless` and `may_write` list exceptions to their action."""
        self._actions = {name: action for action, group in names.items() for name in group.split()}
        self._harmless, self._may_write = harmless.split(), may_write.split()

    def __contains__(self, name: str) -> bool:
        return name in self._actions

    def action(self, name: str) -> Action:
        return self._actions.get(name, Action.OTHER)

    def effects(self, name: str, command: str | None = None) -> Effects:
        """What a call may have changed, until an edit is stored for it. An unknown tool may have written.

        `command` is the POSIX shell line that it ran, where that is known.
        """
        action = self._actions.get(name)
        if name in self._harmless:
            return Effects.NONE
        if action is Action.RUN and command is not None:
            return command_effects(command)
        if action in (None, Action.EDIT, Action.RUN) or name in self._may_write:
            return Effects.UNRECORDED
        return Effects.NONE


def decoded_arguments(arguments: object) -> object:
    """Arguments are often a string of JSON. One that the model got wrong stays a string."""
    try:
        return decode_json(arguments.encode())[0] if isinstance(arguments, str) else arguments
    except ValueError:
        return arguments
