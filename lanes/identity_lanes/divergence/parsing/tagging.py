"""Tags the terms, relation words and clause breaks in a reply."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from identity_eval.core.text.wording import MARKS
from identity_lanes.divergence.parsing.english import (
    POSSESSIVE,
    Fact,
    Sense,
    Stems,
    english,
    is_among,
    phrases,
    relation_named,
    stem,
    term,
    without_preposition,
)

SENTENCE_ENDS = (".", "?")

# The most words that an aside can have, and that can stand between "is" and its noun.
_LONGEST_ASIDE = 8
_LONGEST_LINK = 8


@dataclass(frozen=True)
class Token:
    """Holds one tagged word or phrase of a reply.

    A `term` is a thing or a name. An `owner` is a term that only modifies another: "Ben's friend" is not Ben. A
    `cue` is the wording of a relation. A `value` is an object that implies its relation, as "red" implies colour.
    """

    kind: Literal["term", "owner", "cue", "value", "break", "word"]
    text: str = ""
    stems: Stems = ()
    senses: tuple[Sense, ...] = ()
    # Which of the reply's words it starts at.
    position: int = 0

    @property
    def loose(self) -> bool:
        return all(sense.loose for sense in self.senses)


class Tagger:
    """Tags a reply with the words of the given facts. If two matches are equally long, the case's own fact wins."""

    def __init__(self, own: Sequence[Fact], taught: Sequence[Fact]) -> None:
        known: dict[Stems, Token] = {}
        for facts in (own, taught):
            for token in (*_terms(facts), *_values(facts)):
                known.setdefault(token.stems, token)
            for stems, sense in _cues(facts):
                token = known.setdefault(stems, Token("cue", stems=stems))
                if token.kind == "cue" and sense.relation not in (s.relation for s in token.senses):
                    known[stems] = replace(token, senses=(*token.senses, sense))
        self._copula = known.pop(("be",), None)
        self._starting: dict[str, list[Token]] = defaultdict(list)
        for token in sorted(known.values(), key=lambda token: -len(token.stems)):
            self._starting[token.stems[0]].append(token)

    def tag(self, words: Sequence[str]) -> list[Token]:
        found, at = [], 0
        while at < len(words):
            token, end = self._longest(words, at)
            if token.kind == "word" and self._is_a_name(words, at):
                token = Token("term", stems=term(words[at]))
            if token.kind == "term" and _modifies_what_follows(words[end : end + 2]):
                token = replace(token, kind="owner")
            found.append(replace(token, text=" ".join(words[at:end]).casefold(), position=at))
            at = end
        found = list(_without_asides(found))
        return [self._as_copula(found, at) or token for at, token in enumerate(found)]

    def _longest(self, words: Sequence[str], at: int) -> tuple[Token, int]:
        if not _only_looks_like_a_verb(words, at):
            for token in self._starting.get(stem(words[at]), ()):
                if end := _match(token.stems, words, at):
                    return token, end
        word = words[at].casefold()
        return Token("break" if word in MARKS or word in english().conjunctions else "word"), at + 1

    def _is_a_name(self, words: Sequence[str], at: int) -> bool:
        """Return whether the word is a proper name.

        At the start of a sentence, a capital letter counts only if a verb of the case follows directly.
        """
        word = words[at].casefold()
        if not words[at].istitle() or english().is_function_word(word) or "'" in word:
            return False
        if at and words[at - 1] not in MARKS:
            return True
        following = self._longest(words, at + 1)[0] if at + 1 < len(words) else Token("break")
        return following.kind == "cue" and not following.loose and not names_a_place(following)

    def _as_copula(self, tokens: Sequence[Token], at: int) -> Token | None:
        """Return the token as a cue if it is an "is" that links two terms.

        It does in "is a small bird", but not in "is near a bird".
        """
        data = english()
        if self._copula is None or tokens[at].text not in data.copulas:
            return None
        adjectives_left = 0
        for token in tokens[at + 1 : at + _LONGEST_LINK]:
            if token.kind == "term":
                return replace(self._copula, text=tokens[at].text, position=tokens[at].position)
            if token.kind != "word":
                break
            if token.text in data.articles:
                adjectives_left = 2
            elif not data.is_light(token.text):
                adjectives_left -= 1
                if adjectives_left < 0 or data.is_function_word(token.text):
                    break
        return None


def names_a_place(cue: Token) -> bool:
    return any(relation_named(sense.relation).of_place for sense in cue.senses)


def is_verb_of_being(token: Token) -> bool:
    return token.text in english().copulas or is_among(token.text, english().linking)


def _modifies_what_follows(following: Sequence[str]) -> bool:
    """Return whether a term is the possessor of the next word.

    Eli is in "Eli's box", but not in "the box is Eli's own".
    """
    if len(following) < 2 or following[0] != POSSESSIVE:
        return False
    word, data = following[1].casefold(), english()
    return not (word == "own" or word in MARKS or word in data.conjunctions or word in data.prepositions)


def _only_looks_like_a_verb(words: Sequence[str], at: int) -> bool:
    """Return whether the word only looks like a relation's verb, as "own" does in "our own" and "has" in "has
    borrowed".
    """
    data, word = english(), words[at].casefold()
    if word == "own":
        return at > 0 and (words[at - 1] == POSSESSIVE or words[at - 1].casefold() in data.possessives)
    if stem(word) != "have" or at + 1 == len(words):
        return False
    following = words[at + 1].casefold()
    irregular = following in data.forms and not following.endswith("s")
    return irregular or following == "been" or (following.endswith("ed") and len(following) > 4)


def _without_asides(tokens: Sequence[Token]) -> Iterator[Token]:
    """Remove parenthetical remarks, so that "A whale is, strictly speaking, a mammal" is one clause."""
    at = 0
    while at < len(tokens):
        if length := _aside_length(tokens, at):
            at += length
        else:
            yield tokens[at]
            at += 1


def _aside_length(tokens: Sequence[Token], at: int) -> int:
    """Return the length of the parenthetical remark that starts here, with its commas, or 0.

    Such a remark says nothing about the case, and separates a verb from its subject or object.
    """
    if not at or tokens[at].text != ",":
        return 0
    helpers = english().helpers
    for end in range(at + 1, min(at + _LONGEST_ASIDE + 2, len(tokens) - 1)):
        token = tokens[end]
        if token.text == ",":
            previous, following = tokens[at - 1], tokens[end + 1]
            verb_follows = previous.kind == "term" and (following.text in helpers or following.kind == "cue")
            return end - at + 1 if previous.text in helpers or verb_follows else 0
        if token.kind not in ("word", "break") or token.text in SENTENCE_ENDS:
            break
    return 0


def _match(stems: Stems, words: Sequence[str], at: int) -> int | None:
    """Return where the phrase ends if it starts at `at`, and None otherwise.

    An article may come before any later word of it.
    """
    for wanted in stems:
        if at < len(words) and stem(words[at]) != wanted and words[at].casefold() in english().articles:
            at += 1
        if at == len(words) or stem(words[at]) != wanted:
            return None
        at += 1
    return at


def _terms(facts: Sequence[Fact]) -> Iterator[Token]:
    for fact in facts:
        yield Token("term", stems=fact.subject)
        if not relation_named(fact.relation).values:
            yield Token("term", stems=fact.object)


def _values(facts: Sequence[Fact]) -> Iterator[Token]:
    for fact in facts:
        if values := relation_named(fact.relation).values:
            for stems in (fact.object, *map(term, values)):
                yield Token("value", stems=stems, senses=(Sense(fact.relation),))


def _cues(facts: Sequence[Fact]) -> Iterator[tuple[Stems, Sense]]:
    for name in dict.fromkeys(fact.relation for fact in facts):
        if not relation_named(name).values:
            wordings = list(phrases(name))
            # Whole phrases come first, so "contains" keeps its own sense and not that of "contained in".
            yield from wordings
            yield from ((without_preposition(stems), sense) for stems, sense in wordings)
