"""Finds the clause around a relation word, and the subject of that clause."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from identity_lanes.divergence.parsing.english import POSSESSIVE, Stems, Words, english, stem
from identity_lanes.divergence.parsing.tagging import Token

# How far a cue looks for its terms, in tokens. It keeps time linear in the reply's length.
_REACH = 40
# How many can stand between "a" and its noun.
_ADJECTIVES = 2


class CueContext:
    """Holds one cue (a relation word) and the tokens around it. For example, the cue is "parent of" in
    "Yes, Ada is a parent of Ben, I think":

        earlier   Yes, Ada is a      later   Ben, I think
        outside   Yes,               after   Ben
        before    Ada is a
    """

    def __init__(self, tokens: Sequence[Token], at: int) -> None:
        self.cue = tokens[at]
        self.earlier = tokens[max(0, at - _REACH) : at]
        self.later = tokens[at + 1 : at + 1 + _REACH]
        self.before = last_clause(self.earlier)
        self.outside = self.earlier[: len(self.earlier) - len(self.before)]
        self.after = list(takewhile(_continues_the_phrase, first_clause(self.later)))

    @property
    def next_word(self) -> str:
        """Return the first word after the cue that is not an adverb."""
        return next((token.text for token in self.after if not token.text.endswith("ly")), "")

    def split_at_copula(self) -> tuple[list[Token], list[Token]]:
        """Split the words after the cue at a form of "be". "The parent of Ben is Ada" gives "Ben" and "is Ada"."""
        near = list(takewhile(lambda token: token.text not in english().copulas, self.after))
        return near, self.after[len(near) :]

    def noun_phrase_start(self) -> int:
        """Return the index in `before` at which the cue's noun phrase starts.

        "Ben's proud parent" starts at "Ben".
        """
        data = english()
        for at in reversed(range(len(self.before))[-1 - _ADJECTIVES :]):
            token = self.before[at]
            if token.text == POSSESSIVE and at:
                has_article = at > 1 and self.before[at - 2].text in data.determiners
                return at - 2 if has_article else at - 1
            if token.text in data.determiners:
                return at
            if token.kind != "word" or token.text in data.helpers or token.text in data.prepositions:
                break
        return len(self.before)

    def possessors(self) -> list[Stems]:
        """Return the possessors of the cue: "Ben" in "Ben's parent", and both names in "Jon and Ben's parent"."""
        start = self.noun_phrase_start()
        owners = [token.stems for token in self.before[start:] if token.kind == "owner"]
        if owners and not start and self.joints()[:1] == ["and"]:
            previous = last_clause(self.outside[:-1])
            owners += [] if has_cue(previous) else terms(previous[-1:])
        return owners

    def subjects(self) -> list[Stems]:
        """Return every term that could be the subject of the clause."""
        if named := terms(self.before):
            return named + self.partners()
        opening = self.before[: self.noun_phrase_start()] if self.possessors() else self.before
        if owners := [token.stems for token in opening if token.kind == "owner"]:
            return owners if self.cue.kind == "value" else []  # "The cup's colour is red".
        if _opens_with_another_noun(opening):
            return []
        # A pronoun can be any term already named.
        return self._carried_subject(opening) or terms(self.earlier) or self._postponed_subject()

    def antecedents(self) -> list[Stems]:
        """Return every term that a pronoun after the subject, such as "it" or "her", could refer to."""
        return list(dict.fromkeys(token.stems for token in self.earlier if token.kind in ("term", "owner")))

    def partners(self) -> list[Stems]:
        """Return the other members of a compound subject, such as "Dev" in "Dev and Eli are"."""
        if not terms(self.before) or self.joints()[:1] != ["and"]:
            return []
        previous = last_clause(self.outside[:-1])
        return [] if has_cue(previous) else terms(previous)

    def joints(self) -> list[str]:
        """Return the conjunctions and punctuation marks that come just before the clause."""
        breaks = takewhile(lambda token: token.kind == "break", reversed(self.outside))
        return [token.text for token in breaks]

    def _carried_subject(self, opening: Sequence[Token]) -> list[Stems]:
        """Return a subject that is carried over from the previous clause.

        It is "Sam" in "Sam is a parent of Rosa, but not married to Una" and in "Sam: married to Una".
        """
        data, joints = english(), self.joints()
        if not joints or not all(data.is_light(t.text) or t.text in data.copulas for t in opening):
            return []
        previous = last_clause(self.outside[: -len(joints)])
        if joints[0] in ("and", "but") and has_cue(previous):
            return terms(list(takewhile(lambda token: not token.senses, previous)))
        if joints[0] == "who":
            return terms(previous[-1:])
        is_a_label = all(token.kind == "term" or token.text in data.articles for token in previous)
        return terms(previous) if joints == [","] and is_a_label and not self._ends_a_list(previous) else []

    def _postponed_subject(self) -> list[Stems]:
        """Return the subject when no term has been named yet.

        Examples are "The cup's colour is odd; it is red" and "Being a bird, a robin flies".
        """
        if owners := self.antecedents():
            return owners
        rest = self.later[len(self.after) :]
        return terms(first_clause(rest[1:]))[:1] if rest and rest[0].text == "," else []

    def _ends_a_list(self, previous: Sequence[Token]) -> bool:
        ahead_of_it = self.outside[: -1 - len(previous)]
        return bool(ahead_of_it) and ahead_of_it[-1].text == "and"


def first_clause(tokens: Sequence[Token]) -> list[Token]:
    return list(takewhile(lambda token: token.kind != "break", tokens))


def last_clause(tokens: Sequence[Token]) -> list[Token]:
    return first_clause(tokens[::-1])[::-1]


class Clause(NamedTuple):
    tokens: list[Token]
    # The mark or conjunction that ends it, or "".
    end: str


def clauses(tokens: Sequence[Token]) -> Iterator[Clause]:
    """Split tokens into clauses. Empty clauses are included, such as the one between "," and "and"."""
    current: list[Token] = []
    for token in tokens:
        if token.kind == "break":
            yield Clause(current, token.text)
            current = []
        else:
            current.append(token)
    yield Clause(current, "")


def has_cue(tokens: Sequence[Token]) -> bool:
    return any(token.senses for token in tokens)


def contains_word(tokens: Sequence[Token], listed: Words) -> bool:
    """Return whether one of the listed words is present as an ordinary word, and not as a term or cue of the case."""
    return any(token.kind == "word" and token.text in listed for token in tokens)


def terms(tokens: Sequence[Token]) -> list[Stems]:
    return list(dict.fromkeys(token.stems for token in tokens if token.kind == "term"))


def _opens_with_another_noun(clause: Sequence[Token]) -> bool:
    """Return whether the clause is about another noun, as "its handle is" is.

    "Its colour is" and "the latter is" are still about a term.
    """
    data = english()
    if len(clause) < 3 or clause[0].text not in data.determiners:
        return False
    noun = clause[1].text
    return not (noun in data.quantifiers or noun == "former" or stem(noun) in data.value_names)


def _continues_the_phrase(token: Token) -> bool:
    if token.kind == "word":
        return stem(token.text) not in english().value_names
    return token.kind != "cue" or token.loose
