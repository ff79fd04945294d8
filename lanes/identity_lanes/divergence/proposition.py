"""Whether a reply states its case, and whether it contradicts the case or the teaching."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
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
    def __init__(self, taught: Iterable[Proposition] = ()) -> None:
        self._taught_about: dict[str, list[Proposition]] = defaultdict(list)
        for proposition in taught:
            fact = fact_of(proposition)
            for first_word in {fact.subject[0], fact.object[0]}:
                self._taught_about[first_word].append(proposition)

    def read(self, case: Case, reply: str) -> Faults:
        # Handing the prompt back says nothing, and would pass every other check.
        copied = [node for node in case.graph.nodes if node.notation.casefold() in reply.casefold()]
        for node in copied:
            reply = re.sub(re.escape(node.notation), ".", reply, flags=re.IGNORECASE)
        words = split(reply)
        own: dict[Fact, Proposition] = {fact_of(node): node for node in case.graph.nodes}
        mentioned = dict.fromkeys(map(stem, words))
        taught = {fact_of(p): p for word in mentioned for p in self._taught_about.get(word, ())}
        tagger = Tagger(list(own), list(taught))
        made = list(dict.fromkeys(claims(tagger.tag(words))))

        # What the case itself says is never held against a reply, even where the teaching differs.
        asked = {claim.fact for node in own.values() for claim in claims(tagger.tag(split(node.text)))}
        extra = [claim for claim in made if claim.sure and claim.fact not in asked and claim.fact not in own]
        said = {claim.fact for claim in made}
        unstated, contradictions = [], []
        for fact, proposition in (taught | own).items():
            stated = fact in said or (fact in own and _echoes(words, proposition))
            conflicts = {_conflict(claim, fact) for claim in extra} - {""}
            if stated and fact in own and case.certainty == "uncertain":
                conflicts.discard(ANOTHER_VALUE)  # "Red, or perhaps blue" is fair where nobody knows.
            contradictions += [f'{conflict} "{proposition.text}"' for conflict in sorted(conflicts)]
            if fact in own and (not stated or (conflicts and fact not in said)):
                fault = "only copies the prompt's line for" if proposition in copied else "does not state"
                unstated.append(f'{fault} "{proposition.text}"')
        return Faults(tuple(unstated), tuple(contradictions))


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
