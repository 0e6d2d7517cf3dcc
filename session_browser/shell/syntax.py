"""Parses a shell line into the programs that it would run, with their arguments and folders."""

import re
from dataclasses import dataclass, field
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from session_browser.domain import paths

UNKNOWN = "\0"  # stands for the part of a word that only running the command would tell
_MAX_BYTES = 2**18
_MAX_STEPS = 20_000  # loops multiply the work
_MAX_DEPTH = 150
_OUTPUT_OPERATORS = (">", ">>", "&>", "&>>", ">|", ">&", "<>")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])|\\\n')
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_SUBSTITUTION = re.compile(r"`|[$<>]\(")
_MISPARSED = re.compile(
    r"[\0-\x08\x0b-\x1f]|\\\s*\n|\n\s*\\|\$'"
)  # the parser and bash cut these differently
# Arithmetic, tests and expansions with an operator can run what a mere string holds.
_PLAIN = (
    *("program", "list", "pipeline", "subshell", "negated_command", "command", "command_name"),
    *("word", "number", "string", "string_content", "raw_string", "concatenation", "command_substitution"),
    *("variable_assignment", "variable_name", "special_variable_name", "simple_expansion"),
    *("redirected_statement", "file_redirect", "file_descriptor", "process_substitution"),
    *("heredoc_redirect", "heredoc_start", "heredoc_body", "heredoc_content", "heredoc_end"),
)
_HARMLESS_REDIRECT = re.compile(r"[\d&]?>>?\s*(?:/dev/null|&[\d-])")


class TooComplexError(ValueError):
    """The line is malformed, or too long to follow."""


@dataclass
class Invocation:
    words: list[str]
    folder: str
    stdin: str | None = None  # a here-document
    outputs: list[tuple[str, bool]] = field(default_factory=list)  # each file, and whether it is appended to
    piped: bool = False  # its output goes to another command


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def invocations(line: str, folder: str, home: str) -> list[Invocation]:
    """In order. Every branch counts, since which one ran is not known."""
    source = line.encode(errors="replace")
    if len(source) > _MAX_BYTES or (root := Parser(_language()).parse(source).root_node).has_error:
        raise TooComplexError
    walker = _Walker(folder, {"HOME": home, "TMPDIR": "/tmp"})
    walker.visit(root, 0)
    return walker.found


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


class _Walker:
    def __init__(self, folder: str, variables: dict[str, str]) -> None:
        self.found: list[Invocation] = []
        self._folder, self._variables, self._steps = folder, variables, 0

    def visit(self, node: Node, depth: int) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS or depth > _MAX_DEPTH:
            raise TooComplexError
        folder, first = self._folder, len(self.found)
        if node.type == "for_statement":
            self._loop(node, depth)
            return
        if node.type == "heredoc_redirect" and first:
            self.found[-1].stdin = _here_document(node)
        for child in _operands(node):
            self.visit(child, depth + 1)
        match node.type:
            case "command":
                self._command(node)
            case "variable_assignment":
                name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
                self._variables[_text(name or node)] = self._word(value) if value else ""
            case "file_redirect":
                self._redirect(node)
            case "pipeline":
                for each in self.found[first:-1]:
                    each.piped = True
            case "subshell" | "command_substitution" | "process_substitution":
                self._folder = folder
                for each in self.found[first:] if node.type != "subshell" else ():
                    each.piped = True

    def _loop(self, node: Node, depth: int) -> None:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = node.children_by_field_name("value")
        for value in values:
            self.visit(value, depth + 1)
        for word in [self._word(value) for value in values] or [UNKNOWN]:
            self._variables[_text(name or node)] = word
            if body:
                self.visit(body, depth + 1)

    def _command(self, node: Node) -> None:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = []
        for part in parts:
            word = self._word(part)
            words += word.split() if part.type in ("simple_expansion", "expansion") else [word]
        self.found.append(Invocation(words, self._folder))
        if words[:1] in (["cd"], ["pushd"]):
            target = words[-1] if words[1:] else self._variables["HOME"]
            self._folder = resolve(UNKNOWN if target == "-" else target, self._folder)
        elif words[:1] == ["popd"]:
            self._folder = UNKNOWN

    def _redirect(self, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = node.children_by_field_name("destination")
        if targets[1:] and self.found:  # the parser takes arguments after a redirection for more targets
            self.found[-1].words += map(self._word, targets[1:])
        if operator not in _OUTPUT_OPERATORS or not targets or targets[0].type == "process_substitution":
            return
        name = self._word(targets[0])
        if operator == ">&" and (name.isdecimal() or name == "-"):
            return
        descriptor = node.child_by_field_name("descriptor")
        is_stdout = descriptor is None or _text(descriptor) == "1"
        in_command = node.parent is not None and node.parent.type == "command"
        if not self.found or in_command or not is_stdout:
            self.found.append(Invocation([], self._folder))
        self.found[-1].outputs.append((name, operator.endswith(">>")))

    def _word(self, node: Node) -> str:
        text = _text(node)
        match node.type:
            case "word":
                home = self._variables["HOME"] if text == "~" or text.startswith("~/") else ""
                return home + _ESCAPE.sub(r"\1", text[bool(home) :])
            case "number":
                return text
            case "raw_string":
                return text[1:-1]
            case "string":
                return self._quoted(node)
            case "concatenation" | "command_name":
                return "".join(map(self._word, node.children))
            case "simple_expansion" | "expansion" if found := _VARIABLE.fullmatch(text):
                return self._folder if found[1] == "PWD" else self._variables.get(found[1], UNKNOWN)
            case "command_substitution" if text.startswith("$(mktemp"):
                return "/tmp/mktemp"
        return UNKNOWN if node.is_named else text

    def _quoted(self, node: Node) -> str:
        source, pieces, at = node.text or b"", [], 1
        for child in node.named_children:
            if child.type != "string_content":
                start = child.start_byte - node.start_byte
                pieces += [_unescaped(source[at:start]), self._word(child)]
                at = child.end_byte - node.start_byte
        return "".join([*pieces, _unescaped(source[at:-1])])


def _operands(node: Node) -> list[Node]:
    """A long chain of `&&` nests as deep as it is long, so it is flattened."""
    found: list[Node] = []
    while node.type == "list" and node.named_children[0].type == "list":
        found += reversed(node.named_children[1:])
        node = node.named_children[0]
    return node.named_children + found[::-1]


def _unescaped(text: bytes) -> str:
    return _QUOTED_ESCAPE.sub(lambda found: found[1] or "", text.decode(errors="replace"))


def _here_document(node: Node) -> str | None:
    """None if the shell would have changed its text."""
    parts = {child.type: child for child in node.children}
    if "<<-" in parts or "heredoc_body" not in parts:
        return None
    # The parser leaves the first line's indentation out of the body.
    body, source = parts["heredoc_body"], node.text or b""
    start = source.find(b"\n") + 1
    text = source[start : body.end_byte - node.start_byte].decode(errors="replace")
    is_quoted = _text(parts["heredoc_start"])[0] in "'\"\\"
    return text if is_quoted or not re.search(r"[$`\\]", text) else None


def resolve(name: str, folder: str) -> str:
    """An absolute path, or `UNKNOWN` if even its start is not known."""
    if name.startswith(UNKNOWN) or (folder.startswith(UNKNOWN) and not paths.is_absolute(name)):
        return UNKNOWN
    return paths.absolute(name, folder)


def separate_commands(line: str) -> list[str] | None:
    """Each thing that a line does, as it is written there. None unless it is plain enough to be sure."""
    source = line.encode(errors="replace")
    if len(source) > _MAX_BYTES or _MISPARSED.search(line):
        return None
    found, pending = [], [Parser(_language()).parse(source).root_node]
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        text, is_leaf = _text(node), not node.children and node.type != "raw_string"
        if node.has_error or node.type not in _PLAIN or (is_leaf and _SUBSTITUTION.search(text)):
            return None
        if node.type == "file_redirect":
            found += [] if _HARMLESS_REDIRECT.fullmatch(text) else [text]
        elif node.type in ("command", "variable_assignment") and not (
            node.parent and node.parent.type == "command"
        ):
            found.append(text)
    return found
