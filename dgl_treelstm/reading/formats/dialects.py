"""Telling the notations that use brackets apart."""

from __future__ import annotations

import re

from ...support.errors import InputError
from .treebanks import INTEGER

#: Each notation, as a note names it.
DIALECTS = {
    "penn": "Penn brackets",
    "sentiment": "a sentiment treebank (node labels are targets, not tags)",
    "unlabelled": "unlabelled brackets",
    "wrapped": "Penn brackets with a further bracket around each word",
    "discbracket": "discontinuous brackets",
    "square": "square brackets",
    "sexp": "s-expressions",
    "tree-sitter": "tree-sitter's output",
    "newick": "Newick",
}

RANGE = r"\[\d+, ?\d+\] ?- ?\[\d+, ?\d+\]"
STRING = r'"(?:[^"\\\n]|\\.)*"'

_LABEL = re.compile(r"\(([^()\s]+)\s*(\)?)")
_RANGED = re.compile(rf"\s*\([^\s()]+\s+(; )?{RANGE}")
_FIELD = re.compile(r"\s[a-z_]\w*: \(")
_BARE_WORD = re.compile(r"(?<!MISSING)(?<!UNEXPECTED)\s[^\s()]*[^\s():](?=[\s)])")
_STRING = re.compile(rf"(?<=[\s(]){STRING}(?=[\s)])")
_LISP = re.compile(r"\s'\(|\(\)|\)[ \t]+;+ [^)]")
_INNERMOST = re.compile(r"\(([^()]+)\)")
_WRAPPED = re.compile(r"\([^\sa-z()]+\s*\(([^()]+)\)\s*\)")
_LONE = re.compile(r"\([^\s()]+\)")
_WORD = re.compile(r"\s([^\s()]+)\)")
_NOT_NEWICK = re.compile(r"[^\s(,;\]]\s*\(")
_PLAIN_START = re.compile(r"""\s*[^'"\[\n]{0,200}""")
_ASIDE = re.compile(r"'[^'\n]*'|\[[^\[\]]*\]")
_FOREIGN = {
    "an RST discourse tree": re.compile(r"\s*\(\s*(Root|Nucleus|Satellite)\s+\((span|leaf) \d"),
    "an AMR graph in PENMAN notation": re.compile(r"\s*\([a-z]\w*\s+/\s+[\w-]+\s+:"),
    "a CCGbank derivation": re.compile(r"\s*\(<[TL] "),
}


def foreign(kind: str, forced: str) -> InputError:
    return InputError(
        f"this is {kind}, which is not read: write its trees as Penn brackets, CoNLL-U or JSON "
        f"(--format {forced} takes it as it stands)"
    )


def detect_dialect(sample: str) -> str:
    """Cells of a table are asked one by one, so each rare notation has a quick test first."""
    if sample.lstrip()[:1] == "[":
        if "(" in sample and _is_newick(sample):
            return "newick"
        if re.match(r"""\s*\[\s*(\[|[^\s\[\]"',]+[\s\[\]])""", sample):
            return "square"
        raise InputError(f"a tree starts with '(', but this is {sample[:40]!r}")
    if ("," in sample or ";" in sample) and _is_newick(sample):
        return "newick"
    if _RANGED.match(sample) or (
        ": (" in sample and _FIELD.search(sample) and not _BARE_WORD.search(sample)
    ):
        return "tree-sitter"
    for kind, pattern in _FOREIGN.items():
        if pattern.match(sample):
            raise foreign(kind, "penn")
    if not (first := _LABEL.search(sample)):
        return "unlabelled"
    if INTEGER.fullmatch(first[1]) and all(
        INTEGER.fullmatch(label) and not closed for label, closed in _LABEL.findall(sample)
    ):
        return "sentiment"
    if len(sample) > 50_000:
        sample = sample[: sample.find("\n", 50_000) + 1 or None]
    if ('"' in sample and _has_strings(sample)) or (
        not first[1].isupper() and _LISP.search(sample)
    ):
        return "sexp"
    if " 0=" in sample and all(re.match(r"\d+=.", word) for word in _WORD.findall(sample)):
        return "discbracket"
    if any(" " in word for word in wrapped_words(sample)):
        return "wrapped"
    return "penn"


def wrapped_words(sample: str) -> list[str]:
    """The words, if the sample may be written ``(NN (word))``. That is also a tree of labels."""
    if not _LONE.search(sample) or not re.search(r"\((NP|VP|NN)", sample):
        return []
    words = _WRAPPED.findall(sample)
    lower = sum(word != word.upper() for word in words)
    return words if len(_INNERMOST.findall(sample)) * 0.9 <= len(words) <= 3 * lower else []


def _has_strings(sample: str) -> bool:
    """In a treebank, two quotation marks are two words, with ``) (`` between them."""
    rest, strings = _STRING.sub("", sample), _STRING.findall(sample)
    crossing = sum(bool(re.search(r"\)\s*\(", string)) for string in strings)
    return (
        '"' not in rest
        and 2 * crossing < len(strings)
        and any(re.search(r"[\s()]", string) for string in strings)
    )


def _is_newick(sample: str) -> bool:
    """There, a bracket opens only after a comma or another bracket, and never after a name."""
    if _NOT_NEWICK.search(_PLAIN_START.match(sample)[0]):  # type: ignore[index]
        return False
    plain = _ASIDE.sub(lambda match: "x" * (match[0][0] == "'"), sample.strip())
    lines = re.sub(r"(?<=[^\s,(])[ \t]*\n\s*\(", ";(", plain)
    ended = bool(re.search(r"\)[^\s()]*\s*;\s*$", plain, re.MULTILINE))
    return (
        not _NOT_NEWICK.search(lines)
        and (ended or bool(re.search(r"[^\s(],", plain)))
        and (ended or not re.search(r"[^\s(),:;]\s+[^\s(),:;]", lines))
    )
