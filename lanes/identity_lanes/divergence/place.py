"""A relation word in its setting: the clause round it, and who that clause is about."""

from collections.abc import Sequence
from itertools import dropwhile, takewhile

from identity_lanes.divergence.english import POSSESSIVE, Stems, english, stem
from identity_lanes.divergence.tagging import Token

# How far a cue looks for its terms, in tokens. It keeps time linear in the reply's length.
_REACH = 40


class Place:
    """One cue and its neighbours. Where the cue is the "parent of" in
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
        """Adverbs aside."""
        return next((token.text for token in self.after if not token.text.endswith("ly")), "")

    def split_at_copula(self) -> tuple[list[Token], list[Token]]:
        """What follows the cue, in two: the "Ben" and the "is Ada" of "the parent of Ben is Ada"."""
        near = list(takewhile(lambda token: token.text not in english().copulas, self.after))
        return near, self.after[len(near) :]

    def subjects(self) -> list[Stems]:
        """Every term that the clause could be about."""
        if named := terms(self.before):
            return named + self.partners()
        owners = [token.stems for token in self.before if token.kind == "term"]
        if owners:
            return owners if self.cue.kind == "value" else []  # "The cup's colour is red".
        if self._opens_with_another_noun():
            return []
        # A pronoun can be any term already named.
        return self._carried_subject() or terms(self.earlier)

    def partners(self) -> list[Stems]:
        """The "Dev" of "Dev and Eli are"."""
        if not self.outside or self.outside[-1].text != "and":
            return []
        previous = last_clause(self.outside[:-1])
        return [] if has_cue(previous) else terms(previous)

    def possessor(self) -> Stems | None:
        """The "Ben" of "Ben's parent" or "Ben's proud parent"."""
        phrase = self.before
        if phrase and phrase[-1].kind == "word" and phrase[-1].text != POSSESSIVE:
            phrase = phrase[:-1]
        if len(phrase) > 1 and phrase[-1].text == POSSESSIVE and phrase[-2].kind == "term":
            return phrase[-2].stems
        return None

    def _opens_with_another_noun(self) -> bool:
        if len(self.before) < 3:
            return False
        first, second = self.before[:2]
        return first.text in english().articles and second.text not in english().pronouns

    def _carried_subject(self) -> list[Stems]:
        """The "Sam" of "Sam is a parent of Rosa, but not married to Una"."""
        data = english()
        elided = all(data.is_light(token.text) or token.text in data.copulas for token in self.before)
        joined = bool(self.outside) and self.outside[-1].text in ("and", "but")
        if not (elided and joined):
            return []
        backwards = list(dropwhile(lambda token: token.kind == "break", reversed(self.outside)))
        previous = last_clause(backwards[::-1])
        if not has_cue(previous):
            return []
        return terms(list(takewhile(lambda token: not token.senses, previous)))


def first_clause(tokens: Sequence[Token]) -> list[Token]:
    return list(takewhile(lambda token: token.kind != "break", tokens))


def last_clause(tokens: Sequence[Token]) -> list[Token]:
    return first_clause(tokens[::-1])[::-1]


def has_cue(tokens: Sequence[Token]) -> bool:
    return any(token.senses for token in tokens)


def terms(tokens: Sequence[Token]) -> list[Stems]:
    """Each term once, without possessors: "Ben's friend" is not Ben."""
    found = []
    for at, token in enumerate(tokens):
        possesses = at + 1 < len(tokens) and tokens[at + 1].text == POSSESSIVE
        if token.kind == "term" and not possesses and token.stems not in found:
            found.append(token.stems)
    return found


def _continues_the_phrase(token: Token) -> bool:
    if token.kind == "word":
        return stem(token.text) not in english().value_names
    return token.kind != "cue" or token.loose
