"""Reads who is related to whom from a tagged reply: a shallow reading that admits when it is unsure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, permutations, product, takewhile

from identity_eval.api import Lexicon
from identity_lanes.divergence.english import POSSESSIVE, Fact, Stems, english, fact, relation_named, stem
from identity_lanes.divergence.tagging import Sense, Token

# How far a cue looks for its terms, in tokens. It keeps time linear in the reply's length.
_REACH = 40

Pairs = list[tuple[Stems, Stems]]


@dataclass(frozen=True)
class Claim:
    """`sure` where the words have no other reading. Any claim can state; only a sure one contradicts."""

    fact: Fact
    sure: bool
    loose: bool


def claims(tokens: Sequence[Token]) -> Iterator[Claim]:
    for at, token in enumerate(tokens):
        if token.senses:
            place = _Place(tokens[max(0, at - _REACH) : at], token, tokens[at + 1 : at + 1 + _REACH])
            for sense in token.senses:
                yield from place.claims(sense)


class _Place:
    """One cue, with the tokens on either side of it."""

    def __init__(self, earlier: Sequence[Token], cue: Token, later: Sequence[Token]) -> None:
        self.earlier, self.cue, self.later = earlier, cue, later
        self.before = _clause(earlier[::-1])[::-1]
        self.after = list(takewhile(_continues_the_phrase, _clause(later)))
        self.next_word = next((t.text for t in self.after if not t.text.endswith("ly")), "")

    def claims(self, sense: Sense) -> Iterator[Claim]:
        pairs = self._value_pairs() if self.cue.kind == "value" else self._pairs(sense)
        backwards = sense.converse != (self.next_word == "by")
        denied = self._denied()

        def facts(found: Pairs) -> list[Fact]:
            ordered = [(b, a) if backwards else (a, b) for a, b in found if a != b]
            return list(dict.fromkeys(fact(sense.relation, a, b, denied) for a, b in ordered))

        readings = facts(pairs)
        yield from (Claim(reading, len(readings) == 1, sense.loose) for reading in readings)
        listed = [(subject, other) for subject, _ in pairs for other in self._further_objects()]
        yield from (Claim(reading, False, sense.loose) for reading in facts(listed))

    def _pairs(self, sense: Sense) -> Pairs:
        near, rest = self._split_at_copula()
        objects = _terms(near)
        owner = self._possessor()
        if owner and not (objects and self._takes_its_own_object()):
            # "Ada is Ben's parent", "Ben's parent is Ada", "Ben's parent, Ada".
            named = _terms(self.before) or _terms(self.after) or _terms(self.later[:2])
            return list(product(named or self._subjects(), [owner]))
        if not objects:
            return self._pairs_without_object(sense, rest)
        if not _terms(self.before) and _terms(rest):
            return list(product(_terms(rest), objects))  # "The parent of Ben is Ada".
        pairs = list(product(self._subjects(), objects))
        if self.next_word in english().oblique and self.cue.stems[-1] not in english().prepositions:
            pairs += [(b, a) for a, b in pairs]
        return pairs

    def _pairs_without_object(self, sense: Sense, rest: Sequence[Token]) -> Pairs:
        data = english()
        if _terms(rest):
            return list(product(_terms(rest), _terms(self.earlier)))  # "Its owner is Dev".
        if not self.after and _terms(self.later[1:2]) and "have" in (stem(t.text) for t in self.before):
            return list(product(_terms(self.later[1:2]), self._subjects()))  # "Ada has a son, Ben".
        cut_short = len(self.after) < min(2, len(_clause(self.later)))
        idle = data.pronouns | data.prepositions
        if cut_short or not all(data.is_light(t.text) or t.text in idle for t in self.after[:2]):
            return []
        if self._partners() and not relation_named(sense.relation).symmetric:
            return []  # "Ada and Ben are parents" does not relate the two.
        subjects = self._subjects()
        if len(subjects) > 1:
            return list(permutations(subjects, 2))  # "Dev and Eli are siblings", "heat makes ice melt".
        return list(product(subjects, _terms(self.earlier)))  # "The key that Dev owns".

    def _value_pairs(self) -> Pairs:
        data = english()
        names = data.value_names
        previous = self.before[-1].text if self.before else ""
        following = _clause(self.later[:2])
        ahead = [token for token in following if stem(token.text) not in names]
        if _terms(ahead[:1]) and previous not in data.copulas and stem(previous) not in names:
            return [(ahead[0].stems, self.cue.stems)]  # "The red cup".
        if previous in data.articles and ahead and ahead[0] is following[0] and ahead[0].kind == "word":
            # "A red handle" is about something else, or about the subject under another name.
            subjects = self._subjects() if any(t.text in data.copulas for t in self.before[-3:]) else []
            return list(product(subjects, [self.cue.stems]))
        return list(product(self._subjects() or _terms(self.after), [self.cue.stems]))

    def _subjects(self) -> list[Stems]:
        if own := _terms(self.before):
            return own + self._partners()
        owners = [token.stems for token in self.before if token.kind == "term"]
        if owners and self.cue.kind == "value":
            return owners  # "The cup's colour is red".
        data = english()
        opens_with_noun = (len(self.before) > 2 and self.before[0].text in data.articles) and self.before[
            1
        ].text not in data.pronouns
        if owners or opens_with_noun:
            return []
        # A pronoun can be any term already named.
        return self._carried_subject() or _terms(self.earlier)

    def _carried_subject(self) -> list[Stems]:
        """The "Sam" of "Sam is a parent of Rosa, but not married to Una"."""
        data = english()
        outside = self.earlier[: len(self.earlier) - len(self.before)][::-1]
        elided = all(data.is_light(t.text) or t.text in data.copulas for t in self.before)
        if not (elided and outside and outside[0].text in ("and", "but")):
            return []
        previous = _clause(list(dropwhile(lambda token: token.kind == "break", outside)))[::-1]
        subjects = _terms(list(takewhile(lambda token: not token.senses, previous)))
        return subjects if any(token.senses for token in previous) else []

    def _partners(self) -> list[Stems]:
        """The "Dev" of "Dev and Eli are"."""
        outside = self.earlier[: len(self.earlier) - len(self.before)]
        if not outside or outside[-1].text != "and":
            return []
        previous = _clause(outside[-2::-1])
        return [] if any(token.senses for token in previous) else _terms(previous[::-1])

    def _further_objects(self) -> Iterator[Stems]:
        """The "Cora" of "parent of Ben and Cora"."""
        rest = self.later[len(self.after) :]
        while self.cue.kind == "cue" and rest and rest[0].text in english().list_joints:
            clause = _clause(rest[1:])
            if not all(t.kind == "term" or english().is_light(t.text) or t.text == "of" for t in clause):
                return
            yield from _terms(clause)
            rest = rest[1 + len(clause) :]

    def _possessor(self) -> Stems | None:
        for back in (1, 2):  # One adjective may come between.
            if len(self.before) > back and self.before[-back].text == POSSESSIVE:
                owner = self.before[-back - 1]
                between = self.before[len(self.before) - back + 1 :]
                if owner.kind == "term" and all(token.kind == "word" for token in between):
                    return owner.stems
        return None

    def _takes_its_own_object(self) -> bool:
        return self.cue.stems[-1] in english().prepositions or self.cue.text in english().copulas

    def _split_at_copula(self) -> tuple[list[Token], list[Token]]:
        near = list(takewhile(lambda token: token.text not in english().copulas, self.after))
        return near, self.after[len(near) :]

    def _denied(self) -> bool:
        """Looks from the subject to the object only, so "I do not know who owns it" denies nothing."""
        data = english()
        start = next((at for at, token in enumerate(self.before) if token.kind == "term"), 0)
        ends = [at + 1 for at, token in enumerate(self.after) if token.kind == "term"]
        wanted = 1 if _terms(self.before) or not self._split_at_copula()[1] else 2
        end = 0 if self.cue.kind == "value" else max(islice(ends, wanted), default=0)
        span = [*self.before[start:], self.cue, *self.after[:end]]
        inner = Lexicon.load().negated(" ".join("x" if t.kind == "term" else t.text for t in span))
        opening = self.earlier[: len(self.earlier) - len(self.before) + start]
        lead = " ".join(token.text for token in opening[-8:])
        tail = " ".join(token.text for token in self.later[end : end + 8])
        framed = any(
            re.search(rf"(^| )({pattern})( an?| the)?$", lead) for pattern in data.denied_after
        ) or any(re.match(rf"({pattern})( |$)", tail) for pattern in data.denied_before)
        return inner != framed


def _continues_the_phrase(token: Token) -> bool:
    if token.kind == "word":
        return stem(token.text) not in english().value_names
    return token.kind != "cue" or token.loose


def _clause(tokens: Sequence[Token]) -> list[Token]:
    return list(takewhile(lambda token: token.kind != "break", tokens))


def _terms(tokens: Sequence[Token]) -> list[Stems]:
    """Without possessors: "Ben's friend" is not Ben."""
    found = (
        token.stems
        for at, token in enumerate(tokens)
        if token.kind == "term" and POSSESSIVE not in (t.text for t in tokens[at + 1 : at + 2])
    )
    return list(dict.fromkeys(found))
