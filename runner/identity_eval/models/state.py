"""Holds what one command has learned about one model."""

from dataclasses import dataclass, field
from functools import cached_property

from identity_eval.core.errors import CellError
from identity_eval.legacy.cached_calls import OldToolCalls
from identity_eval.models.building import known_refusals
from identity_eval.models.config import ModelConfig
from identity_eval.models.prefixes import PrefixTracker
from identity_eval.models.prices import shortest_cached
from identity_eval.models.probabilities import Probabilities
from identity_eval.models.refusals import Refusal


@dataclass
class ModelState:
    config: ModelConfig
    answered: bool = False
    # The calls that the server, and not the cache, has answered.
    answers: int = 0
    failures: int = 0
    # Set once every further call would fail alike.
    stopped: CellError | None = None
    # Some providers let reasoning run past the limit on a reply, and bill it.
    most_over_limit: int = 0
    old_tool_calls: OldToolCalls = field(default_factory=OldToolCalls)
    probabilities: Probabilities = field(default_factory=Probabilities)

    @cached_property
    def refused(self) -> set[Refusal]:
        return known_refusals(self.config)

    @cached_property
    def prefixes(self) -> PrefixTracker:
        return PrefixTracker(shortest_cached(self.config))
