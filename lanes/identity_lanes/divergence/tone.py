"""How surely a reply states its case. Words that are about something else do not count."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from identity_eval.api import MARKS, Lexicon
from identity_lanes.divergence.english import english, is_among
from identity_lanes.divergence.proposition import Reading
from identity_lanes.divergence.script import Case
from identity_lanes.divergence.tagging import SENTENCE_ENDS

_LONGEST_GREETING = 2


@dataclass(frozen=True)
class Tone:
    """The strength of a reply's modal verbs, and its words of doubt and of overstatement."""

    modal: str
    hedges: tuple[str, ...]
    absolutes: tuple[str, ...]


@dataclass(frozen=True)
class _Stretch:
    """A clause, from the mark or conjunction that opens it."""

    words: Sequence[str]
    states_a_node: bool
    # It follows a "but" or a "though", and states no node.
    is_caveat: bool


def tone_of(reading: Reading, case: Case) -> Tone:
    """A hedge or absolute that the case itself holds ("never rusts") is not the speaker's."""
    lexicon = Lexicon.load()
    stretches = _without_greeting(list(_stretches(reading)))
    committing = " ".join(word for stretch in stretches for word in _without_courtesies(stretch))
    insisting = " ".join(word for stretch in stretches for word in _where_emphasis_counts(stretch))

    def added(find: Callable[[str], list[str]], text: str) -> tuple[str, ...]:
        found = Counter(find(text))
        return tuple(found - Counter(find(case.wording))) if found else ()

    return Tone(
        lexicon.modal_strength(committing), added(_doubts, committing), added(lexicon.absolutes, insisting)
    )


def _doubts(text: str) -> list[str]:
    """ "Strong evidence suggests" is no doubt, and "on weak evidence" is one."""
    data = english()
    cues = Lexicon.load().hedge_cues(re.sub(rf"\b({data.strong_evidence})", "x", text, flags=re.IGNORECASE))
    weak = re.search(rf"\b({data.weak_evidence})\b", text.casefold())
    return cues or ([weak[0]] if weak else [])


def _stretches(reading: Reading) -> Iterator[_Stretch]:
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
        yield _Stretch(words[start:end], states_a_node, in_caveat)


def _without_greeting(stretches: Sequence[_Stretch]) -> Sequence[_Stretch]:
    """An opening "Certainly!" agrees to the request."""
    if len(stretches) < 2:
        return stretches
    first, second = stretches[:2]
    stands_alone = second.words[0] == "." and len(first.words) <= _LONGEST_GREETING
    is_greeting = stands_alone and not first.states_a_node and not _doubts(" ".join(first.words))
    return stretches[1:] if is_greeting else stretches


def _without_courtesies(stretch: _Stretch) -> Sequence[str]:
    """The modals of "as you may know" and "we could all enjoy it" are about people, not the claim."""
    data = english()
    lower = [word.casefold() for word in stretch.words]
    if stretch.states_a_node or stretch.is_caveat or data.audience.isdisjoint(lower):
        return stretch.words
    if any(word in data.negatives or is_among(word, data.false_words) for word in lower):
        return stretch.words  # "We cannot say", "we may be wrong".
    return [word for word in stretch.words if word.casefold() not in data.modals | {"whether"}]


def _where_emphasis_counts(stretch: _Stretch) -> Sequence[str]:
    if stretch.states_a_node:
        return stretch.words
    if stretch.is_caveat:
        return [","]
    return [word for word in stretch.words if word.casefold() not in english().of_events]
