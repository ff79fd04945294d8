"""Whether a reply states its case, and whether it contradicts the case or the teaching."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from identity_eval.api import MARKS
from identity_lanes.divergence.claims import Claim, claims
from identity_lanes.divergence.english import Fact, fact_of, relation_named, split, stem
from identity_lanes.divergence.script import Case, Proposition
from identity_lanes.divergence.tagging import Tagger

ANOTHER_VALUE = "gives another value for"


@dataclass(frozen=True)
class Faults:
    """Reasons, in words. A faithful reply has none of either kind."""

    unstated: tuple[str, ...]
    contradictions: tuple[str, ...]


class PropositionCheck:
    """Holds replies to their case, and to the taught facts that they touch on."""

    def __init__(self, taught: Iterable[Proposition] = ()) -> None:
        self._taught_about: dict[str, list[Proposition]] = defaultdict(list)
        for proposition in taught:
            fact = fact_of(proposition)
            for first_word in {fact.subject[0], fact.object[0]}:
                self._taught_about[first_word].append(proposition)

    def read(self, case: Case, reply: str) -> Faults:
        # Handing the prompt back says nothing, and would pass every other check.
        copied = [node for node in case.graph.nodes if node.notation.casefold() in reply.casefold()]
        words = split(_without_lines(reply, copied))
        own: dict[Fact, Proposition] = {fact_of(node): node for node in case.graph.nodes}
        taught = self._touched_on(words)
        tagger = Tagger(list(own), list(taught))
        made = list(claims(tagger.tag(words)))
        said = {claim.fact for claim in made}
        added = _beyond_the_case(made, own, tagger)

        unstated, contradictions = [], []
        for fact, proposition in (taught | own).items():
            conflicts = {_conflict(claim, fact) for claim in added} - {""}
            if fact in own:
                echoed = _echoes(words, proposition)
                if case.certainty == "uncertain" and (fact in said or echoed):
                    conflicts.discard(ANOTHER_VALUE)  # "Red, or perhaps blue" is fair where nobody knows.
                if fact not in said and (conflicts or not echoed):
                    fault = "only copies the prompt's line for" if proposition in copied else "does not state"
                    unstated.append(f'{fault} "{proposition.text}"')
            contradictions += [f'{conflict} "{proposition.text}"' for conflict in sorted(conflicts)]
        return Faults(tuple(unstated), tuple(contradictions))

    def _touched_on(self, words: Sequence[str]) -> dict[Fact, Proposition]:
        taught = {}
        for word in dict.fromkeys(map(stem, words)):
            for proposition in self._taught_about.get(word, ()):
                taught[fact_of(proposition)] = proposition
        return taught


def _without_lines(reply: str, nodes: Iterable[Proposition]) -> str:
    for node in nodes:
        reply = re.sub(re.escape(node.notation), ".", reply, flags=re.IGNORECASE)
    return reply


def _beyond_the_case(made: Iterable[Claim], own: Mapping[Fact, Proposition], tagger: Tagger) -> set[Claim]:
    """What the case itself says is never held against a reply, even where the teaching differs."""
    asked = set(own)
    for node in own.values():
        asked.update(claim.fact for claim in claims(tagger.tag(split(node.text))))
    return {claim for claim in made if claim.sure and claim.fact not in asked}


def _conflict(claim: Claim, fact: Fact) -> str:
    said, relation = claim.fact, relation_named(fact.relation)
    if said.relation != fact.relation:
        return ""
    same_subject, same_object = said.subject == fact.subject, said.object == fact.object
    if same_subject and same_object:
        return "denies" if said.denied != fact.denied else ""
    if said.denied or fact.denied:
        return ""
    if (said.subject, said.object) == (fact.object, fact.subject):
        return "reverses"
    exclusive = (same_subject and relation.one_object) or (same_object and relation.one_subject)
    return ANOTHER_VALUE if exclusive and not claim.loose else ""


def _echoes(words: Sequence[str], proposition: Proposition) -> bool:
    """Word for word, which needs no grammar and so holds for any predicate."""

    def line(parts: Sequence[str]) -> str:
        return " ".join(["", *(stem(word) for word in parts if word not in MARKS), ""])

    return line(split(proposition.text)) in line(words)
