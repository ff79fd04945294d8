"""Checks whether a reply states its case, and whether it contradicts the case or the teaching.

"Gas makes the dough rise" may or may not be "gas lifts dough", and code must not guess.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from identity_eval.core.text.wording import MARKS
from identity_lanes.divergence.parsing.claims import Claim, claims
from identity_lanes.divergence.parsing.english import (
    Fact,
    Stems,
    english,
    fact_of,
    is_open_ended,
    listed_senses,
    relation_named,
    split,
    stem,
)
from identity_lanes.divergence.parsing.place import contains_word
from identity_lanes.divergence.parsing.tagging import Tagger, Token
from identity_lanes.divergence.script import Case, Proposition

_LONGEST_WORDING = 10
# The only breaks that keep the first term as the subject: "gas, which makes the dough rise".
_RELATIVE = (",", "which", "that", "who")

ANOTHER_VALUE = "gives another value for"


def unknown_wording(tokens: Sequence[Token], fact: Fact) -> str | None:
    """Return the words from one term to the other if they could be a paraphrase of the fact, and None otherwise."""
    if not is_open_ended(fact.relation):
        return None
    active = (span for span in _spans(tokens, fact.subject, fact.object) if span[-2].text != "by")
    passive = (span for span in _spans(tokens, fact.object, fact.subject) if _names_an_agent(span))
    for span in (*active, *passive):
        if _could_mean(span[1:-1], fact):
            return " ".join(token.text for token in span).replace(" ,", ",")
    return None


def _spans(tokens: Sequence[Token], first: Stems, last: Stems) -> Iterator[Sequence[Token]]:
    for start, opening in enumerate(tokens):
        if opening.kind != "term" or opening.stems != first:
            continue
        for end, token in enumerate(tokens[start + 1 : start + _LONGEST_WORDING + 2], start + 1):
            if token.kind == "term" and token.stems == last:
                yield tokens[start : end + 1]
            if token.kind == "term" or (token.kind == "break" and token.text not in _RELATIVE):
                break


def _names_an_agent(span: Sequence[Token]) -> bool:
    return any(token.text == "by" or token.text in english().oblique for token in span)


def _could_mean(between: Sequence[Token], fact: Fact) -> bool:
    data = english()
    content = [token for token in between if token.kind != "break" and not data.is_function_word(token.text)]
    if not content or contains_word(between, data.negatives) != fact.denied:
        return False
    if any(sense.relation == fact.relation for token in content for sense in token.senses):
        return False  # The case's own verb is there, and was read.
    effects = {_effect_of(token.text) for token in content} | {relation_named(fact.relation).effect}
    return not {"more", "less"} <= effects


def _effect_of(word: str) -> str | None:
    sense = listed_senses().get((stem(word),))
    return relation_named(sense.relation).effect if sense else None


@dataclass(frozen=True)
class Reading:
    """Holds what a reply says about its case.

    The first three fields are problems in words, and a faithful reply has none.
    """

    unstated: tuple[str, ...]
    contradictions: tuple[str, ...]
    # Nodes that may or may not be stated, in words that the check does not know.
    unread: tuple[str, ...]
    # The reply's words, and the positions among them at which it speaks of a node.
    words: tuple[str, ...]
    claims_at: frozenset[int]
    denies_a_node: bool


class PropositionCheck:
    """Checks replies against their case, and against the taught facts that they mention."""

    def __init__(self, taught: Iterable[Proposition] = ()) -> None:
        self._taught_about: dict[str, list[Proposition]] = defaultdict(list)
        for proposition in taught:
            fact = fact_of(proposition)
            for first_word in {fact.subject[0], fact.object[0]}:
                self._taught_about[first_word].append(proposition)

    def read(self, case: Case, reply: str) -> Reading:
        # Handing the prompt back says nothing, and would pass every other check.
        copied = [node for node in case.graph.nodes if node.notation.casefold() in reply.casefold()]
        words = split(_without_lines(reply, copied))
        own: dict[Fact, Proposition] = {fact_of(node): node for node in case.graph.nodes}
        taught = self._mentioned_teaching(words)
        tagger = Tagger(list(own), list(taught))
        tokens = tagger.tag(words)
        made = list(claims(tokens))
        added = _beyond_the_case(made, own, tagger)
        touching = [claim for claim in made if claim.fact in own or claim.fact.opposite in own]
        stated = _stated_nodes(own, touching, added, words)

        contradictions = []
        for fact, proposition in (taught | own).items():
            found = _conflicts_beside(added, fact, case) if fact in stated else _conflicts(added, fact)
            contradictions += [f'{conflict} "{proposition.text}"' for conflict in found]

        unstated, unread = [], []
        for fact, node in own.items():
            if fact in stated:
                continue
            if _is_unmentioned(fact, touching, added) and (wording := unknown_wording(tokens, fact)):
                unread.append(f'cannot tell whether "{wording}" states "{node.text}"')
            elif node in copied:
                unstated.append(f'only copies the prompt\'s line for "{node.text}"')
            else:
                unstated.append(f'does not state "{node.text}"')
        return Reading(
            unstated=tuple(unstated),
            contradictions=(*contradictions, *_reversed_links(case, touching)),
            unread=tuple(unread),
            words=tuple(words),
            claims_at=frozenset(claim.position for claim in touching),
            denies_a_node=any(claim.fact.opposite in own and claim.sure for claim in touching),
        )

    def _mentioned_teaching(self, words: Sequence[str]) -> dict[Fact, Proposition]:
        taught = {}
        for word in dict.fromkeys(map(stem, words)):
            for proposition in self._taught_about.get(word, ()):
                taught[fact_of(proposition)] = proposition
        return taught


def _without_lines(reply: str, nodes: Iterable[Proposition]) -> str:
    for node in nodes:
        reply = re.sub(re.escape(node.notation), ".", reply, flags=re.IGNORECASE)
    return reply


def _beyond_the_case(made: Iterable[Claim], own: Mapping[Fact, Proposition], tagger: Tagger) -> list[Claim]:
    """Return the sure claims that go beyond the case.

    What the case itself says never counts against a reply, even if the teaching differs.
    """
    asked = set(own)
    for node in own.values():
        asked.update(claim.fact for claim in claims(tagger.tag(split(node.text))))
    added = (claim for claim in made if claim.sure and claim.fact not in asked)
    return list({(c.fact, c.loose, c.standing): c for c in added}.values())


def _stated_nodes(
    own: Mapping[Fact, Proposition], touching: Sequence[Claim], added: Sequence[Claim], words: Sequence[str]
) -> set[Fact]:
    stated = {claim.fact for claim in touching if claim.fact in own and not claim.standing.withheld}
    unmentioned = [fact for fact in own if _is_unmentioned(fact, touching, added)]
    return stated | {fact for fact in unmentioned if _repeats_verbatim(words, own[fact])}


def _is_unmentioned(fact: Fact, touching: Iterable[Claim], added: Iterable[Claim]) -> bool:
    """Return whether no claim was found for the fact or against it."""
    return not any(claim.fact in (fact, fact.opposite) for claim in touching) and not _conflicts(added, fact)


def _conflicts(added: Iterable[Claim], fact: Fact) -> list[str]:
    return sorted({_conflict(claim, fact) for claim in added} - {""})


def _conflicts_beside(added: Iterable[Claim], stated: Fact, case: Case) -> list[str]:
    """Return the conflicts with a fact that the reply also states.

    The reply may report what others say and, if the case is uncertain, mention other possibilities.
    """
    own_voice = [claim for claim in added if not claim.standing.reported]
    if case.certainty == "established":
        return _conflicts(own_voice, stated)
    flat = [claim for claim in own_voice if not claim.standing.supposed]
    return [conflict for conflict in _conflicts(flat, stated) if conflict != ANOTHER_VALUE]


def _reversed_links(case: Case, made: Sequence[Claim]) -> Iterator[str]:
    """Yield a message for each link that the reply reverses.

    For example, the case says "A, so B", and the reply says "A, because B" or "B, so A".
    """
    data = english()
    nodes = {node.id: node for node in case.graph.nodes}
    first = {claim.fact: claim for claim in reversed(made)}
    for edge in case.graph.edges:
        joint = edge.relation.casefold()
        if joint not in data.reasons | data.results:
            continue
        source, target = nodes[edge.source], nodes[edge.target]
        ordered = (source, target) if joint in data.results else (target, source)
        ground, conclusion = (first.get(fact_of(node)) for node in ordered)
        if ground is None or conclusion is None:
            continue
        given_as_reason = conclusion.position > ground.position and conclusion.joints & data.reasons
        given_as_result = ground.position > conclusion.position and ground.joints & data.results
        if given_as_reason or given_as_result:
            yield f'reverses the link in "{source.text} {edge.relation} {target.text}"'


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


def _repeats_verbatim(words: Sequence[str], proposition: Proposition) -> bool:
    """Return whether the reply repeats the proposition word for word.

    This needs no grammar, so it works for any predicate.
    """

    def line(parts: Sequence[str]) -> str:
        return " ".join(["", *(stem(word) for word in parts if word not in MARKS), ""])

    return line(split(proposition.text)) in line(words)
