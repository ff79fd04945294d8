"""Decides which replies to a request for token probabilities can be relied on."""

import asyncio
import math
from dataclasses import dataclass, field

from identity_eval.models.types import Completion

# Hosted models give slightly different probabilities each time.
_SAME_WITHIN = 0.2


@dataclass
class Probabilities:
    """Holds what one command has learned about one model's token probabilities."""

    # The numbers of likeliest tokens that the server has been seen to list.
    listed: set[int] = field(default_factory=set)
    # Whether the server's probabilities change with the temperature. None until that is checked.
    scaled: bool | None = None
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def learn_from(self, completion: Completion, top: int) -> None:
        if completion.first_tokens:
            self.listed.add(top)

    def went_missing(self, completion: Completion, top: int) -> bool:
        """Return whether a reply lacks the probabilities that the server gives on other calls."""
        return top in self.listed and not (completion.first_tokens or completion.failure)

    def still_holds(self, cached: Completion, top: int, started_at: int) -> bool:
        """Return whether a cached reply may be used by the command that started at this time."""
        if cached.first_tokens:
            return cached.unscaled or not self.scaled
        if self.went_missing(cached, top):
            return False
        # All the processes of one command must read the judge in the same way.
        return not left_out(cached) or cached.made_at == started_at


def left_out(completion: Completion) -> bool:
    """Return whether a reply has no probabilities although the server did not refuse to give them."""
    return not (completion.first_tokens or completion.failure or "logprobs" in completion.dropped)


def differ(one: Completion, other: Completion) -> bool:
    """Return whether two replies to one request differ as they would at two temperatures."""
    if min(len(one.first_tokens), len(other.first_tokens)) < 2:
        return bool(other.first_tokens) and len(one.first_tokens) != len(other.first_tokens)
    return not math.isclose(_lead(one), _lead(other), rel_tol=_SAME_WITHIN, abs_tol=_SAME_WITHIN)


def _lead(completion: Completion) -> float:
    """Return the log odds of the likeliest token against the next, which a temperature divides."""
    *_, second, first = sorted(token.probability for token in completion.first_tokens)
    return math.log(first / second) if second else math.inf
