"""XML and HTML. An element is a node, and its text becomes leaves, a word each.

A document is HTML if it starts with an element of HTML, has no XML declaration, and most of its
elements' names are HTML's. It is then parsed by lxml, to a depth of about 2,000. Other documents
are parsed by Expat. Nothing is fetched, and XML that declares an entity is refused. Comments and
the text of scripts and styles are left out.
"""

from __future__ import annotations

import html.entities
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any
from xml.etree.ElementTree import TreeBuilder
from xml.parsers import expat

from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import DataFile
from dgl_treelstm.data.reading.keys import Keys, as_node_target, leave_out
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.nodes import Node
from dgl_treelstm.trees.tree import UNTAGGED
from dgl_treelstm.trees.validation import check_size

from .notation import Notation, Root

_OPENS = re.compile(r"\s*<(?:(\?xml|!--|!doctype)|(?!s>\s)([^\W\d][\w:.-]*)(\s[^<>]*)?/?>)", re.I)
_NAME = re.compile(r"<(?:!doctype\s+)?([^\W\d][\w:.-]*)", re.IGNORECASE)
_CODE = ("script", "style")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_ENTITY = re.compile(rf"{_CDATA.pattern}|<!--.*?(?:-->|\Z)|&(?P<name>[^\W\d][\w.-]*);", re.DOTALL)
_END_OF_PAGE = re.compile(r"</(body|html)[^\S\n]*>", re.IGNORECASE)

#: The root element, and each element's line, counted from 1.
_Parsed = tuple[Any, dict[Any, int]]


def is_markup(text: str) -> bool:
    """True for ``<p>Hi</p>``, but not for ``<b>Hi</b> there``."""
    end = text.rstrip()[-200:]
    return bool(_OPENS.match(text)) and end.endswith(">") and ("</" in text or end.endswith("/>"))


class Xml(Notation):
    """XML, or HTML if the document looks like a page."""

    name, description, hints = "xml", "XML or HTML", (".xml", ".mml", ".xhtml", ".html", ".htm")
    aligned_by = "line"

    def matches(self, text: str) -> bool:
        return bool(_OPENS.match(text))

    def recognises(self, file: DataFile) -> bool:
        if file.needs.raw_text or file.sample.is_tabular:
            return False
        text = "\n".join(file.sample.filled)
        if file.suffix in self.hints or not (opening := _OPENS.match(text)):
            return file.suffix in self.hints
        is_plain = not file.needs.translates and self.may_hold(file)
        return is_plain and (file.reading.trees_only or bool(opening[1]) or is_markup(text))

    def groups(self, lines: Iterable[Line], removed: Counter[str]) -> Iterator[list[Line]]:
        """A file is one document, unless its first lines each hold a whole element."""
        source = iter(lines)
        start = list(islice(source, 20))
        filled = [line for _, line in start if line.strip()]
        if all(is_markup(line) and _is_closed(line) for line in filled[:2]):
            return super().groups(chain(start, source), removed)
        return iter([[*start, *source]])

    def roots(self, lines: list[Line], reading: Reading) -> Iterator[Root]:
        while len(lines) > 1 and not lines[0][1].strip():
            lines = lines[1:]
        text, before = "\n".join(line for _, line in lines).lstrip(), lines[0][0] - 1
        keys = reading.keys
        try:
            root, numbers = self._parse(text, keys.version)
            tops = [root]
            if "tree" in keys:
                tops = list(_outermost(root, keys["tree"]))
                keys.found.update(top.tag for top in tops)
            if not tops:
                raise InputError(f"there is no element {keys['tree'][0]!r}, which --keys names")
            nodes = [_nested(top, keys, numbers, _is_html(text)) for top in tops]
        except InputError as error:
            raise InputError(error.cause, None, before + (error.line or 1), error.column) from None
        for top, node in zip(tops, nodes, strict=True):
            yield before + numbers[top], 1, node

    def _parse(self, text: str, version: int) -> _Parsed:
        """Version 1 read a well-formed page as XML, and lost the entities in its attributes."""
        may_be_html, is_first = _is_html(text) and text[:5] != "<?xml", version == 1
        if may_be_html and not is_first and _is_page(text):
            return _parse_html(text, version)
        try:
            return _parse_xml(text if is_first else _ENTITY.sub(_by_number, text))
        except expat.ExpatError as error:
            if may_be_html:
                return _parse_html(text, version)
            cause = f"not XML: {expat.ErrorString(error.code)}; --format html is more lenient"
            raise InputError(cause, None, error.lineno, error.offset + 1) from None


class Html(Xml):
    """HTML, whatever the document starts with. Only ``--format`` chooses it."""

    name, description = "html", "HTML"

    def recognises(self, file: DataFile) -> bool:
        return False

    def _parse(self, text: str, version: int) -> _Parsed:
        return _parse_html(text, version)


def _is_closed(line: str) -> bool:
    """Whether a line ends the element that it starts with."""
    name, line = _NAME.match(line.strip()), line.strip()
    return bool(name and line.endswith(f"</{name[1]}>")) or line.count("<") == line.count("/>")


def _is_html(text: str) -> bool:
    """Whether the first element is one of HTML's."""
    from lxml.html.defs import tags

    first = _NAME.search(text)
    return bool(first and first[1].lower() in tags - {"math", "svg"})


def _is_page(text: str) -> bool:
    """Whether most of the elements' names are HTML's. A letter such as ``S`` is any grammar's."""
    from lxml.html.defs import tags

    names = {name.lower() for name in _NAME.findall(text)} - set("abiqsu")
    return "html" in names or len(names & tags) > len(names - tags)


def _by_number(found: re.Match[str]) -> str:
    """An entity as numbered characters, since Expat drops one that it lacks from an attribute."""
    if (name := found["name"]) is None:
        return found[0]
    if f"{name};" not in html.entities.html5:
        raise _unknown_entity(name, found.string.count("\n", 0, found.start()) + 1)
    return "".join(f"&#{ord(character)};" for character in html.entities.html5[f"{name};"])


def _unknown_entity(name: str, line: int) -> InputError:
    cause = f"the entity {name!r} is not expanded: only those of HTML are, such as &nbsp;"
    return InputError(cause, None, line)


def _local(name: str) -> str:
    """An element's name without its prefix."""
    return name.rpartition(":")[2] or name


def _parse_xml(text: str) -> _Parsed:
    """Parse with Expat, which fetches nothing. No entity may be declared, so none can grow."""
    parser, builder, numbers = expat.ParserCreate(), TreeBuilder(), {}

    def start(name: str, attributes: dict[str, str]) -> None:
        numbers[builder.start(_local(name), attributes)] = parser.CurrentLineNumber

    def refuse(name: str, *_: Any) -> None:
        raise _unknown_entity(name, parser.CurrentLineNumber)

    def named(name: str, _: bool) -> None:
        if f"{name};" not in html.entities.html5:
            refuse(name)
        builder.data(html.entities.html5[f"{name};"])

    parser.UseForeignDTD(True)  # An unknown entity is then handed over, and is no error.
    parser.StartElementHandler, parser.CharacterDataHandler = start, builder.data
    parser.EndElementHandler = lambda name: builder.end(_local(name))
    parser.EntityDeclHandler, parser.SkippedEntityHandler = refuse, named
    parser.Parse(text, True)
    return builder.close(), numbers


def _parse_html(text: str, version: int) -> _Parsed:
    """Parse with lxml. A fragment loses the ``html`` and ``body`` that are put around it."""
    from lxml import etree

    if version > 1:  # The parser would drop CDATA, and what follows the page's end.
        text = _END_OF_PAGE.sub("", _CDATA.sub(lambda found: html.escape(found[1]), text))
    parser = etree.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, no_network=True, huge_tree=True
    )
    root = etree.fromstring(text.encode(), parser)
    for error in parser.error_log.filter_from_fatals():
        raise InputError(f"the HTML cannot be read whole: {error.message}", None, error.line)
    if root is None:
        raise InputError("the HTML has no element")
    for name in ("html", "body"):
        is_bare = len(root) == 1 and not (root.text or "").strip() + (root[0].tail or "").strip()
        if root.tag == name and is_bare and not re.search(f"<{name}", text, re.IGNORECASE):
            root = root[0]
    return root, {element: element.sourceline or 1 for element in root.iter()}


def _outermost(root: Any, names: Iterable[str]) -> Iterator[Any]:
    """The elements with one of these names that are inside no other such element."""
    stack = [root]
    while stack:
        if (element := stack.pop()).tag in names:
            yield element
        else:
            stack += reversed(element)


def _nested(top: Any, keys: Keys, numbers: dict[Any, int], is_html: bool) -> Node:
    """The nodes of an element and of all below it.

    With the role ``children``, every other child element is an attribute, by its text.
    """
    root = Node(top.tag)
    stack, count, claimed = [(top, root)], 0, keys.claimed
    while stack:
        element, node = stack.pop()
        item = {key: value for key, value in element.items() if not key.startswith("xmlns")}
        parts: list[Any] = (element.text or "").split()
        if is_html and element.tag in _CODE and parts:
            parts = []
            keys.unread.add(f"the text of {element.tag}")
        for child in element:
            if "children" not in keys or child.tag in keys["children"]:
                keys.found.update({child.tag} & {*keys["children"]})
                parts.append(child)
            else:
                item[child.tag] = " ".join(child.itertext()).strip()
            parts += (child.tail or "").split()
        try:
            keys.fill(node, item, is_text=True)
            check_size(count := count + len(parts))
        except InputError as error:
            raise InputError(error.cause, None, numbers[element]) from None
        if node is root and (label := keys.label_of(item)):
            node.target = as_node_target(item.pop(label), is_text=True)
        leave_out(node, {key: item[key] for key in item if key not in claimed}, keys.unread)
        if len(parts) == 1 and isinstance(parts[0], str) and not (node.word or node.children):
            node.word = parts.pop()
        for part in parts:
            is_word = isinstance(part, str)
            node.children.append(Node(UNTAGGED, word=part) if is_word else Node(part.tag))
            stack += [] if is_word else [(part, node.children[-1])]
    return root
