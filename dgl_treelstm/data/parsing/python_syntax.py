"""Trees of Python code."""

from __future__ import annotations

import ast
import functools
import sys
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.nodes import Node, freeze, unfold_nodes
from dgl_treelstm.trees.tree import Tree

from .python_spans import Places

#: A node of ``ast`` or a finished leaf, and the field that holds it.
Part = tuple[Any, str | None]

_SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.MatMult: "@", ast.Div: "/", ast.Mod: "%",
    ast.FloorDiv: "//", ast.Pow: "**", ast.LShift: "<<", ast.RShift: ">>", ast.BitOr: "|",
    ast.BitXor: "^", ast.BitAnd: "&", ast.Invert: "~", ast.UAdd: "+", ast.USub: "-",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<",
    ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Is: "is", ast.IsNot: "is not", ast.In: "in",
    ast.NotIn: "not in",
}  # fmt: skip


def from_ast(code: ast.AST | str) -> Tree:
    """The syntax tree of Python code.

    Node types are tags, and fields are relations. Names, literals and operators are words.

    Binary models see no relations and merge an only child with its parent. So a leaf with the
    field's name stands before an only child, and before a field that its place does not identify.

    Args:
        code: The source as a string, or a node from the module ``ast``. Only a string gives
            ``spans``. As in ``ast``, a definition's span begins below its decorators.

    >>> from_ast(ast.parse("x[:n+1]", mode="eval").body).to_brackets()
    '(Subscript (Name x) (Slice (upper) (BinOp (Name n) (Add +) (Constant 1))))'
    """
    places = None
    if isinstance(code, str):
        source, code = code, _parsed(code)
        places = Places(source)
    if not isinstance(code, ast.AST):
        raise InputError(f"expected Python source or its ast, not a {type(code).__name__}")
    top: Part = (code, None)
    root = unfold_nodes(top, functools.partial(_expand, places))
    if places:
        places.complete(root)
    return freeze(root)


def _parsed(source: str) -> ast.AST:
    try:
        return ast.parse(source)
    except SyntaxError as error:
        raise InputError(error.msg, "<string>", error.lineno, error.offset) from None
    except ValueError as error:
        raise InputError(str(error), "<string>") from None
    except (RecursionError, MemoryError):
        raise InputError(
            "the code is nested too deeply for Python's own parser, "
            f"whose recursion limit is {sys.getrecursionlimit():,}"
        ) from None


def _expand(places: Places | None, part: Part) -> tuple[Node, list[Part]]:
    """The `Node` for one part of a program, and the parts that become its children."""
    item, role = part
    if isinstance(item, Node):
        item.relation = role
        return item, []
    node = Node(type(item).__name__, word=_SYMBOLS.get(type(item)), relation=role)
    node.span = places.span(item) if places else None
    if isinstance(item, ast.Constant | ast.MatchSingleton):
        node.word = _literal(item.value)
        return node, []
    parts: list[Part] = []
    place_tells = True
    for field, value in ast.iter_fields(item):
        children = _children(field, value)
        # An optional field has None as its class's default.
        if isinstance(value, list) or getattr(type(item), field, ...) is None:
            if children and not place_tells:
                parts.append((Node(field), None))
            place_tells = False
        parts += [(child, field) for child in children]
    if len(parts) == 1:
        child, only_field = parts[0]
        if isinstance(child, Node):
            node.word = child.word
            return node, []
        parts.insert(0, (Node(str(only_field)), None))
    return node, parts


def _children(field: str, value: Any) -> list[Any]:
    """What a field of an ``ast`` node holds: further nodes, or leaves for its plain values."""
    if isinstance(value, list):
        # None keeps a place, as among the keys of {**a, 1: 2}.
        return [v if isinstance(v, ast.AST) else Node(field, word=v) for v in value]
    if isinstance(value, ast.AST):
        return [] if isinstance(value, ast.expr_context) else [value]
    return [] if value in (None, "", 0, -1) else [Node(field, word=str(value))]


def _literal(value: Any) -> str:
    try:
        return repr(value)
    except ValueError:  # Python limits the number of decimal digits.
        return hex(value)
