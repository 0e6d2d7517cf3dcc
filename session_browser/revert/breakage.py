"""Finds code that stays, and still uses an import, a definition or a file that a revert removes."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

from session_browser.domain import paths
from session_browser.git import command
from session_browser.git.repository import Repository
from session_browser.history.blame import authors_of
from session_browser.revert.later_edits import culprit_of
from session_browser.revert.plan import Breakage, Plan
from session_browser.revert.symbols import GRAMMARS, Import, Symbols, grammar_of, symbols
from session_browser.store.models import Session
from session_browser.workspace.files import Workspace

_MAX_REPORTED, _MAX_PARSED, _MAX_WALKED = 10, 200, 3000
_SEARCH_SECONDS = 2.0
_FOLDER_MODULES = ("__init__", "index", "mod")
_SKIPPED_FOLDERS = ("node_modules", "target", "vendor", "venv", "dist", "build")
_BUILT_IN = frozenset(
    {
        "min",
        "max",
        "len",
        "open",
        "print",
        "fetch",
        "URL",
        "Buffer",
        "process",
        "Result",
        "Error",
        "Option",
        "_",
    }
)


class _Loss(NamedTuple):
    path: str
    family: str
    names: set[str]  # that other files could use
    local: set[str]  # that the file itself could
    is_deleted: bool

    @property
    def module(self) -> str:
        """Its path without the suffix; for a Go package or a folder's main file, the folder."""
        stem = posixpath.splitext(self.path)[0]
        is_folder = self.family == "go" or posixpath.basename(stem) in _FOLDER_MODULES
        return posixpath.dirname(stem) if is_folder else stem


class _Use(NamedTuple):
    path: str
    line: int
    what: str


def breakages(plan: Plan, workspace: Workspace, session: Session | None) -> list[Breakage]:
    planned = {file.path: file for file in plan.writes if not paths.is_absolute(file.path)}

    @cache
    def content(name: str) -> bytes | None:
        """As the file will be."""
        with suppress(OSError):
            state = planned[name].after if name in planned else workspace.read(name)
            return state.data if state else None
        return None

    @cache
    def parsed(name: str) -> Symbols:
        return symbols(name, content(name) or b"") or Symbols()

    losses = []
    for name, file in planned.items():
        if file.before and (grammar := grammar_of(name)) and (now := symbols(name, file.before.data)):
            then = parsed(name)
            imported = {each.alias for each in now.imports}
            gone = set() if then.imports_everything else (now.defined | imported) - then.bound
            exported = gone & now.defined if grammar.family != "python" else gone
            losses.append(_Loss(name, grammar.family, exported, gone - _BUILT_IN, file.after is None))
    uses = [
        _Use(loss.path, parsed(loss.path).used[name], name)
        for loss in losses
        for name in sorted(loss.local & parsed(loss.path).used.keys())
        if loss.family != "go" or name not in loss.names
    ]
    shared = [loss for loss in losses if loss.names or loss.is_deleted]
    others = [name for name in dict.fromkeys([*planned, *_candidates(workspace, shared)]) if content(name)]
    for loss in shared:
        family = [name for name in others if (grammar := grammar_of(name)) and grammar.family == loss.family]
        if loss.family == "go":  # another file of the package may define it once more
            package = [name for name in family if posixpath.dirname(name) == loss.module]
            loss.names.difference_update(*(parsed(name).defined for name in package))
        uses += [use for name in family for use in _uses(loss, name, parsed(name))]
    return [
        _described(use, content(use.path) or b"", workspace, session)
        for use in list(dict.fromkeys(uses))[:_MAX_REPORTED]
    ]


def _uses(loss: _Loss, path: str, found: Symbols) -> Iterator[_Use]:
    if loss.family == "go" and posixpath.dirname(path) == loss.module:
        yield from (
            _Use(path, found.used[name], name)
            for name in sorted(loss.names & found.used.keys() - found.bound - _BUILT_IN)
        )
    for each in found.imports if path != loss.path else ():
        is_module = _refers_to(loss, path, each.module)
        is_member = (
            each.name is not None
            and loss.family in ("python", "rust")
            and _refers_to(loss, path, _joined(each, loss.family))
        )
        if loss.is_deleted and loss.family != "go" and (is_module or is_member):
            yield _Use(path, each.line, loss.path)
            return
        if is_module and each.name in loss.names:
            yield _Use(path, each.line, each.name or "")
        elif is_member or (is_module and each.name is None):
            owners = (each.alias, each.module)
            yield from (
                _Use(path, line, name)
                for (owner, name), line in found.members.items()
                if owner in owners and name in loss.names
            )
    if loss.family == "rust":
        for (owner, name), line in found.members.items():
            if (
                name in loss.names
                and owner.startswith(("crate::", "super::"))
                and _refers_to(loss, path, owner)
            ):
                yield _Use(path, line, name)


def _joined(each: Import, family: str) -> str:
    separator = "::" if family == "rust" else "" if each.module.endswith(".") else "."
    return f"{each.module}{separator}{each.name}"


def _refers_to(loss: _Loss, importer: str, module: str) -> bool:
    folder, target = posixpath.dirname(importer), loss.module
    if loss.family == "go":
        return bool(target) and module.endswith("/" + target)
    if loss.family == "script":
        stem = module.removesuffix(posixpath.splitext(module)[1]) if grammar_of(module) else module
        if module.startswith("."):
            return posixpath.normpath(posixpath.join(folder, stem)).removesuffix("/index") == (target or ".")
        return module.startswith(("@/", "~/")) and f"/{target}".endswith(stem[1:])
    if loss.family == "rust":
        own = folder if posixpath.basename(importer) in ("lib.rs", "main.rs", "mod.rs") else importer[:-3]
        first, *rest = module.split("::")
        root = f"/{importer}".rpartition("/src/")[0][1:]
        start = {"crate": posixpath.join(root, "src"), "self": own, "super": posixpath.dirname(own)}.get(
            first, f"{own}/{first}"
        )
        return posixpath.join(start, *rest) == target
    name = module.lstrip(".").replace(".", "/")
    if dots := len(module) - len(name):
        return posixpath.normpath(posixpath.join(folder, *[".."] * (dots - 1), name)) == target
    # It is imported from the project's top, from a folder of sources, or from beside it.
    root = target.removesuffix(name)
    return f"/{target}".endswith(f"/{name}") and (root.endswith("src/") or f"{folder}/".startswith(root))


def _candidates(workspace: Workspace, losses: list[_Loss]) -> list[str]:
    """Source files that mention a lost name, or a deleted module's."""
    words = {name for loss in losses for name in loss.names if not loss.is_deleted or loss.family == "go"}
    words |= {posixpath.basename(loss.module) for loss in losses if loss.is_deleted and loss.family != "go"}
    families = {loss.family for loss in losses}
    suffixes = tuple(f".{suffix}" for suffix, grammar in GRAMMARS.items() if grammar.family in families)
    if not (words := words - {""}):
        return []
    if (repository := Repository.find(workspace.root)) is None:
        return list(islice(_walk(workspace, suffixes, [word.encode() for word in words]), _MAX_PARSED))
    with closing(repository):
        options = (
            "--no-literal-pathspecs",
            "grep",
            "-lzIwF",
            "--untracked",
            "--no-textconv",
            "--no-full-name",
            "-f",
            "-",
        )
        output = command.run(
            workspace.root,
            *options,
            "--",
            *(f"*{each}" for each in suffixes),
            stdin="\n".join(words).encode(),
            timeout=_SEARCH_SECONDS,
        )
    near = {posixpath.dirname(loss.path) for loss in losses}
    found = filter(None, os.fsdecode(output or b"").split("\0"))
    return sorted(found, key=lambda name: posixpath.dirname(name) not in near)[:_MAX_PARSED]


def _walk(workspace: Workspace, suffixes: tuple[str, ...], words: list[bytes]) -> Iterator[str]:
    seen = 0
    for folder, folders, names in os.walk(workspace.root):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS]
        if (seen := seen + 1 + len(names)) > _MAX_WALKED + len(names):
            return
        for name in (
            paths.relative(f"{folder}/{each}", str(workspace.root))
            for each in names
            if each.endswith(suffixes)
        ):
            with suppress(OSError):
                if (state := workspace.read(name)) and any(word in state.data for word in words):
                    yield name


def _described(use: _Use, data: bytes, workspace: Workspace, session: Session | None) -> Breakage:
    author = authors_of(workspace.root / use.path, data)[0][use.line]
    culprit = culprit_of(author, session) if author else None
    wrote = f" That line is from {culprit.name}." if culprit else ""
    return Breakage(
        f"{use.path}, line {use.line + 1}, still uses {use.what}, which this removes.{wrote}", culprit
    )
