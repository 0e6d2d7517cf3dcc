"""Works out which files a shell line may write, and how."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache

from session_browser.domain import paths
from session_browser.domain.messages import ToolCall
from session_browser.shell import programs, substitution
from session_browser.shell.programs import Does
from session_browser.shell.quick import folder_of, line_of
from session_browser.shell.substitution import Substitution
from session_browser.shell.syntax import UNKNOWN, Invocation, TooComplexError, invocations, resolve

_SHELLS = ("sh", "bash", "zsh", "dash")
_MAX_NESTING = 8
_ASSIGNMENT_OR_DURATION = re.compile(r"\w+=.*|[\d.]+[smh]?", re.DOTALL)
_WRITING_SCRIPTS = {"awk": re.compile(r'>\s*"|system\s*\('), "sed": re.compile(r"(^|[;/\d])\s*[wW] \S")}
_GIT_VALUE_OPTIONS = ("-c", "--git-dir", "--work-tree")
_FULL_STATUS_OPTIONS = re.compile(r"-[sb]+|--(short|branch|porcelain(=v1)?|untracked-files=all)|-uall")


@dataclass(frozen=True)
class Write:
    does: Does
    target: str  # an absolute path, which may be a folder or hold wildcards
    named: bool = True  # otherwise `target` is only the folder that the command ran in
    source: str | None = None  # of a move or a copy
    substitutions: Sequence[Substitution] = ()
    content: bytes | None = None  # what was written, where the line spells it out
    appends: bool = False
    spelled: str | None = None  # a relative name, as it was given

    @property
    def is_pattern(self) -> bool:
        return not self.named or "*" in self.target or "?" in self.target

    def covers(self, path: str) -> bool:
        if self.does is Does.UNKNOWN:  # it is not bound to its folder
            return True
        # Some agents' shells stay where an earlier `cd` left them.
        if self.spelled and self.does is not Does.REMOVE and path.endswith("/" + self.spelled):
            return True
        if f"{path}/".startswith(self.target.rstrip("/") + "/"):
            return True
        pattern = self.target.replace("[", "[[]").replace("**/", "*")
        return self.is_pattern and (fnmatchcase(path, pattern) or fnmatchcase(path, pattern + "/*"))


@dataclass
class Effects:
    writes: list[Write] = field(default_factory=list)
    does: set[Does] = field(default_factory=set)
    programs: list[list[str]] = field(default_factory=list)  # the words of each, without wrappers
    shows_status: bool = False  # its output has all of `git status`


def effects_of(line: str, folder: str, home: str) -> Effects:
    analysis = _Analysis(home)
    analysis.line(line, folder, 0)
    return analysis.effects


def claim(call: ToolCall | None, project: str, name: str) -> int:
    """For choosing among commands: 2 if it names the file, 1 if it can write it, else 0."""
    if call and (line := line_of(call)):
        effects = _cached_effects(line, folder_of(call, project), "~")
    else:
        effects = unknown_effects(project)
    path = paths.absolute(name, project)
    return max((1 + write.named for write in effects.writes if write.covers(path)), default=0)


_cached_effects = lru_cache(maxsize=64)(effects_of)


def unknown_effects(folder: str) -> Effects:
    return Effects([Write(Does.UNKNOWN, folder, named=False)], {Does.UNKNOWN})


class _Analysis:
    def __init__(self, home: str) -> None:
        self.effects, self._home = Effects(), home

    def line(self, text: str, folder: str, depth: int) -> None:
        try:
            found = invocations(text, folder, self._home)
        except TooComplexError:
            found = [Invocation([UNKNOWN], folder)]
        for invocation in found:
            self._run(invocation, depth)
            for name, appends in invocation.outputs:
                if not name.startswith("/dev/"):
                    write = _write(Does.WRITE, name, invocation.folder)
                    self._add(replace(write, content=_printed(invocation), appends=appends))

    def _add(self, write: Write) -> None:
        self.effects.writes.append(write)
        self.effects.does.add(write.does)

    def _run(self, call: Invocation, depth: int) -> None:
        if not call.words:
            return
        known, words = programs.table(), [_program(call.words[0]), *call.words[1:]]
        if depth > _MAX_NESTING:
            self._note(Does.UNKNOWN, [], call.folder)
        elif words[0] == "git" and words[2:] and words[1].startswith("-"):
            self._run(_without_git_option(call, words), depth + 1)
        elif words[0] in _SHELLS and len(words) > 2 and re.fullmatch(r"-\w*c", words[1]):
            self.line(words[2].replace(UNKNOWN, "$_"), call.folder, depth + 1)
        elif words[:2] == ["command", "-v"] or words == ["env"]:
            return
        elif wrapper := programs.entry_for(words, known.wrappers):
            inner = _wrapped(words[len(wrapper.split()) :], known.wrappers[wrapper].split())
            if wrapper == "xargs" and inner:
                inner = [word.replace("{}", UNKNOWN) for word in inner] + [UNKNOWN]
            self._run(replace(call, words=inner), depth + 1)
        elif (runner := programs.entry_for(words, known.task_runners)) and not programs.entry_for(
            words, known.does
        ):
            self._task(call, runner, words[len(runner.split()) :], depth)
        else:
            self._program(call, words, depth)

    def _task(self, call: Invocation, runner: str, arguments: list[str], depth: int) -> None:
        rest = _after_options(arguments, programs.table().task_runners[runner].split())
        rest = _after_options(rest[1:], ()) if rest[:1] in (["run"], ["run-script"]) else rest
        tool = programs.table().does.get(programs.entry_for(rest, programs.table().does) or "")
        if tool in (Does.TEST, Does.CHECK, Does.FORMAT, Does.FIX):  # as in `pnpm eslint`
            self._run(replace(call, words=rest), depth + 1)
        elif rest[:1] == ["exec"]:
            self._run(replace(call, words=_wrapped(rest[1:], ())), depth + 1)
        elif not rest:
            harmless = runner == "make" or arguments[:1] in (["--version"], ["-v"], ["--list"])
            self._note(Does.CHECK if harmless else Does.UNKNOWN, [], call.folder)
        else:
            self.effects.programs.append([runner, *rest])
            for task in _operands(rest) if runner == "make" else rest[:1]:
                is_script = re.search(r"\.[cm]?[jt]s$", task)
                self._note(Does.UNKNOWN if is_script else programs.classify_task(task, rest), [], call.folder)

    def _program(self, call: Invocation, words: list[str], depth: int) -> None:
        name, does = programs.classify(words)
        self.effects.programs.append(words)
        arguments = words[len(name.split()) :]
        operands = _operands(arguments)
        for option, value in zip(arguments, [*arguments[1:], ""], strict=False):
            flag, _, attached = option.partition("=")
            if flag in programs.table().outputs.get(name, "").split():
                self._note(Does.WRITE, [attached or value], call.folder)
        if name == "find":
            self._find(call, arguments, depth)
        if name in _WRITING_SCRIPTS and any(map(_WRITING_SCRIPTS[name].search, arguments)):
            does = Does.UNKNOWN
        if does is Does.WRITE and name in ("sed", "perl"):
            self._edit_in_place(name, arguments, call.folder)
        elif does in (Does.MOVE, Does.COPY):
            self._transfer(does, operands, call.folder)
        elif does is Does.STATUS:
            shown = not (call.piped or call.outputs)
            self.effects.shows_status |= shown and all(map(_FULL_STATUS_OPTIONS.fullmatch, arguments))
            self.effects.does.add(does)
        elif name in ("git reset", "git checkout", "git restore"):
            self._restore(name, does, arguments, call.folder)
        elif name == "tee" and call.stdin is not None and len(operands) == 1:
            write = _write(does, operands[0], call.folder)
            self._add(replace(write, content=call.stdin.encode(), appends="-a" in arguments))
        else:
            self._note(does, operands[name == "chmod" :], call.folder)

    def _restore(self, name: str, does: Does, arguments: list[str], folder: str) -> None:
        """These put files back, or move HEAD, or touch only the index."""
        operands = _operands(arguments)
        if name == "git reset" and does is Does.UNKNOWN and set(operands) - {"HEAD"}:
            self._note(Does.CHECKOUT, [], folder)
        elif does is Does.CHECKOUT and not {"-b", "-B"} & set(arguments):
            self._note(does, [], folder)
            self._note(Does.WRITE, [word for word in operands if re.search(r"\.[a-z]+$", word)], folder)
        elif "--staged" not in arguments or "--worktree" in arguments:
            self._note(
                does, arguments[arguments.index("--") + 1 :] if "--" in arguments else operands, folder
            )

    def _note(self, does: Does, operands: list[str], folder: str) -> None:
        self.effects.does.add(does)
        if does in (Does.FORMAT, Does.FIX):
            # Other words are subcommands or the values of options. A bare one may also be a folder.
            files = [word for word in operands if re.search(r"[./*\0]", word)]
            operands = [word.removesuffix("...") or "." for word in files] or ["."]
        elif does is Does.UNKNOWN:
            operands = ["."]
        elif does not in (Does.WRITE, Does.REMOVE):
            return
        for operand in operands:
            for name in _with_braces_expanded(operand):
                if not name.startswith("/dev/"):
                    self._add(_write(does, name, folder))

    def _find(self, call: Invocation, arguments: list[str], depth: int) -> None:
        for at, word in enumerate(arguments):
            if word in ("-exec", "-execdir", "-ok"):
                rest = arguments[at + 1 :]
                end = next((index for index, each in enumerate(rest) if each in (";", "+")), len(rest))
                self._run(
                    replace(call, words=[each.replace("{}", UNKNOWN) for each in rest[:end]]), depth + 1
                )

    def _transfer(self, does: Does, operands: list[str], folder: str) -> None:
        if len(operands) < 2 or UNKNOWN in operands:
            self._note(Does.UNKNOWN, [], folder)
            return
        *sources, destination = operands
        for source in sources:
            into_folder = len(sources) > 1 or destination.endswith("/") or destination == "." or "*" in source
            target = (
                posixpath.join(destination, posixpath.basename(source.rstrip("/")))
                if into_folder
                else destination
            )
            self._add(replace(_write(does, target, folder), source=resolve(source, folder)))
            if does is Does.MOVE:
                self._add(_write(Does.REMOVE, source, folder))

    def _edit_in_place(self, name: str, arguments: list[str], folder: str) -> None:
        scripts, files, extended, rest = [], [], False, iter(arguments)
        for word in rest:
            if re.fullmatch(r"-[A-Za-z]*e|--expression", word):
                scripts.append(next(rest, ""))
            elif word.startswith("-"):
                extended |= bool(re.fullmatch(r"-\w*[Er]\w*|--regexp-extended", word))
            elif word:  # the empty word is BSD's suffix for backups
                files.append(word)
        script = "\n".join(scripts) if scripts else files.pop(0) if files else UNKNOWN
        parsed = (
            None if UNKNOWN in script else substitution.parse(script, extended=extended, perl=name == "perl")
        )
        for file in files:
            for each in _with_braces_expanded(file):
                self._add(replace(_write(Does.WRITE, each, folder), substitutions=parsed or ()))


def _write(does: Does, name: str, folder: str) -> Write:
    target = resolve(name, folder)
    if target in (UNKNOWN, folder):
        return Write(does, "/" if folder.startswith(UNKNOWN) else folder.replace(UNKNOWN, "*"), named=False)
    return Write(
        does,
        target.replace(UNKNOWN, "*"),
        spelled=None if paths.is_absolute(name) else posixpath.normpath(name),
    )


def _program(word: str) -> str:
    name = posixpath.basename(word).removesuffix(".exe").partition("@")[0]
    return re.sub(r"^(python|pip)[\d.]+$|^g(sed|awk)$", lambda found: found[1] or found[2], name)


def _without_git_option(call: Invocation, words: list[str]) -> Invocation:
    if words[1] == "-C":  # its status would show paths from another folder
        return replace(call, words=["git", *words[3:]], folder=resolve(words[2], call.folder), piped=True)
    return replace(call, words=["git", *words[3 if words[1] in _GIT_VALUE_OPTIONS else 2 :]])


def _after_options(words: list[str], with_value: Sequence[str]) -> list[str]:
    at = 0
    while at < len(words) and (words[at].startswith("-") or _ASSIGNMENT_OR_DURATION.fullmatch(words[at])):
        at += 1 + (words[at] in with_value)
    return words[at:]


def _wrapped(words: list[str], with_value: Sequence[str]) -> list[str]:
    rest = _after_options(words, with_value)
    return rest[2:] if rest[1:2] == ["--"] and "@" in rest[0] else rest  # as in `mise exec node@22 -- node`


def _operands(words: Sequence[str]) -> list[str]:
    return [word for word in words if word and not word.startswith("-")]


def _with_braces_expanded(word: str) -> list[str]:
    found = re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", word)
    return [found[1] + each + found[3] for each in found[2].split(",")] if found else [word]


def _printed(call: Invocation) -> bytes | None:
    """What a command prints, where its line spells that out."""
    text = None
    match call.words:
        case ["cat"]:
            text = call.stdin
        case ["echo", *words] if not any(word.startswith("-") or "\\" in word for word in words):
            text = " ".join(words) + "\n"
        case ["printf", template] if not re.search(r"%|\\[^nt]", template):
            text = template.replace("\\n", "\n").replace("\\t", "\t")
        case ["printf", "%s" | "%s\\n" as template, *words]:
            text = "".join(word + "\n" * (template != "%s") for word in words)
    return None if text is None or UNKNOWN in text else text.encode()
