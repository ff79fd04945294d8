"""Which two terms a relation word relates, for each way that English can arrange them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

from identity_lanes.divergence.english import Stems, english, relation_named, stem
from identity_lanes.divergence.place import Place, first_clause, terms
from identity_lanes.divergence.tagging import Sense, Token


class Pair(NamedTuple):
    """Two terms, as in "subject CUE object"."""

    subject: Stems
    object: Stems

    def swapped(self) -> "Pair":
        return Pair(self.object, self.subject)


def pairs_at(place: Place, sense: Sense) -> list[Pair]:
    """Every reading that the words allow."""
    if place.cue.kind == "value":
        return _each(_described_by_value(place), [place.cue.stems])
    near, rest = place.split_at_copula()
    objects = terms(near)
    owner = place.possessor()
    if owner and not (objects and _takes_its_own_object(place.cue)):
        return _with_possessor(place, owner)
    if not objects:
        return _without_object(place, sense, rest)
    if not terms(place.before) and terms(rest):
        return _each(terms(rest), objects)  # "The parent of Ben is Ada".
    pairs = _each(place.subjects(), objects)
    if place.next_word in english().oblique and place.cue.stems[-1] not in english().prepositions:
        pairs += [pair.swapped() for pair in pairs]  # "Ice melts in heat".
    return pairs


def further_objects(place: Place) -> Iterator[Stems]:
    """The "Cora" of "parent of Ben and Cora"."""
    data = english()
    rest = place.later[len(place.after) :]
    while place.cue.kind == "cue" and rest and rest[0].text in data.list_joints:
        clause = first_clause(rest[1:])
        if not all(t.kind == "term" or data.is_light(t.text) or t.text == "of" for t in clause):
            return
        yield from terms(clause)
        rest = rest[1 + len(clause) :]


def _with_possessor(place: Place, owner: Stems) -> list[Pair]:
    """As in "Ada is Ben's parent", "Ben's parent is Ada" and "Ben's parent, Ada"."""
    named = terms(place.before) or terms(place.after) or terms(place.later[:2])
    return _each(named or place.subjects(), [owner])


def _without_object(place: Place, sense: Sense, rest: Sequence[Token]) -> list[Pair]:
    if terms(rest):
        return _each(terms(rest), terms(place.earlier))  # "Its owner is Dev".
    apposed = terms(place.later[1:2])
    if apposed and not place.after and any(stem(token.text) == "have" for token in place.before):
        return _each(apposed, place.subjects())  # "Ada has a son, Ben".
    if _has_an_unknown_object(place):
        return []
    if place.partners() and not relation_named(sense.relation).symmetric:
        return []  # "Ada and Ben are parents" does not relate the two.
    subjects = place.subjects()
    if len(subjects) > 1:
        # "Dev and Eli are siblings", "heat makes ice melt".
        return [Pair(*two) for two in permutations(subjects, 2)]
    return _each(subjects, terms(place.earlier))  # "The key that Dev owns".


def _has_an_unknown_object(place: Place) -> bool:
    data = english()
    cut_short = len(place.after) < min(2, len(first_clause(place.later)))
    idle = data.pronouns | data.prepositions
    return cut_short or not all(data.is_light(t.text) or t.text in idle for t in place.after[:2])


def _described_by_value(place: Place) -> list[Stems]:
    """The terms that a value, such as "red", could be said of."""
    data = english()
    previous = place.before[-1].text if place.before else ""
    following = first_clause(place.later[:2])
    ahead = [token for token in following if stem(token.text) not in data.value_names]
    is_predicate = previous in data.copulas or stem(previous) in data.value_names
    if terms(ahead[:1]) and not is_predicate:
        return terms(ahead[:1])  # "The red cup".
    if previous in data.articles and ahead and ahead[0] is following[0] and ahead[0].kind == "word":
        # "A red handle" is about something else, or about the subject under another name.
        renames = any(token.text in data.copulas for token in place.before[-3:])
        return place.subjects() if renames else []
    return place.subjects() or terms(place.after)


def _takes_its_own_object(cue: Token) -> bool:
    return cue.stems[-1] in english().prepositions or cue.text in english().copulas


def _each(subjects: Iterable[Stems], objects: Iterable[Stems]) -> list[Pair]:
    return [Pair(*two) for two in product(subjects, objects)]
