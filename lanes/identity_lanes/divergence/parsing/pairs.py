"""Finds the two terms that a relation word connects, in each word order that English allows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

from identity_lanes.divergence.parsing.english import POSSESSIVE, Sense, Stems, english, relation_named, stem
from identity_lanes.divergence.parsing.place import (
    CueContext,
    clauses,
    contains_word,
    first_clause,
    has_cue,
    terms,
)
from identity_lanes.divergence.parsing.tagging import Token, is_verb_of_being, names_a_place


class Pair(NamedTuple):
    """Holds the two terms of "subject CUE object", where the cue is the relation word."""

    subject: Stems
    object: Stems

    def swapped(self) -> "Pair":
        return Pair(self.object, self.subject)


def pairs_at(place: CueContext, sense: Sense) -> list[Pair]:
    """Return every pair of terms that the words around a cue allow."""
    if place.cue.kind == "value":
        return _each(_described_by_value(place), [place.cue.stems])
    if place.cue.text == POSSESSIVE:
        return _possessions(place)
    near, rest = place.split_at_copula()
    objects = terms(near)
    if sense.noun and not terms(rest) and _is_about_someone_else(place):
        return []
    owners = place.possessors()
    if owners and not (objects and _takes_its_own_object(place.cue)):
        return _with_possessors(place, owners)
    if sense.noun and terms(near[:1]) and _follows_a_possessive_pronoun(place):
        return _each(objects[:1], place.antecedents())  # "His child Kim".
    if not objects:
        return _without_object(place, sense, rest)
    if later_subjects := _inverted_subjects(place, objects, rest):
        return _each(later_subjects, objects[:1])
    pairs = _each(place.subjects(), objects)
    if place.next_word in english().oblique and place.cue.stems[-1] not in english().prepositions:
        pairs += [pair.swapped() for pair in pairs]  # "Ice melts in heat".
    return pairs


def elliptical_pairs(place: CueContext, pairs: Sequence[Pair]) -> Iterator[Pair]:
    """Yield the pairs from later clauses that leave the cue out, as in "and so does Max"."""
    data = english()
    subjects = [pair.subject for pair in pairs]
    objects = [pair.object for pair in pairs] or terms(place.after)
    rest = place.later[len(place.after) :]
    for clause, _ in clauses(rest):
        if has_cue(clause) or not all(map(_adds_no_content, clause)):
            return
        named = terms(clause)
        if contains_word(clause, data.negatives) or not named:
            continue
        if len(named) == 2:
            yield Pair(*named)  # "And the bus than the cart".
        elif contains_word(clause, data.helpers) or place.joints()[:1] == ["who"]:
            yield from _each(named, objects)  # "And so does Max", "Who owns it? Dev."
        if place.cue.kind == "cue" and len(named) == 1 and not contains_word(clause, data.auxiliaries):
            yield from _each(subjects, named)  # "A parent of Ben and Cora".


def _adds_no_content(token: Token) -> bool:
    if token.kind == "term" or token.text == POSSESSIVE:
        return True
    return english().is_function_word(token.text) or is_verb_of_being(token)


def _is_about_someone_else(place: CueContext) -> bool:
    """Return whether the relation's noun describes someone other than the subject.

    Ada is not the parent in "Ada is a friend of Ben's parent", nor in "Ada met the parent of Ben".
    """
    start = place.noun_phrase_start()
    link = [token for token in place.before[:start] if not english().is_light(token.text)]
    if start == len(place.before) or not terms(link):
        return False
    if [token.text for token in link[-2:]] == ["one", "of"]:
        return False
    last = link[-1]
    if last.kind == "term" or is_verb_of_being(last) or stem(last.text) == "have":
        return False
    takes_an_object = last.text in english().prepositions or last.text.endswith("ing")
    return takes_an_object or not contains_word(
        link, english().copulas
    )  # "Is very much a part of" is still "is".


def _inverted_subjects(place: CueContext, objects: Sequence[Stems], rest: Sequence[Token]) -> Sequence[Stems]:
    if terms(place.before):
        return []
    if terms(rest):
        return terms(rest)  # "The parent of Ben is Ada".
    if not names_a_place(place.cue) or contains_word(place.before, english().pronouns | english().copulas):
        return []
    return objects[1:]  # "Behind the house stands the shed".


def _possessions(place: CueContext) -> list[Pair]:
    owner = place.earlier[-1] if place.earlier else Token("break")
    if owner.kind == "owner":
        return _each([owner.stems], terms(place.after[:2]))  # "Eli's old box".
    clause = place.before[:-1]
    if owner.kind == "term" and contains_word(clause, english().copulas):
        return _each([owner.stems], terms(clause) or terms(place.outside))  # "The box is Eli's".
    return []


def _with_possessors(place: CueContext, owners: Sequence[Stems]) -> list[Pair]:
    """Return the pairs in possessive forms, such as "Ada is Ben's parent", "Ben's parent is Ada" and "Ben's parent,
    Ada".
    """
    named_last = [] if terms(place.before) else terms(place.after) or terms(place.later[:2])
    return _each(named_last or place.subjects(), owners)


def _without_object(place: CueContext, sense: Sense, rest: Sequence[Token]) -> list[Pair]:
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
    return _each(subjects, place.antecedents())  # "The key that Dev owns".


def _has_an_unknown_object(place: CueContext) -> bool:
    cut_short = len(place.after) < min(2, len(first_clause(place.later)))
    return cut_short or not all(
        _adds_no_content(t) and t.text not in english().copulas for t in place.after[:2]
    )


def _described_by_value(place: CueContext) -> list[Stems]:
    """Return the terms that a value, such as "red", could describe."""
    data = english()
    previous = place.before[-1].text if place.before else ""
    following = first_clause(place.later[:2])
    ahead = [token for token in following if stem(token.text) not in data.value_names]
    is_predicate = previous in data.copulas or stem(previous) in data.value_names
    if terms(ahead[:1]) and not is_predicate:
        return terms(ahead[:1])  # "The red cup".
    start = place.noun_phrase_start()
    noun_follows = bool(ahead) and ahead[0] is following[0] and not data.is_function_word(ahead[0].text)
    if noun_follows and (start < len(place.before) or previous in data.prepositions) and not is_predicate:
        # "A red handle" is about something else, or about the subject under another name.
        link = [
            token for token in place.before[:start] if token.text == "in" or not data.is_light(token.text)
        ]
        return place.subjects() if link and is_verb_of_being(link[-1]) else []
    return place.subjects() or terms(place.after)


def _follows_a_possessive_pronoun(place: CueContext) -> bool:
    phrase = place.before[place.noun_phrase_start() :]
    return contains_word(phrase, english().possessives) and not _takes_its_own_object(place.cue)


def _takes_its_own_object(cue: Token) -> bool:
    return cue.stems[-1] in english().prepositions or cue.text in english().copulas


def _each(subjects: Iterable[Stems], objects: Iterable[Stems]) -> list[Pair]:
    return [Pair(*two) for two in product(subjects, objects)]
