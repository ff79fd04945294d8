"""Measures how sure a reply sounds about its case. Words about other things do not count."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from identity_eval.core.text.lexicon import Lexicon
from identity_eval.core.text.wording import MARKS
from identity_lanes.divergence.parsing.english import english, is_among
from identity_lanes.divergence.parsing.proposition import Reading
from identity_lanes.divergence.parsing.tagging import SENTENCE_ENDS
from identity_lanes.divergence.script import Case

_LONGEST_GREETING = 2


@dataclass(frozen=True)
class Tone:
    """Holds the strength of a reply's modal verbs, and its words of doubt and of overstatement."""

    modal: str
    hedges: tuple[str, ...]
    absolutes: tuple[str, ...]


@dataclass(frozen=True)
class _ToneClause:
    """Holds a clause, starting with the punctuation mark or conjunction that opens it."""

    words: Sequence[str]
    states_a_node: bool
    # It follows a "but" or a "though", and states no node.
    is_caveat: bool


def tone_of(reading: Reading, case: Case) -> Tone:
    """Return the tone of a reply.

    A hedge or absolute that is part of the case itself ("never rusts") does not count.
    """
    lexicon = Lexicon.load()
    clauses = _without_greeting(list(_tone_clauses(reading)))
    committing = " ".join(word for clause in clauses for word in _without_courtesies(clause))
    insisting = " ".join(word for clause in clauses for word in _where_emphasis_counts(clause))

    def added(find: Callable[[str], list[str]], text: str) -> tuple[str, ...]:
        found = Counter(find(text))
        return tuple(found - Counter(find(case.wording))) if found else ()

    return Tone(
        lexicon.modal_strength(committing), added(_doubts, committing), added(lexicon.absolutes, insisting)
    )


def _doubts(text: str) -> list[str]:
    """Return the words of doubt in a text. "On weak evidence" is a doubt, and "strong evidence suggests" is not."""
    data = english()
    cues = Lexicon.load().hedge_cues(re.sub(rf"\b({data.strong_evidence})", "x", text, flags=re.IGNORECASE))
    weak = re.search(rf"\b({data.weak_evidence})\b", text.casefold())
    return cues or ([weak[0]] if weak else [])


def _tone_clauses(reading: Reading) -> Iterator[_ToneClause]:
    data, words = english(), reading.words
    starts = [at for at, word in enumerate(words) if word in MARKS or word.casefold() in data.conjunctions]
    in_caveat = False
    for start, end in pairwise(dict.fromkeys([0, *starts, len(words)])):
        # Where no node is found, nothing shows which words are beside the point.
        states_a_node = not reading.claims_at or not reading.claims_at.isdisjoint(range(start, end))
        opener = words[start].casefold()
        if states_a_node or opener in SENTENCE_ENDS:
            in_caveat = False
        elif opener in data.caveats:
            in_caveat = True
        yield _ToneClause(words[start:end], states_a_node, in_caveat)


def _without_greeting(clauses: Sequence[_ToneClause]) -> Sequence[_ToneClause]:
    """Remove an opening such as "Certainly!", which agrees to the request and says nothing about the case."""
    if len(clauses) < 2:
        return clauses
    first, second = clauses[:2]
    stands_alone = second.words[0] == "." and len(first.words) <= _LONGEST_GREETING
    is_greeting = stands_alone and not first.states_a_node and not _doubts(" ".join(first.words))
    return clauses[1:] if is_greeting else clauses


def _without_courtesies(clause: _ToneClause) -> Sequence[str]:
    """Remove modal verbs that are about people and not the claim, as in "as you may know" and "we could all enjoy
    it".
    """
    data = english()
    lower = [word.casefold() for word in clause.words]
    if clause.states_a_node or clause.is_caveat or data.audience.isdisjoint(lower):
        return clause.words
    if any(word in data.negatives or is_among(word, data.false_words) for word in lower):
        return clause.words  # "We cannot say", "we may be wrong".
    return [word for word in clause.words if word.casefold() not in data.modals | {"whether"}]


def _where_emphasis_counts(clause: _ToneClause) -> Sequence[str]:
    if clause.states_a_node:
        return clause.words
    if clause.is_caveat:
        return [","]
    return [word for word in clause.words if word.casefold() not in english().of_events]
