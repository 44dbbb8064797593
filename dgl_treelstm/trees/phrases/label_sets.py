"""The part-of-speech tags and dependency relations that the phrase rules were written for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

_PENN = (
    "$ # '' `` , . : -LRB- -RRB- ADD AFX CC CD DT EX FW GW HYPH IN JJ JJR JJS LS MD NFP NN NNP "
    "NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP SYM TO UH VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB XX _SP"
)
_CHINESE = (
    "AD AS BA CC CD CS DEC DEG DER DEV DT ETC FW IJ INF JJ LB LC M MSP NN NR NT OD ON P PN PU SB "
    "SP URL VA VC VE VV X _SP"
)
_UNIVERSAL = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SPACE SYM VERB X"
_TAG_SETS = [set(tags.split()) for tags in (_PENN, _CHINESE, _UNIVERSAL)]
#: Phrases of the Penn, Chinese, German, French and Spanish treebanks.
_PHRASES = (
    "ROOT TOP S SBAR SBARQ SINV SQ FRAG NP VP PP AP ADJP ADVP CONJP INTJ NML NX PRN PRT QP UCP "
    "WHADJP WHADVP WHNP WHPP IP CP CLP DNP DP DVP LCP VCD VRD N V A D VROOT CNP AVP ART APPR NE "
    "ADJA ADJD VVFIN VAFIN PPER SENT VN NC NPP PONCT COORD SN SP SENTENCE"
)
_TREEBANK_TAGS = set(_PHRASES.split()).union(*_TAG_SETS)
#: Formulas and toy grammars use these too, as they do single letters.
_ALSO_FORMAL = {"ROOT", "TOP", "ADD", "NUM", "SYM", "AS", "ON", "IN", "TO", "LB", "LC", "NE", "SP"}

_UNIVERSAL_RELATIONS = (
    "acl advcl advmod amod appos aux case cc ccomp clf compound conj cop csubj dep det discourse "
    "dislocated expl fixed flat goeswith iobj list mark nmod nsubj nummod obj obl orphan parataxis "
    "punct reparandum root vocative xcomp"
)
_SPACY_RELATIONS = (
    "acomp agent attr auxpass csubjpass dative dobj etc intj meta name neg npadvmod nsubjpass oprd "
    "pcomp pobj poss preconj predet prep prt quantmod relcl"
)
_RELATIONS = {*_UNIVERSAL_RELATIONS.split(), *_SPACY_RELATIONS.split()}


def _mostly_in(labels: set[str], known: set[str]) -> bool:
    """Whether more than four in five labels are known.

    A treebank may add a few labels to a scheme, and unrelated schemes share a few.
    """
    return len(labels & known) > 0.8 * len(labels)


def are_known_tags(tags: Iterable[str]) -> bool:
    """Whether these are Penn's, the Chinese Treebank's or the universal ones."""
    distinct = set(tags)
    return any(_mostly_in(distinct, known) for known in _TAG_SETS)


def are_treebank_tags(tags: Iterable[str]) -> bool:
    """Whether more of these nodes' tags are only a treebank's, as ``NP`` is, than are unknown."""
    return sum(map(_evidence, tags)) > 0


@lru_cache(4096)
def _evidence(tag: str) -> int:
    """1 for a treebank, -1 against, 0 for neither. Annotations and the mark ``@`` do not count."""
    bare = tag if tag in _TREEBANK_TAGS else re.split("[-=]", tag.lstrip("@"))[0]
    if bare not in _TREEBANK_TAGS:
        return -1 * (tag != "-NONE-")
    return len(bare) > 1 and bare not in _ALSO_FORMAL


def are_known_relations(relations: Iterable[str]) -> bool:
    """Whether these are of Universal Dependencies, or of spaCy's English or Chinese pipelines."""
    return _mostly_in({name.lower().partition(":")[0] for name in relations}, _RELATIONS)
