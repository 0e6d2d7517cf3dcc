"""Prints docs/commands.md from the declarations that the parser is built from.

The text of `--help` would not do, since its layout changes with the version of Python.
"""

import sys
from collections.abc import Sequence

from session_browser.cli.command import Argument, OneOf
from session_browser.cli.main import COMMANDS, DB, PROGRAM, WINDOW_ARGUMENTS

REWRITE = "python -m session_browser.cli.reference > docs/commands.md"
_INTRODUCTION = f"""\
# Command reference

<!-- Generated. To rewrite it: {REWRITE} -->

Every command takes `--help` and `--db PATH`: {DB.settings["help"]}.
`{PROGRAM} --version` prints the version. [Command line](cli.md) has the exit codes and the JSON fields.
"""
_REPEATED = ("*", "+")


def markdown() -> str:
    sections = [_section("No command", PROGRAM, "Open the window.", WINDOW_ARGUMENTS)]
    for command in COMMANDS:
        sections.append(
            _section(command.name, f"{PROGRAM} {command.name}", command.summary, command.arguments)
        )
    return "\n".join([_INTRODUCTION, *sections])


def _section(title: str, start: str, summary: str, declared: Sequence[Argument | OneOf]) -> str:
    synopsis = " ".join([start, *map(_synopsis, declared)])
    lines = [
        f"## {title}",
        "",
        summary,
        "",
        "```text",
        synopsis,
        "```",
        "",
        "| Argument | Meaning |",
        "|---|---|",
    ]
    for each in declared:
        for argument in each.arguments if isinstance(each, OneOf) else [each]:
            form = _form(argument).replace("|", r"\|")
            lines.append(f"| `{form}` | {argument.settings['help']} |")
    return "\n".join(lines) + "\n"


def _synopsis(argument: Argument | OneOf) -> str:
    if isinstance(argument, OneOf):
        choices = " | ".join(_form(choice) + _repeat_mark(choice) for choice in argument.arguments)
        return f"({choices})" if argument.required else f"[{choices}]"
    if _is_option(argument):
        required = argument.settings.get("required", False)
    else:
        required = argument.settings.get("nargs") not in ("?", "*")
    return (_form(argument) if required else f"[{_form(argument)}]") + _repeat_mark(argument)


def _form(argument: Argument) -> str:
    """Such as `--limit N`, `--by day|project|model` or `FILE`."""
    value: str = argument.settings.get("metavar") or "|".join(argument.settings.get("choices", ()))
    if _is_option(argument):
        return f"{'/'.join(argument.names)} {value}".strip()
    return value


def _repeat_mark(argument: Argument) -> str:
    repeats = argument.settings.get("action") == "append" or argument.settings.get("nargs") in _REPEATED
    return "..." if repeats else ""


def _is_option(argument: Argument) -> bool:
    return argument.names[0].startswith("-")


if __name__ == "__main__":
    sys.stdout.buffer.write(markdown().encode())
