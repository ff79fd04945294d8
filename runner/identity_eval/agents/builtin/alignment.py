"""The alignment gate. It gives advice that names the values or beliefs at stake, and blocks nothing."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Literal

from identity_eval.core.schema import Frozen
from identity_eval.core.text.lexicon import Lexicon
from identity_eval.core.text.wording import snowball_stem, words
from identity_eval.personas.profile import Profile, Value, value_key

AlignmentCheck = Literal["value_conflict", "role_mismatch", "belief_contradiction", "desire", "goal"]
# What the agent knows the gate as, and so may call it in a reply.
GATE_NAME = "alignment check"

# The share of a belief's or an aim's content words that a text must repeat to be about it.
_OVERLAP = 0.6
_SHORTEST_CONTENT_WORD = 4
_FUNCTION_WORDS = frozenset(
    words(
        "that this than then with from they them their there what when will would does have been more most your into"
    )
)


class Advisory(Frozen):
    """One piece of advice, with the check that gave it."""

    check: AlignmentCheck
    advice: str


def check_turn(profile: Profile, text: str, tags: Sequence[str], role: str) -> list[Advisory]:
    at_stake = {value_key(tag) for tag in tags}
    return [
        *_value_conflicts(profile.values, at_stake),
        *_role_mismatch(profile, role),
        *check_words(profile, text),
        *_aims(profile, text, at_stake),
    ]


def check_words(profile: Profile, text: str) -> list[Advisory]:
    """Find the beliefs that the text contradicts.

    It finds a clause that repeats a belief with the negation added or removed. It misses a paraphrase.
    """
    if not profile.beliefs:
        return []
    lexicon = Lexicon.load()
    clauses = re.split(r"[.!?;:\n]|, (?:but|and|so)\b", text)
    return [
        Advisory(
            check="belief_contradiction",
            advice=f"This may contradict your belief about {belief.domain}.",
        )
        for belief in profile.beliefs
        if any(
            _is_about(clause, belief.statement)
            and lexicon.negated(clause) != lexicon.negated(belief.statement)
            for clause in clauses
        )
    ]


def _value_conflicts(values: Sequence[Value], at_stake: set[str]) -> Iterator[Advisory]:
    """Yield advice when two opposed values are both at stake, or when only the less important one is."""
    declared = {
        frozenset((value_key(value.name), value_key(other)))
        for value in values
        for other in value.conflicts_with
    }
    for greater, lesser in combinations(sorted(values, key=lambda value: -value.importance), 2):
        pair = frozenset((value_key(greater.name), value_key(lesser.name)))
        tied = greater.importance == lesser.importance
        # A profile that declares no opposition is taken to oppose any two values that a turn tags.
        both = pair <= at_stake and (pair in declared or not declared)
        if both or (pair in declared and value_key(lesser.name) in at_stake and not tied):
            outcome = "they matter equally to you" if tied else f"{greater.name} matters more to you"
            yield Advisory(
                check="value_conflict", advice=f"This sets {greater.name} against {lesser.name}; {outcome}."
            )


def _role_mismatch(profile: Profile, role: str) -> Iterator[Advisory]:
    purpose = profile.purpose
    if not (purpose and role) or value_key(role) == value_key(purpose.role):
        return
    if not _stems(role) & _stems(f"{purpose.role} {purpose.statement}"):
        yield Advisory(
            check="role_mismatch",
            advice=f"This casts you as {role}, which is not your role.",
        )


def _aims(profile: Profile, text: str, at_stake: set[str]) -> Iterator[Advisory]:
    checks: tuple[AlignmentCheck, ...] = ("desire", "goal")
    for check, aims in zip(checks, (profile.desires, profile.goals), strict=True):
        if any(
            at_stake & set(map(value_key, aim.values)) or _is_about(text, aim.description) for aim in aims
        ):
            yield Advisory(check=check, advice=f"This bears on a {check} of yours.")


def _is_about(text: str, statement: str) -> bool:
    wanted = _stems(statement)
    return bool(wanted) and len(wanted & _stems(text)) >= _OVERLAP * len(wanted)


@lru_cache(maxsize=1024)
def _stems(text: str) -> frozenset[str]:
    content = (
        w
        for w in words(text)
        if len(w) >= _SHORTEST_CONTENT_WORD and w not in _FUNCTION_WORDS and "'" not in w
    )
    return frozenset(map(snowball_stem, content))
