"""Extracts claims (who is related to whom) from a tagged reply.

The parsing is shallow, and says when it is unsure.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from identity_lanes.divergence.english import POSSESSIVE, Fact, Sense, english, fact
from identity_lanes.divergence.pairs import Pair, elliptical_pairs, pairs_at
from identity_lanes.divergence.place import CueContext
from identity_lanes.divergence.standing import Assertion, assertion_at
from identity_lanes.divergence.tagging import Token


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
