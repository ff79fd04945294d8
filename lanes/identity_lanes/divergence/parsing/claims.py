"""Extracts claims (who is related to whom), and finds whether each is asserted, denied, asked or only reported.

The parsing is shallow, and says when it is unsure.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from identity_eval.core.text.lexicon import Lexicon
from identity_eval.core.text.wording import MARKS
from identity_lanes.divergence.parsing.english import (
    POSSESSIVE,
    Fact,
    Sense,
    Words,
    english,
    fact,
    is_among,
    stem,
)
from identity_lanes.divergence.parsing.pairs import Pair, elliptical_pairs, pairs_at
from identity_lanes.divergence.parsing.place import (
    Clause,
    CueContext,
    clauses,
    contains_word,
    last_clause,
    terms,
)
from identity_lanes.divergence.parsing.tagging import Token


@dataclass(frozen=True)
class Assertion:
    """Says whether a statement is denied, withheld, reported or only supposed."""

    # "It is false that Dev owns the key", "Dev owns the key? No."
    denied: bool
    # Neither said nor denied: "Does Dev own the key?", "Dev hopes to own the key", "Nobody believes that…".
    withheld: bool
    # "One note says that Dev owns the key".
    reported: bool
    # "Dev may own the key".
    supposed: bool


@dataclass(frozen=True)
class _Parts:
    """Splits a sentence around a statement.

    In "It is false that Dev owns the key, I think", `lead` ends at "that" and `body` goes from "Dev" to "key".
    """

    lead: Sequence[Token]
    body: Sequence[Token]
    # The rest of the body's clause, and then each clause that follows.
    sequel: Sequence[Clause]


def assertion_at(place: CueContext) -> Assertion:
    data, parts = english(), _parts(place)
    opening = [*parts.lead, *parts.body]
    negated = _is_negated(parts.body)
    # Two denials cancel, but a "no" after a denial only repeats it.
    denied = negated != _lead_denies(parts.lead) or _is_retracted(parts.sequel)
    withheld = (
        _is_disowned(parts.lead)
        or _has_withholding_phrase(place, parts)
        or _is_only_asked(place, parts)
        or _is_counterfactual(place, parts)
    )
    return Assertion(
        denied=denied,
        withheld=withheld,
        reported=_contains_form_of(opening, data.reporting) and not contains_word(opening, frozenset({"i"})),
        supposed=contains_word(opening, data.supposing) or not data.supposing.isdisjoint(place.joints()),
    )


def _parts(place: CueContext) -> _Parts:
    start, end = _subject_starts(place), _object_ends(place)
    lead = place.before[:start]
    if place.joints()[:1] == ["that"]:
        lead = [*last_clause(place.outside[:-1]), *lead]
    body = [*place.before[start:], place.cue, *place.after[:end]]
    return _Parts(lead, body, list(clauses(place.later[end:])))


def _subject_starts(place: CueContext) -> int:
    return next((at for at, token in enumerate(place.before) if token.kind == "term"), 0)


def _object_ends(place: CueContext) -> int:
    if place.cue.kind == "value":
        return 0
    ends = [at + 1 for at, token in enumerate(place.after) if token.kind == "term"]
    _, rest = place.split_at_copula()
    subject_comes_last = bool(rest) and not terms(place.before)
    return max(ends[: 2 if subject_comes_last else 1], default=0)


def _is_negated(body: Sequence[Token]) -> bool:
    """Return whether there is a negation between the subject and the object.

    Only that part is read, so "I do not know who owns it" denies nothing.
    """
    return Lexicon.load().negated(" ".join("x" if token.kind == "term" else token.text for token in body))


def _lead_denies(lead: Sequence[Token]) -> bool:
    data = english()
    words = [token.text for token in lead if token.text not in data.articles | data.copulas]
    return words[-1:] in (["no"], ["neither"], ["nor"]) or _calls_it_false(lead)


def _calls_it_false(clause: Sequence[Token]) -> bool:
    """Return whether the clause calls a statement false.

    "That is wrong" and "not true" do. "That is no myth" and "I could be wrong" do not.
    """
    data = english()
    if contains_word(clause, data.supposing):
        return False
    if _contains_form_of(clause, data.false_words):
        return not contains_word(clause, data.negatives)
    return _contains_form_of(_content(clause)[-1:], data.true_words) and contains_word(clause, data.negatives)


def _is_retracted(sequel: Sequence[Clause]) -> bool:
    """Return whether the next thing said is a short rejection of the statement, such as "No"."""
    data = english()
    for clause, end in sequel:
        if not _is_bare_verdict(clause):
            return False
        words = [token.text for token in clause if token.text not in ("at", "all", "really")]
        says_no = bool(words) and words[-1] in data.negatives and not contains_word(clause, data.supposing)
        if says_no or _calls_it_false(clause):
            return end != "?"
        if "yes" in words or end in data.supposing:
            return False
    return False


def _is_bare_verdict(clause: Sequence[Token]) -> bool:
    """Return whether the clause is only a verdict, such as "Yes", "it may" or "that is wrong".

    It has no subject of its own, so it refers to the statement before it.
    """
    data = english()
    pointing = data.pronouns | data.copulas
    verdicts = data.verdict_words | data.true_words | data.false_words
    return all(
        token.text in pointing or data.is_light(token.text) or _contains_form_of([token], verdicts)
        for token in clause
    )


def _is_disowned(lead: Sequence[Token]) -> bool:
    """Return whether the opening words refuse to assert the statement.

    "Nobody believes that", "I cannot say that" and "not every" do, but "I cannot say for sure that" is only a hedge.
    """
    data = english()
    if not contains_word(lead, data.negatives):
        return False
    partial = [token.text for token in lead[-2:]] in (["not", "all"], ["not", "every"])
    return partial or _contains_form_of(_content(lead)[-1:], data.reporting)


def _has_withholding_phrase(place: CueContext, parts: _Parts) -> bool:
    # The word before the clause is there for "anything but".
    opening = [*place.outside[-2:], *parts.lead, *parts.body]
    line = " ".join(stem(token.text) if token.kind in ("word", "break") else "x" for token in opening)
    this_clause = line.rpartition(".")[2].rpartition(",")[2]
    return any(f" {phrase} " in f" {this_clause} " for phrase in _withholding_phrases())


@cache
def _withholding_phrases() -> list[str]:
    return [" ".join(map(stem, phrase.split())) for phrase in english().withholding]


def _is_only_asked(place: CueContext, parts: _Parts) -> bool:
    """Return whether the statement is a question with no answer.

    Any answer, however unsure, makes it count as stated.
    """
    marks = (at for at, clause in enumerate(parts.sequel) if clause.end in MARKS)
    at = next(marks, None)
    if at is None or parts.sequel[at].end != "?":
        return False
    answer = next((clause.tokens for clause in parts.sequel[at + 1 :] if clause.tokens), None)
    if answer is None:
        return True
    if place.joints()[:1] == ["who"]:
        return not terms(answer)
    return not (_is_bare_verdict(answer) or Lexicon.load().hedges(" ".join(token.text for token in answer)))


def _is_counterfactual(place: CueContext, parts: _Parts) -> bool:
    """Return whether the statement is counterfactual, as in "If the shelf were above the desk" and "Dev would own
    the key if he paid".
    """
    words = {token.text for token in parts.body}
    return ("were" in words and "if" in place.joints()) or ("would" in words and parts.sequel[0].end == "if")


def _content(clause: Sequence[Token]) -> list[Token]:
    return [token for token in clause if not english().is_function_word(token.text)]


def _contains_form_of(tokens: Sequence[Token], listed: Words) -> bool:
    return any(token.kind == "word" and is_among(token.text, listed) for token in tokens)


@dataclass(frozen=True)
class Claim:
    """Holds one fact that a reply may be claiming. `sure` means that the words have no other reading.

    Any claim can count as stating a fact, but only a sure claim can count as a contradiction.
    """

    fact: Fact
    sure: bool
    loose: bool
    standing: Assertion
    # Its cue's position among the reply's words, and the conjunctions that lead into its clause.
    position: int
    joints: frozenset[str]


def claims(tokens: Sequence[Token]) -> Iterator[Claim]:
    """Yield every claim that each relation word in a reply could be making."""
    possession = Sense(english().possession, loose=True)
    for at, token in enumerate(tokens):
        for sense in (possession,) if token.text == POSSESSIVE else token.senses:
            yield from _claims_at(CueContext(tokens, at), sense)


def _claims_at(place: CueContext, sense: Sense) -> Iterator[Claim]:
    pairs = pairs_at(place, sense)
    elliptical = list(elliptical_pairs(place, pairs))
    if not pairs and not elliptical:
        return
    standing = assertion_at(place)
    backwards = sense.converse != (place.next_word == "by")

    def facts(found: Iterable[Pair]) -> list[Fact]:
        ordered = [pair.swapped() if backwards else pair for pair in found if pair.subject != pair.object]
        denied = standing.denied != sense.negative
        return list(
            dict.fromkeys(fact(sense.relation, pair.subject, pair.object, denied) for pair in ordered)
        )

    def claim(reading: Fact, sure: bool) -> Claim:
        return Claim(reading, sure, sense.loose, standing, place.cue.position, frozenset(place.joints()))

    readings = facts(pairs)
    plain = len(readings) == 1 and not standing.withheld and place.cue.text != POSSESSIVE
    yield from (claim(reading, sure=plain) for reading in readings)
    yield from (claim(reading, sure=False) for reading in facts(elliptical))
