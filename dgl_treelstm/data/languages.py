"""Choosing the languages that the user did not set, by the script of the first examples."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.graph import Graph

from .parsing.scripts import LANGUAGES, main_script
from .preparation import Preparation
from .reading.examples import Example
from .verbatim import Spaced


def detected_languages(
    examples: Sequence[Example], sides: Sequence[Preparation], unset: Collection[str]
) -> Values:
    """New values for ``lang`` and ``target_lang``, of those that are ``unset``.

    Raises:
        InputError: The text is in a script for which there is no default pipeline.
    """
    languages = {}
    for number, side in enumerate(sides):
        name = "target_lang" if isinstance(side, Spaced) else "lang"
        # The last preparation serves all further inputs, as both of a pair.
        stop = number + 1 if number + 1 < len(sides) else None
        inputs = [given for example in examples for given in example.inputs[number:stop]]
        # A target that is already a tree needs its language too, for its spacing.
        texts = [
            given.words if isinstance(given, Graph) else given
            for given in inputs
            if name == "target_lang" or (not isinstance(given, Graph) and side.needs_parser(given))
        ]
        if name not in unset or not side.settings.uses_spacy:
            continue
        script, flag = main_script(texts), "--" + name.replace("_", "-")
        if script is not None and script not in LANGUAGES:
            raise InputError(
                f"the text is in the {script} script, and only English and Chinese are parsed "
                f"by default: name a spaCy pipeline for its language with {flag}",
                examples[0].file,
            )
        if script is not None and LANGUAGES[script] != side.settings.lang:
            languages[name] = LANGUAGES[script]
            log.info("taking the language as %s; %s says otherwise", languages[name], flag)
    return languages
