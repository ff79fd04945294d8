"""Finds where a reply relates a node's two terms by a verb that the check does not know.

"Gas makes the dough rise" may or may not be "gas lifts dough", and code must not guess.
"""

from collections.abc import Iterator, Sequence

from identity_lanes.divergence.english import (
    Fact,
    Stems,
    english,
    is_open_ended,
    listed_senses,
    relation_named,
    stem,
)
from identity_lanes.divergence.place import contains_word
from identity_lanes.divergence.tagging import Token

_LONGEST_WORDING = 10
# The only breaks that keep the first term as the subject: "gas, which makes the dough rise".
_RELATIVE = (",", "which", "that", "who")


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
