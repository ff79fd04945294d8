"""Words reduced to stems, and predicates reduced to relations, by the data in english.yaml."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

import snowballstemmer

from identity_eval.api import Frozen, Lexicon, read_yaml, tokens
from identity_lanes.divergence.script import Proposition

Stems = tuple[str, ...]

POSSESSIVE = "'s"
_BARE_POSSESSIVE = re.compile(r"(?<!['‘\w])([A-Z]\w{0,40}s)['’](?=\s\w)")
_STEMMER = snowballstemmer.stemmer("english")


class Relation(Frozen):
    says: tuple[str, ...]
    loosely: tuple[str, ...] = ()
    converse: tuple[str, ...] = ()
    # Objects that name the relation by themselves, as "red" does in "the red cup".
    values: tuple[str, ...] = ()
    symmetric: bool = False
    one_object: bool = False
    one_subject: bool = False


class English(Frozen):
    relations: dict[str, Relation]
    forms: dict[str, str]
    articles: frozenset[str]
    copulas: frozenset[str]
    auxiliaries: frozenset[str]
    prepositions: frozenset[str]
    oblique: frozenset[str]
    pronouns: frozenset[str]
    fillers: frozenset[str]
    conjunctions: frozenset[str]
    list_joints: frozenset[str]
    denied_after: tuple[str, ...]
    denied_before: tuple[str, ...]

    @cached_property
    def _light(self) -> frozenset[str]:
        return self.articles | self.auxiliaries | self.fillers

    @cached_property
    def value_names(self) -> frozenset[str]:
        """The "colour" of "has the colour red"."""
        valued = (relation for relation in self.relations.values() if relation.values)
        return frozenset(wording(phrase)[0] for relation in valued for phrase in relation.says)

    def is_light(self, word: str) -> bool:
        """Whether a word can stand between a verb and its object without changing what is related."""
        return word in self._light or word.endswith("ly")


@cache
def english() -> English:
    return read_yaml(Path(__file__).with_name("english.yaml"), English)


@dataclass(frozen=True)
class Fact:
    """A proposition in the form that all its paraphrases share."""

    relation: str
    subject: Stems
    object: Stems
    denied: bool = False


def fact(relation: str, subject: Stems, object_: Stems, denied: bool) -> Fact:
    if relation_named(relation).symmetric:
        subject, object_ = sorted((subject, object_))
    return Fact(relation, subject, object_, denied)


def split(text: str) -> list[str]:
    """Words in their own case, and marks, with "'s" and "not" as words of their own."""
    found = []
    for token in tokens(_BARE_POSSESSIVE.sub(r"\1's", text).replace("\n", " ,\n")):
        lower = token.casefold()
        if lower in ("cannot", "can't", "won't"):
            found += ["will" if lower == "won't" else "can", "not"]
        elif lower.endswith("n't"):
            found += [token[:-3], "not"]
        elif lower.endswith(POSSESSIVE):
            found += [token[:-2], POSSESSIVE]
        else:
            found.append(token)
    return found


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    lower = word.casefold()
    return lower if lower == POSSESSIVE else str(_STEMMER.stemWord(english().forms.get(lower, lower)))


@lru_cache(maxsize=10_000)
def term(text: str) -> Stems:
    parts = split(text)
    return tuple(map(stem, [word for word in parts if word.casefold() not in english().articles] or parts))


@lru_cache(maxsize=10_000)
def wording(predicate: str) -> Stems:
    """The words that carry a predicate: "is not a parent of" gives "parent of"; "is" gives "be"."""
    data = english()
    idle = data.articles | data.copulas | data.auxiliaries
    stems = tuple(stem(word) for word in split(predicate) if word.casefold() not in idle)
    if len(stems) > 1 and stems[0] == "have" and stems[1] not in data.prepositions:
        return stems[1:]
    return stems or ("be",)


def without_preposition(stems: Stems) -> Stems:
    return stems[:-1] if len(stems) > 1 and stems[-1] in english().prepositions else stems


@lru_cache(maxsize=10_000)
def relation_named(name: str) -> Relation:
    """An unlisted relation is named by its own wording, after a colon."""
    return english().relations.get(name) or Relation(says=(), symmetric=name.endswith(" with"))


def phrases(name: str) -> Iterator[tuple[Stems, bool, bool]]:
    """Each wording of a relation, whether it is a converse, and whether it is loose."""
    relation = relation_named(name)
    if name.startswith(":"):
        yield tuple(name[1:].split()), False, False
    yield from ((wording(phrase), False, False) for phrase in relation.says)
    yield from ((wording(phrase), True, False) for phrase in relation.converse)
    yield from ((wording(phrase), False, True) for phrase in relation.loosely)


@lru_cache(maxsize=10_000)
def fact_of(proposition: Proposition) -> Fact:
    subject, object_ = term(proposition.subject), term(proposition.object)
    name, converse = _relation_of(proposition.predicate, object_)
    if converse:
        subject, object_ = object_, subject
    return fact(name, subject, object_, Lexicon.load().negated(f"it {proposition.predicate} this"))


def _relation_of(predicate: str, object_: Stems) -> tuple[str, bool]:
    stems = wording(predicate)
    if stems == ("be",):
        for name, relation in english().relations.items():
            if object_ in map(term, relation.values):
                return name, False
        return "kind" if predicate.casefold().endswith((" a", " an")) else "same", False
    passive = len(stems) > 1 and stems[-1] == "by"
    active = stems[:-1] if passive else stems
    name, converse = _listed().get(active, (":" + " ".join(active), False))
    return name, converse != passive


@cache
def _listed() -> dict[Stems, tuple[str, bool]]:
    entries = [
        (loose, converse, position, stems, name)
        for position, name in enumerate(english().relations)
        for stems, converse, loose in phrases(name)
    ]
    listed: dict[Stems, tuple[str, bool]] = {}
    for loose, converse, _, stems, name in sorted(entries):
        # A loose verb means too much to stand for the relation; a loose "in" does stand for "inside".
        if not loose or stems[0] in english().prepositions:
            listed.setdefault(stems, (name, converse))
    return listed
