"""Reads who is related to whom from a tagged reply: a shallow reading that admits when it is unsure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from identity_lanes.divergence.english import Fact, fact
from identity_lanes.divergence.pairs import Pair, further_objects, pairs_at
from identity_lanes.divergence.place import Place
from identity_lanes.divergence.standing import is_denied
from identity_lanes.divergence.tagging import Sense, Token


@dataclass(frozen=True)
class Claim:
    """`sure` where the words have no other reading. Any claim can state; only a sure one contradicts."""

    fact: Fact
    sure: bool
    loose: bool


def claims(tokens: Sequence[Token]) -> Iterator[Claim]:
    """What each relation word of a reply could be saying."""
    for at, token in enumerate(tokens):
        for sense in token.senses:
            yield from _claims_at(Place(tokens, at), sense)


def _claims_at(place: Place, sense: Sense) -> Iterator[Claim]:
    pairs = pairs_at(place, sense)
    passive = place.next_word == "by"
    denied = is_denied(place)

    def facts(found: Sequence[Pair]) -> list[Fact]:
        distinct = [pair for pair in found if pair.subject != pair.object]
        ordered = [pair.swapped() if sense.converse != passive else pair for pair in distinct]
        return list(dict.fromkeys(fact(sense.relation, *pair, denied) for pair in ordered))

    readings = facts(pairs)
    for reading in readings:
        yield Claim(reading, sure=len(readings) == 1, loose=sense.loose)
    listed = [Pair(pair.subject, other) for pair in pairs for other in further_objects(place)]
    for reading in facts(listed):
        yield Claim(reading, sure=False, loose=sense.loose)
