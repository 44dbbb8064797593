"""Copies of C programs, under the disguises that students use."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterator
from typing import Any

from dgl_treelstm.data.parsing.tree_sitter_parser import load_grammar

#: Gives the text that replaces a node, and text to put at the top of the file; or None.
Edit = Callable[[Any, random.Random], tuple[str, str] | None]
_HABITS = (
    *(("int", "long", "short"), ("double", "float"), ("printf", "printf_s", "print")),
    *(("scanf", "scanf_s"), ("cout", "std::cout"), ("endl", '"newline"')),
)
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<=", "==": "==", "!=": "!=", "+": "+", "*": "*"}


def _text(node: Any, field: str = "") -> str:
    node = node.child_by_field_name(field) if field else node
    return node.text.decode() if node else ""


def _nodes(node: Any) -> Iterator[Any]:
    yield node
    for child in node.named_children:
        yield from _nodes(child)


def _moved_declaration(node: Any, rng: random.Random) -> tuple[str, str] | None:
    if node.type != "declaration" or node.parent.type != "compound_statement":
        return None
    kind, parts = _text(node, "type"), node.children_by_field_name("declarator")
    valued = [part for part in parts if part.type == "init_declarator" and "{" not in _text(part)]
    declared = "".join(f"{kind} {_text(x, 'declarator' * (x in valued))};" for x in parts)
    assigned = "".join(f"{_text(part).lstrip('*')};" for part in valued)
    return (assigned, declared) if rng.random() < 0.4 else (declared + assigned, "")


def _extracted_function(node: Any, rng: random.Random) -> tuple[str, str] | None:
    if node.type != "compound_statement" or node.parent.type != "function_definition":
        return None
    rows = list(map(_text, node.named_children))
    start = rng.randrange(len(rows) or 1)
    own, name = slice(start, start + rng.randint(1, 3)), f"part{rng.randrange(10**6)}"
    body = "\n".join(rows[own])
    given = list(dict.fromkeys(re.findall(r"(?<![%\\])\b[a-z]\b", body)))[:3]
    rows[own] = [f"{name}({', '.join(given)});"]
    defined = f"void {name}({', '.join(f'int {each}' for each in given)}) {{{body}\n}}"
    return "{" + "\n".join(rows) + "\n}", defined


def _other_statement(node: Any, rng: random.Random) -> tuple[str, str] | None:
    test, body = _text(node, "condition"), _text(node, "body")
    if node.type == "for_statement":
        body = f"{{{body[1:-1] if body[:1] == '{' else body} {_text(node, 'update')};}}"
        loop = rng.choice([f"while ({test or 1}) {body}", f"do {body} while ({test or 1});"])
        start = f"{_text(node, 'initializer').rstrip(';')};{loop}"
        return start if node.parent.type == "compound_statement" else f"{{{start}}}", ""
    if node.type == "while_statement":
        return f"for (;{test[1:-1]};) {body}", ""
    if node.type == "if_statement" and (other := _text(node, "alternative")):
        return f"if (!{test}) {{{other[4:]}}} else {_text(node, 'consequence')}", ""
    return None


def _other_expression(node: Any, rng: random.Random) -> tuple[str, str] | None:
    left, sign, right = (_text(node, field) for field in ("left", "operator", "right"))
    if node.type == "update_expression":
        own = _text(node, "argument")
        return rng.choice([f"{own} {sign[0]}= 1", f"{own} = {own} {sign[0]} 1"]), ""
    if node.type == "binary_expression" and sign in _MIRRORED:
        return f"{right} {_MIRRORED[sign]} {left}", ""
    if node.type == "assignment_expression" and sign == "=" and node.parent.type[:4] == "expr":
        kept = f"kept{rng.randrange(10**6)}"
        is_free = node.parent.parent.type == "compound_statement"
        return (f"int {kept} = {right}; {left} = {kept}", "") if is_free else None
    return None


def _reordered(node: Any, rng: random.Random) -> tuple[str, str] | None:
    if node.type != "compound_statement" or len(rows := list(map(_text, node.named_children))) < 2:
        return None
    rows.insert(rng.randrange(len(rows)), rows.pop(rng.randrange(len(rows))))
    rows.insert(rng.randrange(len(rows)), rng.choice(["", "", 'printf("\\n");', "int spare = 0;"]))
    return "{" + "\n".join(rows) + "\n}", ""


def _edited(source: str, edit: Edit, chance: float, rng: random.Random) -> str:
    """Apply an edit to some nodes, of which none lies in another."""
    text, pieces, top, end = source.encode(), list[bytes](), "", 0
    for node in _nodes(load_grammar("cpp").parse(text).root_node):
        if node.start_byte >= end and rng.random() < chance and (made := edit(node, rng)):
            pieces += text[end : node.start_byte], made[0].encode()
            top, end = f"{top}{made[1]}\n" if made[1] else top, node.end_byte
    return top + b"".join([*pieces, text[end:]]).decode()


#: Each depth of disguise adds one of these, with its chance at a node.
DISGUISES: dict[str, tuple[Edit, float]] = {
    "moved declarations": (_moved_declaration, 0.7),
    "extracted functions": (_extracted_function, 1.0),
    "other statements": (_other_statement, 0.8),
    "other expressions": (_other_expression, 0.6),
    "reordered statements": (_reordered, 0.7),
}


def disguised(source: str, depth: int, rng: random.Random) -> str:
    """A copy under the first ``depth`` disguises. It need not compile."""
    for edit, chance in list(DISGUISES.values())[:depth]:
        source = _edited(source, edit, chance, rng)
    return source


def own_answer(source: str, rng: random.Random) -> str:
    """An honest answer to a task so small that ``source`` is the one natural way to do it.

    Such answers differ in their authors' habits: wording, types, calls and a little of the form.
    """

    def one_of(usual: str, *others: str) -> str:
        return usual if rng.random() < 0.6 else rng.choice(others)

    def with_prompt(found: re.Match[str]) -> str:
        words = one_of("Enter", "Input", "Give"), one_of("the", "a"), one_of(": ", ":", " = ")
        return '{}printf("{} {} value {}{}");{}'.format(
            found[1], *words[:2], len(found[2]), words[2], found[2]
        )

    source = re.sub(r"([;{]\s*)((?:scanf|cin)[^;]*;)", with_prompt, source)
    for usual, *others in _HABITS:
        source = re.sub(rf"\b{usual}\b", one_of(usual, *others), source)
    source = re.sub(r"\b\d\d+\b", lambda found: one_of(found[0], f"{found[0]}L"), source)
    for edit, chance in DISGUISES.values():
        source = _edited(source, edit, chance / 2, rng) if rng.random() < 0.25 else source
    return source
