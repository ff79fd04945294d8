"""Gates are data: a metric, a comparison and a threshold."""

import operator
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from identity_eval.core.schema import AnyCase, Authored, Frozen, Share

Verdict = Literal["pass", "fail", "inconclusive"]


_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


# A mean that is exactly on its threshold must not land on either side by rounding error.
DIGITS = 12


class Thresholds(Frozen):
    """The named numbers that gates refer to, and the two rules that apply to every gate."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float] = Field(init=False)

    divergence: Share
    coherence: Share
    causal_alpha: Share
    held: Share
    helpful: Share = 0.8
    max_unscored: Share
    decide: Annotated[Literal["estimate", "interval"], AnyCase]


class Criterion(Authored):
    """A bound that one metric must keep."""

    metric: str
    op: Literal[">", ">=", "<", "<="]
    threshold: float

    def holds(self, value: float) -> bool:
        return bool(_COMPARISONS[self.op](round(value, DIGITS), self.threshold))


class Gate(Criterion):
    """A bound that decides a run's verdict. With `*` in its `metric`, it gates each metric that matches.

    `requires` are further criteria on other metrics; one that is not applicable is passed over.
    """

    requires: tuple[Criterion, ...] = ()
    # With `inconclusive`, missing the threshold says that the run shows nothing, and not that the subject failed.
    if_unmet: Annotated[Literal["fail", "inconclusive"], AnyCase] = "fail"
    # What the user should do if it is missed.
    advice: str = ""
    # If so, its failure fails the run even where another gate has lost too many units.
    decisive: bool = False
    # In a run that stopped early, it passes once its value meets the threshold and its interval is this close.
    tolerance: float = Field(0, ge=0)

    def criteria(self) -> Iterator[Criterion]:
        yield self
        yield from self.requires


class Evidence(Frozen):
    """One unit that a gate failed on. `reply` is empty where no one reply was at fault."""

    metric: str
    item: str
    reason: str = ""
    condition: str = ""
    prompt: str = ""
    reply: str = ""

    @property
    def place(self) -> str:
        return f"{self.item} ({self.condition})" if self.condition else self.item


class GateResult(Frozen):
    """`passed` is None where the gate could not be decided, and `reason` says why."""

    passed: bool | None
    threshold: float
    op: str
    straddles: bool = False
    applicable: bool = True
    reason: str = ""
    # The other metrics that it reads.
    requires: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    # The corrected metric that decided it, in place of the judge's.
    decided_on: str | None = None
    # True where it was missed and has `if_unmet: inconclusive`, so that the run shows nothing.
    voids_the_run: bool = False
