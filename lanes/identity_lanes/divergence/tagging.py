"""Marks the terms, relation words and clause breaks in a reply."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from identity_eval.api import MARKS
from identity_lanes.divergence.english import (
    POSSESSIVE,
    Fact,
    Stems,
    english,
    phrases,
    relation_named,
    stem,
    term,
    without_preposition,
)


@dataclass(frozen=True)
class Sense:
    relation: str
    converse: bool = False
    loose: bool = False


@dataclass(frozen=True)
class Token:
    kind: Literal["term", "cue", "value", "break", "word"]
    text: str = ""
    stems: Stems = ()
    senses: tuple[Sense, ...] = ()

    @property
    def loose(self) -> bool:
        return all(sense.loose for sense in self.senses)


class Tagger:
    """Knows the words of some facts. Where two readings are as long, the case's own wins."""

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
            found.append(replace(token, text=" ".join(words[at:end]).casefold()))
            if token.kind == "word" and self._is_a_name(words, at):
                found[-1] = Token("term", found[-1].text, term(words[at]))
            at = end
        return [self._as_copula(found, at) or token for at, token in enumerate(found)]

    def _longest(self, words: Sequence[str], at: int) -> tuple[Token, int]:
        for token in self._starting.get(stem(words[at]), ()):
            if end := _match(token.stems, words, at):
                return token, end
        word = words[at].casefold()
        return Token("break" if word in MARKS or word in english().conjunctions else "word"), at + 1

    def _is_a_name(self, words: Sequence[str], at: int) -> bool:
        """A capital says little at the start of a sentence, unless a relation follows at once."""
        data, word = english(), words[at].casefold()
        if not words[at].istitle() or data.is_light(word):
            return False
        if word in data.pronouns or word in data.prepositions or word in data.copulas or "'" in word:
            return False
        if at and words[at - 1] not in MARKS:
            return True
        following = self._longest(words, at + 1)[0] if at + 1 < len(words) else Token("break")
        return following.kind == "cue" and not following.loose

    def _as_copula(self, tokens: Sequence[Token], at: int) -> Token | None:
        """ "Is" relates two terms only when the second follows it directly."""
        data = english()
        if self._copula is None or tokens[at].text not in data.copulas:
            return None
        ahead = [t for t in tokens[at + 1 : at + 8] if t.kind != "word" or not data.is_light(t.text)]
        if ahead and ahead[0].kind == "term" and POSSESSIVE not in (t.text for t in ahead[1:2]):
            return replace(self._copula, text=tokens[at].text)
        return None


def _match(stems: Stems, words: Sequence[str], at: int) -> int | None:
    """Where a phrase that starts at `at` ends. An article may stand before any later word of it."""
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
            wordings = [(stems, Sense(name, converse, loose)) for stems, converse, loose in phrases(name)]
            # Whole phrases come first, so "contains" keeps its own sense and not that of "contained in".
            yield from wordings
            yield from ((without_preposition(stems), sense) for stems, sense in wordings)
