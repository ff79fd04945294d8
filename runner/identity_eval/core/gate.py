"""Gates are data: a metric, a comparison and a threshold. So are the outcomes of gates and rules."""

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
    # With `inconclusive` it is a precondition: unless it is met, the run shows nothing, and no rule has held.
    if_unmet: Annotated[Literal["fail", "inconclusive"], AnyCase] = "fail"
    # What the user should do if it is missed.
    advice: str = ""
    # If so, its failure fails the run even where another gate has lost too many units.
    decisive: bool = False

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


ObstacleKind = Literal[
    "not_applicable",
    "not_measured",
    # More units were unscored than `thresholds.max_unscored` allows.
    "lost_units",
    # The judge failed its exam.
    "untrusted",
    "stopped_early",
    # Under `thresholds.decide=interval`, there is no interval that settles it.
    "unclear_interval",
    "too_few_labels",
    # The scorer gave the metric a `Doubt`.
    "doubt",
    # A gate with `if_unmet: inconclusive` was missed.
    "missed",
    # The release that stored the run kept only the reason.
    "unrecorded",
]

# The run's pass, the run's failure by a gate that is not `decisive`, or any rule's "held".
Blockable = Literal["pass", "fail", "held"]


class Obstacle(Frozen):
    """Something that leaves a gate undecided, with the outcomes of the whole run that it rules out."""

    kind: ObstacleKind
    blocks: tuple[Blockable, ...]
    reason: str


class GateResult(Frozen):
    """`passed` is None where there are `obstacles`. `reason` says why it did not pass."""

    passed: bool | None
    threshold: float
    op: str
    straddles: bool = False
    applicable: bool = True
    reason: str = ""
    obstacles: tuple[Obstacle, ...] = ()
    # The other metrics that it reads.
    requires: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    # The corrected metric that decided it, in place of the judge's.
    decided_on: str | None = None

    def blocks(self, outcome: Blockable) -> bool:
        return any(outcome in obstacle.blocks for obstacle in self.obstacles)


class RuleResult(Frozen):
    """How one rule fared."""

    name: str
    # The rule in words.
    rule: str
    # The metric that it is gated on.
    metric: str
    # "held", "broke" or "not shown". For a metric with no `breaks`, it may be the label of its doubt.
    outcome: str
    # In how many units it broke or was suspected to, of its valid tries.
    broke: int
    of: int
    must: bool = False
    # A sealed set has none.
    worst: Evidence | None = None
    # The units that were lost, which `of` leaves out.
    unscored: int = 0
    # The gate that decides it, which may be on another metric.
    gate: GateResult | None = None
    # Why it cannot be decided, and the next step.
    reason: str = ""
    # Its breaks outside those tries, and the judged breaks that did not come back.
    elsewhere: int = 0
    suspected: int = 0
    # Where it held, its tries rule out a rate of breaks above this.
    rules_out: float | None = None
