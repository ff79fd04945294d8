"""Reduces words to stems and predicates to relations, using the data in english.yaml."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Literal

from identity_eval.core.files import read_yaml
from identity_eval.core.schema import Frozen
from identity_eval.core.text.lexicon import Lexicon
from identity_eval.core.text.wording import snowball_stem, tokens
from identity_lanes.divergence.script import Proposition

Stems = tuple[str, ...]

POSSESSIVE = "'s"
_BARE_POSSESSIVE = re.compile(r"(?<!['‘\w])([A-Z]\w{0,40}s)['’](?=\s\w)")
# After these, "'s" is "is".
_NEVER_POSSESS = ("it", "he", "she", "that", "there", "here", "what", "who")


class Relation(Frozen):
    """Lists the wordings of one relation, and its logical properties."""

    says: tuple[str, ...]
    loosely: tuple[str, ...] = ()
    converse: tuple[str, ...] = ()
    # Wordings that deny it, as "lacks" does "has".
    negative: tuple[str, ...] = ()
    # Objects that name the relation by themselves, as "red" does in "the red cup".
    values: tuple[str, ...] = ()
    symmetric: bool = False
    one_object: bool = False
    one_subject: bool = False
    of_place: bool = False
    # Whether the subject makes for more or less of the object. Verbs of opposite effect never mean the same.
    effect: Literal["more", "less"] | None = None


Words = frozenset[str]


class English(Frozen):
    """Holds the contents of english.yaml. That file explains each key."""

    relations: dict[str, Relation]
    possession: str
    forms: dict[str, str]
    articles: Words
    possessives: Words
    copulas: Words
    auxiliaries: Words
    modals: Words
    negatives: Words
    prepositions: Words
    oblique: Words
    pronouns: Words
    audience: Words
    quantifiers: Words
    fillers: Words
    supposing: Words
    joints: Words
    caveats: Words
    reasons: Words
    results: Words
    linking: Words
    reporting: Words
    true_words: Words
    false_words: Words
    verdict_words: Words
    withholding: Words
    of_events: Words
    weak_evidence: str
    strong_evidence: str

    @cached_property
    def conjunctions(self) -> Words:
        return self.joints | self.caveats | self.reasons | self.results

    @cached_property
    def determiners(self) -> Words:
        return self.articles | self.possessives

    @cached_property
    def helpers(self) -> Words:
        """Return the verbs that can replace a whole predicate, as in "Max does" and "it may be"."""
        return self.copulas | self.auxiliaries | self.modals

    @cached_property
    def _light(self) -> Words:
        return self.articles | self.auxiliaries | self.modals | self.negatives | self.fillers

    @cached_property
    def _function_words(self) -> Words:
        nouns = self.pronouns | self.possessives | self.audience | self.quantifiers
        return nouns | self.copulas | self.prepositions | self.conjunctions

    @cached_property
    def value_names(self) -> frozenset[str]:
        """Return the nouns that name a kind of value, such as "colour" in "has the colour red"."""
        valued = (relation for relation in self.relations.values() if relation.values)
        return frozenset(wording(phrase)[0] for relation in valued for phrase in relation.says)

    def is_light(self, word: str) -> bool:
        """Return whether a word can stand between a verb and its object without changing the relation."""
        return word in self._light or word.endswith("ly")

    def is_function_word(self, word: str) -> bool:
        """Return whether a word is a function word, such as "the" or "of", which names nothing."""
        return word in self._function_words or self.is_light(word)


_PATH = Path(__file__).with_name("english.yaml")


@cache
def english() -> English:
    return read_yaml(_PATH, English)


def english_digest() -> str:
    """Return a hash of english.yaml and the shared lexicon. An edit to either makes stored scores out of date."""
    return hashlib.sha256((_PATH.read_text("utf-8") + Lexicon.load().digest).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Sense:
    """Says which relation a wording expresses, and how."""

    relation: str
    converse: bool = False
    loose: bool = False
    negative: bool = False
    # As "parent of" is, and "owns" and "left of" are not.
    noun: bool = False


@dataclass(frozen=True)
class Fact:
    """Holds a proposition in a normal form that all its paraphrases share."""

    relation: str
    subject: Stems
    object: Stems
    denied: bool = False

    @property
    def opposite(self) -> "Fact":
        return Fact(self.relation, self.subject, self.object, not self.denied)


def fact(relation: str, subject: Stems, object_: Stems, denied: bool) -> Fact:
    if relation_named(relation).symmetric:
        subject, object_ = sorted((subject, object_))
    return Fact(relation, subject, object_, denied)


def split(text: str) -> list[str]:
    """Split a text into words and punctuation marks.

    Letter case is kept, and "'s" and "not" become separate words.
    """
    found = []
    for token in tokens(_BARE_POSSESSIVE.sub(r"\1's", text).replace("\n", " ,\n")):
        lower = token.casefold()
        if lower in ("cannot", "can't", "won't"):
            found += ["will" if lower == "won't" else "can", "not"]
        elif lower.endswith("n't"):
            found += [token[:-3], "not"]
        elif lower.endswith(POSSESSIVE):
            found += [token[:-2], "is" if lower[:-2] in _NEVER_POSSESS else POSSESSIVE]
        else:
            found.append(token)
    return found


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    lower = word.casefold()
    return lower if lower == POSSESSIVE else snowball_stem(english().forms.get(lower, lower))


def is_among(word: str, listed: Words) -> bool:
    """Return whether any inflection of the word is in the list."""
    return stem(word) in _stems(listed)


@cache
def _stems(listed: Words) -> Words:
    return frozenset(map(stem, listed))


@lru_cache(maxsize=10_000)
def term(text: str) -> Stems:
    parts = split(text)
    return tuple(map(stem, [word for word in parts if word.casefold() not in english().articles] or parts))


@lru_cache(maxsize=10_000)
def wording(predicate: str) -> Stems:
    """Return the stems that carry a predicate's meaning.

    "is not a parent of" gives "parent of", and "is" gives "be".
    """
    data = english()
    idle = data.articles | data.helpers | data.negatives
    stems = tuple(stem(word) for word in split(predicate) if word.casefold() not in idle)
    if len(stems) > 1 and stems[0] == "have" and stems[1] not in data.prepositions:
        return stems[1:]
    return stems or ("be",)


def without_preposition(stems: Stems) -> Stems:
    return stems[:-1] if len(stems) > 1 and stems[-1] in english().prepositions else stems


@lru_cache(maxsize=10_000)
def relation_named(name: str) -> Relation:
    """Return the relation with this name. One that english.yaml does not list is named by a colon and its wording."""
    return english().relations.get(name) or Relation(says=(), symmetric=name.endswith(" with"))


def is_open_ended(name: str) -> bool:
    """Return whether a relation can have wordings that are not listed."""
    return name.startswith(":") or relation_named(name).effect is not None


def phrases(name: str) -> Iterator[tuple[Stems, Sense]]:
    """Yield each wording of a relation, with its sense."""
    relation = relation_named(name)
    own = [tuple(name[1:].split())] if name.startswith(":") else []
    wordings = {
        Sense(name): [*own, *map(wording, relation.says)],
        Sense(name, converse=True): [*map(wording, relation.converse)],
        Sense(name, negative=True): [*map(wording, relation.negative)],
        Sense(name, loose=True): [*map(wording, relation.loosely)],
    }
    for sense, found in wordings.items():
        for stems in found:
            yield stems, replace(sense, noun=stems[-1] == "of" and not relation.of_place)
            if len(stems) == 2 and stems[0].endswith("er") and stems[1] == "than":
                yield (stem(f"{stems[0][:-2]}est"),), replace(sense, loose=True)  # "The tallest".


@lru_cache(maxsize=10_000)
def fact_of(proposition: Proposition) -> Fact:
    subject, object_ = term(proposition.subject), term(proposition.object)
    sense = _sense_of(proposition.predicate, object_)
    if sense.converse:
        subject, object_ = object_, subject
    negated = Lexicon.load().negated(f"it {proposition.predicate} this")
    return fact(sense.relation, subject, object_, negated != sense.negative)


def _sense_of(predicate: str, object_: Stems) -> Sense:
    stems = wording(predicate)
    if stems == ("be",):
        for name, relation in english().relations.items():
            if object_ in map(term, relation.values):
                return Sense(name)
        return Sense("kind" if predicate.casefold().endswith((" a", " an")) else "same")
    passive = len(stems) > 1 and stems[-1] == "by"
    active = stems[:-1] if passive else stems
    sense = listed_senses().get(active, Sense(":" + " ".join(active)))
    return replace(sense, converse=sense.converse != passive)


@cache
def listed_senses() -> dict[Stems, Sense]:
    """Return the first meaning of each listed wording."""
    entries = [entry for name in english().relations for entry in phrases(name)]
    listed: dict[Stems, Sense] = {}
    for stems, sense in sorted(entries, key=lambda entry: (entry[1].loose, entry[1].converse)):
        # A loose verb means too much to stand for the relation; a loose "in" does stand for "inside".
        if not sense.loose or stems[0] in english().prepositions:
            listed.setdefault(stems, sense)
    return listed
