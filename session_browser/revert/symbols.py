"""The names that a source file defines, uses and imports, from its syntax tree.

It errs towards silence: a name that is bound anywhere in a file counts as bound everywhere in it.
"""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

_SCRIPT_BINDERS = (
    "function_declaration.name generator_function_declaration.name class_declaration.name"
    " abstract_class_declaration.name interface_declaration.name type_alias_declaration.name"
    " enum_declaration.name variable_declarator.name function_expression.name class.name internal_module.name"
    " required_parameter.pattern optional_parameter.pattern arrow_function.parameter catch_clause.parameter"
    " for_in_statement.left type_parameter.name function_signature.name"
)


class Grammar(NamedTuple):
    family: str
    package: str
    function: str
    binders: str  # the node types, each with its field, whose identifiers are bound there
    scopes: str  # the node types inside which a binding is not the file's own


_PYTHON = Grammar(
    "python",
    "python",
    "language",
    "function_definition.name class_definition.name assignment.left for_statement.left for_in_clause.left"
    " named_expression.name as_pattern.alias function_definition.parameters lambda.parameters"
    " type_alias_statement.left",
    "function_definition class_definition lambda for_in_clause",
)
_SCRIPT = Grammar(
    "script",
    "javascript",
    "language",
    _SCRIPT_BINDERS + " function_declaration.parameters function_expression.parameters"
    " arrow_function.parameters"
    " method_definition.parameters",
    "statement_block class_body arrow_function formal_parameters type_parameters",
)
_TYPESCRIPT = _SCRIPT._replace(package="typescript", function="language_typescript", binders=_SCRIPT_BINDERS)
_GO = Grammar(
    "go",
    "go",
    "language",
    "function_declaration.name type_spec.name type_alias.name var_spec.name const_spec.name"
    " short_var_declaration.left parameter_declaration.name variadic_parameter_declaration.name"
    " range_clause.left"
    " type_parameter_declaration.name type_switch_statement.alias receive_statement.left",
    "block parameter_list type_parameter_list",
)
_RUST = Grammar(
    "rust",
    "rust",
    "language",
    "function_item.name struct_item.name enum_item.name trait_item.name type_item.name const_item.name"
    " static_item.name mod_item.name union_item.name macro_definition.name let_declaration.pattern"
    " parameter.pattern for_expression.pattern closure_expression.parameters enum_variant.name"
    " function_signature_item.name",
    "block declaration_list parameters enum_variant_list closure_parameters",
)
GRAMMARS = {
    **dict.fromkeys(("py", "pyi"), _PYTHON),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), _SCRIPT),
    **dict.fromkeys(("ts", "mts", "cts"), _TYPESCRIPT),
    "tsx": _TYPESCRIPT._replace(function="language_tsx"),
    "go": _GO,
    "rs": _RUST,
}
_IDENTIFIERS = (
    "identifier",
    "type_identifier",
    "shorthand_property_identifier",
    "shorthand_property_identifier_pattern",
    "package_identifier",
)
# Each node type with its fields for what is qualified, and for the member.
_QUALIFIED = {
    "attribute": ("object", "attribute"),
    "member_expression": ("object", "property"),
    "selector_expression": ("operand", "field"),
    "qualified_type": ("package", "name"),
    "scoped_identifier": ("path", "name"),
    "scoped_type_identifier": ("path", "name"),
}
_NOT_BOUND = ("type", "value", "right")  # fields of a pattern or a parameter that hold uses
_MAX_BYTES = 2**20


class Import(NamedTuple):
    module: str  # as written
    name: str | None  # None for the module itself
    alias: str  # what the file calls it
    line: int


@dataclass
class Symbols:
    defined: set[str] = field(default_factory=set)  # at its top level, imports apart
    bound: set[str] = field(default_factory=set)  # anywhere, imports too
    used: dict[str, int] = field(default_factory=dict)  # each with its first line, from 0
    members: dict[tuple[str, str], int] = field(default_factory=dict)  # such as ("os", "path")
    imports: list[Import] = field(default_factory=list)

    @property
    def imports_everything(self) -> bool:
        return any(each.name == "*" for each in self.imports)


def grammar_of(path: str) -> Grammar | None:
    return GRAMMARS.get(posixpath.splitext(path)[1][1:])


@cache
def _language(package: str, function: str) -> Language:
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())


def symbols(path: str, data: bytes) -> Symbols | None:
    """None if the language is unknown or the file too big."""
    if (grammar := grammar_of(path)) is None or len(data) > _MAX_BYTES:
        return None
    found, binders, scopes = Symbols(), set(grammar.binders.split()), grammar.scopes.split()
    root = Parser(_language(grammar.package, grammar.function)).parse(data).root_node
    pending = [(root, False, True)]  # each node, whether it binds, and whether it is at the top level
    while pending:
        node, binds, is_top = pending.pop()
        kind, line = node.type, node.start_point[0]
        if imported := list(_imports(node)):
            found.imports += imported
            found.bound.update(each.alias for each in imported)
        elif kind in _IDENTIFIERS and binds:
            found.bound.add(_text(node))
            found.defined.update([_text(node)] * is_top)
        elif kind in _IDENTIFIERS:
            found.used.setdefault(_text(node), line)
        elif kind in _QUALIFIED:
            owner, member = map(node.child_by_field_name, _QUALIFIED[kind])
            if owner and member:
                found.members.setdefault((_text(owner), _text(member)), line)
                pending.append((owner, False, is_top))
        else:
            pending += reversed(list(_children(node, binds, is_top and kind not in scopes, is_top, binders)))
    return found


def _children(
    node: Node, binds: bool, inner_top: bool, is_top: bool, binders: set[str]
) -> Iterator[tuple[Node, bool, bool]]:
    for index, child in enumerate(node.children):
        name = node.field_name_for_child(index)
        is_label = (node.type, name) in (("keyword_argument", "name"), ("export_specifier", "alias")) or (
            node.type,
            index,
        ) == ("keyed_element", 0)
        if child.is_named and not is_label:
            inherits = binds and name not in _NOT_BOUND and node.type != "subscript"
            yield child, inherits or f"{node.type}.{name}" in binders, is_top if name == "name" else inner_top


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _imports(node: Node) -> Iterator[Import]:
    line, part = node.start_point[0], node.child_by_field_name
    match node.type:
        case "import_statement" | "export_statement" if source := part("source"):
            yield from _script_imports(node, _text(source)[1:-1])
        case "import_statement" | "import_from_statement":
            module = _text(part("module_name"))
            if any(child.type == "wildcard_import" for child in node.children):
                yield Import(module, "*", "", line)
            for each in node.children_by_field_name("name"):
                name = _text(each.child_by_field_name("name") or each)
                alias = _text(each.child_by_field_name("alias")) or name.partition(".")[0]
                yield Import(module or name, name if module else None, alias, each.start_point[0])
        case "import_spec":
            module = _text(part("path"))[1:-1]
            words = [word for word in module.split("/") if not (word[:1] == "v" and word[1:].isdecimal())]
            alias = _text(part("name")) or "".join(words[-1:]).partition(".")[0]
            yield Import(module, "*" if alias == "." else None, alias, line)
        case "use_declaration":
            yield from _rust_imports(part("argument"), "")
        case "mod_item" if part("body") is None:
            yield Import("self", _text(part("name")), _text(part("name")), line)


def _script_imports(node: Node, module: str) -> Iterator[Import]:
    yield Import(module, None, "", node.start_point[0])
    pending = list(node.named_children)
    while pending:
        each = pending.pop()
        if each.type in ("import_specifier", "export_specifier"):
            name = _text(each.child_by_field_name("name"))
            yield Import(module, name, _text(each.child_by_field_name("alias")) or name, each.start_point[0])
        elif each.type == "identifier":
            is_namespace = each.parent is not None and each.parent.type != "import_clause"
            yield Import(module, None if is_namespace else "default", _text(each), each.start_point[0])
        else:
            pending += each.named_children


def _rust_imports(node: Node | None, prefix: str) -> Iterator[Import]:
    if node is None:
        return
    if node.type in ("scoped_use_list", "use_list"):
        inner = node.child_by_field_name("list") or node
        for each in inner.named_children:
            yield from _rust_imports(each, f"{prefix}{_text(node.child_by_field_name('path'))}::".lstrip(":"))
        return
    path = prefix + _text(node.child_by_field_name("path") if node.type == "use_as_clause" else node)
    module, _, name = path.removesuffix("::self").rpartition("::")
    yield Import(module, name, _text(node.child_by_field_name("alias")) or name, node.start_point[0])
