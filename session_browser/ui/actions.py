"""The menus, and the decorator that puts a method into one of them.

    @action("session labels", "Re&name…", "F2", needs=any_session)
    async def _rename(self, scope: Scope) -> None: ...

That is all that a new action takes. It gets its menu item, its shortcut and its line in the command palette,
and other widgets reach it as `actions.rename`.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from session_browser.ui.scope import Scope

HandlerT = TypeVar("HandlerT", bound=Callable[..., object])
Condition = Callable[[Scope], bool]
Runner = Callable[[Callable[..., Awaitable[None]], Condition | None], None]
LINE = "-"


class Menu(NamedTuple):
    title: str
    entries: Sequence["str | Menu"]  # sections by name, separators and submenus


_EXPORT = Menu("&Export", ["export"])
_STORES = Menu("Sessio&n Stores", ["new", "stores", LINE, "session more", LINE, "agents"])
_CONVERSATION = Menu("Edit the &Conversation (Not Files)", ["conversation", LINE, "restore points"])
_RECORDER = Menu("Record &Shell Edits", ["recorder"])
_LOOKS = (Menu("Te&xt Size", ["text size"]), Menu("&Appearance", ["appearance"]))
_SESSION = ("revert", LINE, "turn", _CONVERSATION, LINE, "session labels")
_MENUS = (
    Menu("&File", ["open", "places", LINE, _EXPORT, "archive", LINE, _RECORDER, _STORES, LINE, "app"]),
    Menu("&Edit", ["undo", LINE, "copy", LINE, "find"]),
    Menu("&Go", ["history", LINE, "move"]),
    Menu(
        "&View",
        [
            "mode",
            Menu("&Panes", ["panes"]),
            LINE,
            "extent",
            "layout",
            LINE,
            "panels",
            "blame",
            LINE,
            "list",
            *_LOOKS,
        ],
    ),
    Menu("&Session", [*_SESSION, LINE, "session delete"]),
    Menu("&Review", ["marks", LINE, "comments", LINE, "review move", LINE, "review view"]),
    Menu(
        "&Project",
        [
            "commit",
            LINE,
            "stage",
            LINE,
            "reapply",
            LINE,
            "branch",
            Menu("Let an &Agent Read Reviews", ["mcp"]),
        ],
    ),
    Menu("&Help", ["help", LINE, "about"]),
)
_CONTEXT_MENUS: dict[str, Sequence[str | Menu]] = {
    "turn": (
        *("copy", "copy_turn", "feedback", "fork", "inspector", LINE),
        *("revert_turns", "rewind", "retry", LINE, _CONVERSATION),
    ),
    "session": (
        *("inspector", "star", "annotate", "rename", "archive", "attach", "copy_resume", LINE),
        *(_EXPORT, LINE, "clear", "delete"),
    ),
    "line": (
        "comment",
        "resolve_comment",
        "delete_comment",
        "go_to_edit",
        "toggle_context",
        "open_editor",
        LINE,
    ),
    "diff": (
        *("mark_file", "mark_turn", "comments", "copy_comments", LINE),
        *("revert_turns", "rewind", "retry", "revert_file", "revert_hunk", "revert_lines", LINE),
        *("commit_turns", "stage_turns", "stage_file", "stage_hunk", "reapply", LINE),
        *("copy_diff", "blame_file", "file_versions", "history"),
    ),
}


@dataclass(frozen=True)
class Declaration:
    section: str
    text: str
    keys: tuple[str, ...] = ()
    needs: Condition | None = None
    checkable: bool = False
    repeats: bool = True
    choices: Mapping[str, str] | None = None
    name: str = ""


def action(
    section: str,
    text: str,
    *keys: str,
    needs: Condition | None = None,
    checkable: bool = False,
    repeats: bool = True,
    choices: Mapping[str, str] | None = None,
) -> Callable[[HandlerT], HandlerT]:
    """Declare a method as an action, named as the method is without its underscore.

    With `needs`, it is enabled only while the open session meets that, and is given the `Scope`. A
    `checkable` one is given its state. With `choices`, a mapping from values to texts, there is an item for
    each, and the method is given the value. Without `repeats`, holding its key down runs it only once.
    """

    def declare(handler: HandlerT) -> HandlerT:
        name = handler.__name__.lstrip("_")
        vars(handler)["declaration"] = Declaration(
            section, text, keys, needs, checkable, repeats, choices, name
        )
        return handler

    return declare


def any_session(_: Scope) -> bool:
    return True


def _declared(owner: type) -> Iterator[tuple[str, Declaration]]:
    for name, member in vars(owner).items():
        if inspect.isfunction(member) and "declaration" in vars(member):
            yield name, vars(member)["declaration"]


class Actions:
    """Made before the objects that handle them, so that those can put any action on a button."""

    def __init__(self, bar: QMenuBar, parent: QWidget, owners: Iterable[type | Declaration]) -> None:
        """Within a section, items follow the order of `owners` and then of their methods."""
        self._parent = parent
        self._by_name: dict[str, QAction] = {}
        self._sections: dict[str, list[QAction]] = {}
        self._submenus: dict[str, QAction] = {}
        self._conditions: dict[QAction, Condition] = {}
        self.choices: dict[str, dict[str, QAction]] = {}
        for owner in owners:
            for declared in [owner] if isinstance(owner, Declaration) else dict(_declared(owner)).values():
                self._create(declared)
        for menu in _MENUS:
            self._fill(bar.addMenu(menu.title), menu)
        assert not self._sections, f"no menu has the sections {[*self._sections]}"

    def __getattr__(self, name: str) -> QAction:
        if name not in self._by_name:
            raise AttributeError(name)
        return self._by_name[name]

    def bind(self, owner: object, run: Runner | None = None) -> None:
        """Connect the actions that an object declares. `run` starts those that are coroutines."""
        for method_name, declared in _declared(type(owner)):
            method = getattr(owner, method_name)
            if declared.choices is None:
                self._connect(self._by_name[declared.name], method, declared, run)
            for value, item in self.choices.get(declared.name, {}).items():
                self._connect(item, partial(method, value), replace(declared, checkable=False), run)

    def update(self, scope: Scope | None) -> None:
        for item, needs in self._conditions.items():
            item.setEnabled(scope is not None and needs(scope))

    def context_menu(self, parent: QWidget, *names: str) -> QMenu:
        menu = QMenu(parent)
        for entry in (entry for name in names for entry in _CONTEXT_MENUS[name]):
            if entry == LINE:
                menu.addSeparator()
            else:
                menu.addAction(
                    self._submenus[entry.title] if isinstance(entry, Menu) else self._by_name[entry]
                )
        menu.aboutToHide.connect(menu.deleteLater)
        return menu

    def _create(self, declared: Declaration) -> None:
        assert declared.name not in self._by_name, f"two actions are named {declared.name}"
        if declared.choices is None:
            self._by_name[declared.name] = self._item(declared, declared.text)
        else:
            self.choices[declared.name] = {
                value: self._item(declared, declared.text.format(text))
                for value, text in declared.choices.items()
            }

    def _item(self, declared: Declaration, text: str) -> QAction:
        item = QAction(text, self._parent, checkable=declared.checkable)
        item.setShortcuts([QKeySequence(keys) for keys in declared.keys])
        item.setAutoRepeat(declared.repeats)
        self._sections.setdefault(declared.section, []).append(item)
        if declared.needs is not None:
            self._conditions[item] = declared.needs
        return item

    def _fill(self, target: QMenu, menu: Menu) -> None:
        for entry in menu.entries:
            if isinstance(entry, Menu):
                self._fill(submenu := target.addMenu(entry.title), entry)
                self._submenus[entry.title] = submenu.menuAction()
            elif entry == LINE:
                target.addSeparator()
            else:
                target.addActions(self._sections.pop(entry))

    def _connect(
        self, item: QAction, handler: Callable[..., Any], declared: Declaration, run: Runner | None
    ) -> None:
        if declared.checkable:
            item.toggled.connect(handler)
        elif inspect.iscoroutinefunction(handler):
            assert run is not None
            item.triggered.connect(lambda: run(handler, declared.needs))
        else:
            item.triggered.connect(lambda: handler())
