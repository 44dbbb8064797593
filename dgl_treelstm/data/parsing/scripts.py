"""The writing system of texts, and whether a spaCy pipeline is made for it."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from dgl_treelstm.support.logs import advise

from .protocol import Sentence

#: The language that is taken for each script.
LANGUAGES = {"Latin": "en", "Chinese": "zh"}
#: By the first word of a letter's name in Unicode, where that is not the script's usual name.
_SCRIPTS = {"CJK": "Chinese", "HIRAGANA": "Japanese", "KATAKANA": "Japanese", "FULLWIDTH": "Latin"}
#: A character that is a syllable counts as so many letters.
_LETTERS = {"Chinese": 3, "Japanese": 3, "Hangul": 3}


def main_script(texts: Iterable[Sentence]) -> str | None:
    """The script in which most of the first texts are written; None if they have no letters."""
    characters = Counter("".join("".join(text)[:200] for text in islice(texts, 1000)))
    scripts = Counter[str]()
    for character, times in characters.items():
        if character.isalpha():
            name = unicodedata.name(character, "unknown").split()[0]
            script = _SCRIPTS.get(name, name.title())
            scripts[script] += times * _LETTERS.get(script, 1)
    if 5 * scripts["Japanese"] > scripts["Chinese"]:  # Japanese mixes kana with Chinese characters.
        scripts["Japanese"] += scripts.pop("Chinese", 0)
    return max(scripts, key=scripts.__getitem__, default=None)


def warn_of_script(texts: Sequence[Sentence], language: str) -> None:
    """Warn if the English or the Chinese pipeline is to parse texts in another script."""
    script = main_script(texts)
    if script and language in LANGUAGES.values() and LANGUAGES.get(script) != language:
        advise(
            "text in the %s script is parsed as the language %s, so its words will be wrong; "
            "the language is set by --lang, and for targets by --target-lang",
            script,
            language,
        )
