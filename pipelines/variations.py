"""More word problems, each a variation of a training problem.

One kind asks for a given number and states the answer, after Liu et al. (2020, "Reverse Operation
based Data Augmentation for Solving Math Word Problems"). Another asks for the difference or the
sum of two given numbers. The third adds numbers that the answer does not need. The rules are
model-written, for English in lower case, and not every result is grammatical or makes sense.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations, takewhile
from typing import NamedTuple

from dgl_treelstm.data.parsing.spacy_models import installed_model, missing_model, model_name

from .equations import PLACEHOLDER, solved_for, value
from .word_problem_files import Problem


class Word(NamedTuple):
    text: str
    #: Its Penn Treebank tag.
    tag: str = ""
    lemma: str = ""


Words = list[Word]
#: A verb's spelling, by its lemma and its tag.
Forms = dict[tuple[str, str], str]

_FINITE = ("VBD", "VBZ", "VBP", "MD")
_DO = {"VBD": "did", "VBZ": "does", "VBP": "do"}
_LINKS = ("if", "and", "but", "then", "so", "while", "when", "after", ",")
#: With these words, a number is a rate or is itself a difference.
_NOT_AMOUNTS = ("each", "every", "per", "than", "more", "times")
#: The placeholder of a stated answer has this number, and those of needless numbers the next ones.
_NEW = 100


def _plain(text: str) -> Words:
    return list(map(Word, text.split()))


def _is_number(word: Word) -> bool:
    return bool(PLACEHOLDER.fullmatch(word.text))


def _noun_phrase(words: Words) -> Words:
    """What is counted, from the words after a number."""
    phrase = list(takewhile(lambda w: w.tag[:2] in ("NN", "JJ") or w.text in ("more", "of"), words))
    while phrase and phrase[-1].tag[:2] != "NN" and phrase[-1].text != "more":
        phrase.pop()
    return phrase


def _sentences(words: Words) -> list[Words]:
    """A question is a sentence of its own, also after a clause with ``if``."""
    sentences: list[Words] = [[]]
    for word in words:
        if word.text in (".", "?", "!", "how"):
            sentences.append([])
        if word.text not in (".", "?", "!"):
            sentences[-1].append(word)
    bare = (each[:-1] if each[-1].text == "," else each for each in sentences if each)
    return list(filter(None, bare))


def _question(sentence: Words, at: int, counted: Words) -> Words | None:
    """Asks for the number at this place. ``counted`` stands in if no noun follows it."""
    is_money = at > 0 and sentence[at - 1].text == "$"
    before, phrase = sentence[: at - is_money], _noun_phrase(sentence[at + 1 :])
    rest = list(takewhile(lambda w: w.text not in _LINKS, sentence[at + 1 + len(phrase) :]))
    asked = _plain("how much money") if is_money else _plain("how many") + (phrase or counted)
    if any(map(_is_number, rest)):
        return None
    if not before or any(word.tag in _FINITE for word in rest[:1]):
        return asked + rest
    verb = max((n for n, word in enumerate(before) if word.tag in _FINITE), default=0)
    subject = list(takewhile(lambda w: w.text not in _LINKS, reversed(before[:verb])))[::-1]
    between = list(takewhile(lambda w: not _is_number(w) and w.text != "$", before[verb + 1 :]))
    is_alone = verb + 1 + len(between) == len(before)
    if not subject or any(map(_is_number, subject)) or not (is_alone or before[-1].text in _LINKS):
        return None
    own = before[verb]
    if own.tag == "MD" or own.lemma == "be" or any(word.tag == "VBN" for word in between):
        return [*asked, own, *subject, *between, *rest]
    return [*asked, Word(_DO[own.tag]), *subject, Word(own.lemma), *between, *rest]


def _statement(question: Words, number: Word, forms: Forms) -> Words | None:
    """Answers a question that begins with ``how many`` or ``how much``."""
    phrase = list(takewhile(lambda w: w.tag not in _FINITE, question[2:]))
    amount, rest = [number, *phrase], question[2 + len(phrase) :]
    if [word.text for word in question[:2]] not in (["how", "many"], ["how", "much"]) or not rest:
        return None
    if [word.text for word in phrase] == ["money"]:
        amount = [Word("$"), number]
    first, *rest = rest
    if rest and rest[0].text == "there":
        return [rest[0], first, *amount, *rest[1:]]
    verb = next((n for n, word in enumerate(rest) if word.tag in ("VB", "VBP")), 0)
    if not verb or not (first.lemma == "do" or first.tag == "MD"):
        return None if first.lemma == "do" else [*amount, first, *rest]
    own = rest[verb]
    said = (
        [first, own] if first.tag == "MD" else [Word(forms.get((own.lemma, first.tag), own.text))]
    )
    return [*rest[:verb], *said, *amount, *rest[verb + 1 :]]


def _reversed(
    sentences: list[Words], equation: str, forms: Forms, rng: random.Random
) -> Iterator[tuple[list[Words], str]]:
    *body, question = sentences
    answer = Word(f"number{_NEW}")
    if not (stated := _statement(question, answer, forms)):
        return
    for place, sentence in enumerate(body):
        for at, word in enumerate(sentence):
            solved = _is_number(word) and solved_for(word.text, equation, answer.text)
            if solved and (asked := _question(sentence, at, _noun_phrase(question[2:]))):
                is_money = at > 0 and sentence[at - 1].text == "$"
                vague = _plain("some money" if is_money else "some")
                kept = [sentence[: at - is_money] + vague + sentence[at + 1 :]]
                if sum(map(_is_number, sentence)) == 1 and rng.random() < 0.5:
                    kept = []
                yield [*body[:place], *kept, *body[place + 1 :], stated, asked], solved


def _asked_anew(
    sentences: list[Words], known: dict[int, float], rng: random.Random
) -> Iterator[tuple[list[Words], str]]:
    """The same story, with a question about the difference or the sum of two of its numbers."""
    *body, question = sentences
    asked = [
        (known[number], word.text, own)
        for sentence in body
        for at, word in enumerate(sentence)
        if (place := PLACEHOLDER.fullmatch(word.text)) and (number := int(place[1])) in known
        if (own := _question(sentence, at, _noun_phrase(question[2:])))
        if not any(each.text in _NOT_AMOUNTS for each in own)
    ]
    for (a, first, one), (b, second, other) in permutations(asked, 2):
        shared = {word.text for word in one}
        rest = [word for word in other[2:] if word.text not in shared]
        if not rest or rng.random() < 0.4:
            continue
        if a > b and rng.random() < 0.8:
            yield (
                [*body, [*one[:2], Word("more"), *one[2:], Word("than"), *rest]],
                f"- {first} {second}",
            )
        elif rng.random() < 0.5:
            ending = _plain(rng.choice(("", "in all", "altogether")))
            yield [*body, [*one, Word("and"), *rest, *ending]], f"+ {first} {second}"


def _distracted(
    sentences: list[Words], phrases: Sequence[Words], rng: random.Random
) -> list[Words] | None:
    """Other things are counted beside those that the question names."""
    *body, question = sentences
    other, named = rng.choice(phrases), {word.text for word in question}
    places = [
        (place, at, phrase)
        for place, sentence in enumerate(body)
        for at, word in enumerate(sentence)
        if _is_number(word) and (phrase := _noun_phrase(sentence[at + 1 :]))
        if phrase[-1].text in named
    ]
    if not places or other[-1].lemma in {word.lemma for each in sentences for word in each}:
        return None
    chosen = rng.sample(places, min(len(places), rng.choice((1, 1, 2))))
    for n, (place, at, phrase) in enumerate(sorted(chosen, reverse=True), _NEW + 1):
        sentence, end, new = body[place], at + 1 + len(phrase), [Word(f"number{n}"), *other]
        if sum(map(_is_number, sentence)) == 1 and rng.random() < 0.4:
            body.insert(place + rng.randrange(2), sentence[:at] + new + sentence[end:])
        elif rng.random() < 0.5:
            body[place] = [*sentence[:at], *new, Word("and"), *sentence[at:]]
        else:
            body[place] = [*sentence[:end], Word("and"), *new, *sentence[end:]]
    return [*body, question]


def _problem(sentences: list[Words], equation: str, known: dict[int, float]) -> Problem | None:
    """With the numbers counted from 0 in the order in which they now stand."""
    text = " . ".join(" ".join(word.text for word in each) for each in sentences) + " ?"
    order = list(dict.fromkeys(PLACEHOLDER.findall(text)))
    if not set(PLACEHOLDER.findall(equation)) <= set(order) <= set(map(str, known)):
        return None
    question, equation = (
        PLACEHOLDER.sub(lambda old: f"number{order.index(old[1])}", each)
        for each in (text, equation)
    )
    numbers = [known[int(old)] for old in order]
    answer = value(equation, numbers)
    return None if answer is None else Problem(question, numbers, equation, answer)


def variations(problems: Sequence[Problem], tagged: Sequence[Words]) -> list[Problem]:
    """In a fixed, random order. ``tagged`` has the words of each problem's question."""
    rng, made = random.Random(0), list[Problem | None]()
    forms = {(word.lemma, word.tag): word.text for words in tagged for word in words}
    neighbours = (pair for words in tagged for pair in pairwise(words))
    things = [[word] for before, word in neighbours if _is_number(before) and word.tag == "NNS"]
    for problem, words in zip(problems, tagged, strict=True):
        sentences, answer = _sentences(words), value(problem.equation, problem.numbers)
        if answer is None or not sentences or not problem.numbers:
            continue
        known = dict(enumerate(problem.numbers)) | {_NEW: round(answer, 9)}
        turned = list(_reversed(sentences, problem.equation, forms, rng))
        turned += _asked_anew(sentences, known, rng)
        made += [_problem(*each, known) for each in turned]
        for _ in range(2 if things else 0):
            own, equation = rng.choice([(sentences, problem.equation)] * 2 + turned)
            if longer := _distracted(own, things, rng):
                sizes = (rng.choice(problem.numbers) * 2 ** rng.uniform(-2, 2) for _ in range(2))
                needless = {n: float(round(size) + 1) for n, size in enumerate(sizes, _NEW + 1)}
                made.append(_problem(longer, equation, known | needless))
    rng.shuffle(made)
    return list(filter(None, made))


def tagged_words(questions: Sequence[str]) -> list[Words]:
    """The questions' words, as their spaces part them, with spaCy's tags and lemmas."""
    import spacy
    from spacy.tokens import Doc

    if (name := installed_model("en")) is None:
        raise missing_model(model_name("en"))
    tagger = spacy.load(name, exclude=["parser", "ner"])  # The library's loader drops the lemmas.
    documents = tagger.pipe(Doc(tagger.vocab, question.split()) for question in questions)
    return [[Word(token.text, token.tag_, token.lemma_) for token in each] for each in documents]
