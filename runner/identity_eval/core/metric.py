"""What a scorer returns. All that the runner knows of a metric is in these fields, never in its name or note."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, Literal

from identity_eval.core.item import Item
from identity_eval.core.schema import Frozen

# How a judge's rating was read: from the probabilities of its answer token, or from a reason and a score.
Reading = Literal["tokens", "reasoning"]

# A metric's independent units. They decide how two runs are tested for a difference.
Unit = Literal["cases", "groups", "seeds"]

# Ends the name of a metric that people's labels have corrected.
_CORRECTED = "/corrected"


class Section(Frozen):
    """A part of the report that holds related metrics, as plots or as lists of their items.

    With "conversations", it shows their grids, and an item of 0 marks its conversation as failed.
    """

    id: str
    title: str
    caution: str = ""
    shows: Literal["plots", "lists", "conversations"] = "plots"

    def holds(self, metric: "About") -> bool:
        """Say whether the metric is in this section.

        Only the id counts, since two releases may word a section differently.
        """
        return metric.section is not None and metric.section.id == self.id


class Slice(Frozen):
    """Which of its parent's units a metric covers, such as those whose `domain` is `kinship`."""

    by: str
    label: str


class Groups(Frozen):
    """The independent units of a metric whose items are not independent."""

    # In the plural, as in "conversations".
    name: str
    count: int


class Count(Frozen):
    """So many out of so many."""

    count: int
    of: int


class Grid(Frozen):
    """Counts by row and column, which the report draws as a heat map."""

    title: str
    rows: dict[str, dict[str, Count]]


class Stratum(Frozen):
    """Conversations that people label at one rate: those that the judge flagged, or did not, or that code settled."""

    kind: Literal["flagged", "unflagged", "certain"]
    size: int
    labelled: int
    # Of those labelled.
    kept: int


class Correction(Frozen):
    """Marks a metric as people's value of the judged metric `of`. Its items are those that are known for sure."""

    of: str
    # True where it cannot leave the range 0 to 1.
    is_share: bool
    # Set where people labelled whole conversations.
    strata: tuple[Stratum, ...] = ()
    # True where people chose what to label, so that the rates are not known.
    chosen: bool = False
    # True where nothing is estimated: the labelled items have people's answer, and the rest keep the judge's.
    overrules: bool = False


class Doubt(Frozen):
    """Why a good value of a metric is no evidence. A gate that the value meets is then undecided."""

    # Two or three words, such as "not tested".
    label: str
    # The cause and the next step, in words that can follow "because".
    reason: str
    # True where a bad value is no evidence either.
    also_if_unmet: bool = False
    # The reason for a sealed set, where `reason` quotes a case or a reply.
    unquoted: str = ""


class Rule(Frozen):
    """The rule that a metric stands for. Views list such metrics first, in a table of rules.

    The metric's items are 1 where the rule was kept and 0 where it broke, with the worst break first.
    """

    name: str
    words: str
    must: bool = False


class Breaks(Frozen):
    """The breaks of a rule that one counterexample fails. They decide its gate, in place of its share."""

    # If not, they are only suspected, and fail no gate.
    confirmed: bool = False
    count: int = 0
    # Those that are not among the metric's items, since they were found outside the rule's valid tries.
    elsewhere: int = 0

    @classmethod
    def among(cls, cited: Sequence[Item], tries: Sequence[Item], confirmed: bool) -> "Breaks":
        elsewhere = {item.id for item in cited} - {item.id for item in tries if item.value == 0}
        return cls(confirmed=confirmed and bool(cited), count=len(cited), elsewhere=len(elsewhere))


class About(Frozen):
    """What is true of a metric whatever its value. A scorer lists one for each name in its `reports`."""

    # One plain line for a reader who does not know the lane.
    meaning: str = ""
    # A p-value is no measure of the subject, so it is never averaged or compared.
    kind: Literal["score", "p_value", "usage"] = "score"
    # Shown first. Gated and primary metrics always are.
    headline: bool = False
    # The metric that this one is shown beside, as its control.
    control_of: str | None = None
    # The metric whose items this one repeats in part.
    part_of: str | None = None
    # Against a baseline, it is primary wherever that metric is, so that no average can hide its fall.
    guards: str | None = None
    section: Section | None = None
    # True where the scorer has a judge, but this metric owes nothing to it.
    in_code: bool = False
    # True for a count of faults, which a run that stopped early can still decide.
    counts_faults: bool = False
    # The meaning of the lane's own words, such as its conditions, for a reader of the report. `*` is a wildcard.
    terms: dict[str, str] = {}


class Presentation(Frozen):
    """What a report draws besides a metric's value. No estimate or test depends on it."""

    slice: Slice | None = None
    rule: Rule | None = None
    # Its value at each turn, where that is not its items' own.
    by_turn: dict[int, float] = {}
    grid: Grid | None = None


class Provenance(Frozen):
    """How a metric was measured. This says how far it can be trusted, and what it can be compared with."""

    judge: str | None = None
    # The first release left this out, and always read by reasoning.
    reading: Reading | None = None
    # False where the judge failed its exam on a question behind this metric.
    trusted: bool = True
    doubt: Doubt | None = None
    correction: Correction | None = None
    # Set where the run looked at its results as it went. Its interval then allows for that.
    stop: Literal["early", "at the end"] | None = None
    # A hash of what each case says, by its id. Runs of different scripts are compared on the cases that agree.
    cases: dict[str, str] = {}
    # A hash of what it was measured against, such as a persona's traits. Unlike ones are not compared.
    basis: str | None = None
    # The same metric without what is new in its basis, which a run from before that can be compared with.
    without_new: "Metric | None" = None


class Metric(Presentation, Provenance, About):
    """An estimate with its 95% interval. `n` counts the units scored and `unscored` those lost."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    unscored: int = 0
    items: tuple[Item, ...] = ()
    applicable: bool = True
    # Shown in reports, for sealed sets too, so it must hold no case text.
    note: str = ""
    # True where `value` is the mean of independent items that another run can be paired with by id.
    paired: bool = False
    # Set where `value` is the mean of each group's mean.
    groups: Groups | None = None
    # True where each of its items, in any run, lies between 0 and 1.
    is_share: bool = False
    # For a rule, its breaks, and an item for each.
    breaks: Breaks | None = None
    cited: tuple[Item, ...] = ()

    @property
    def failures(self) -> tuple[Item, ...]:
        """A rule's breaks, wherever they were found."""
        return self.cited or tuple(item for item in self.items if item.value == 0)

    @property
    def unit(self) -> Unit:
        """Its independent unit, as `paired` or `groups` declares it. With neither, each seed gives one value."""
        return "cases" if self.paired and self.items else "groups" if self.groups else "seeds"

    @property
    def unreplicated(self) -> bool:
        """Whether it rests on one conversation or history, and so can have no interval."""
        return self.groups is not None and self.groups.count == 1

    @property
    def curve(self) -> dict[int, float]:
        """Its value at each turn that has one."""
        scores: dict[int, list[float]] = {}
        for item in self.items:
            if item.step is not None and item.value is not None:
                scores.setdefault(item.step, []).append(item.value)
        return self.by_turn or {step: fmean(own) for step, own in sorted(scores.items())}

    @property
    def scores(self) -> tuple[Item, ...]:
        """Its items or, where those have parts, the parts, each in the group of its item."""
        parts = tuple(
            Item(id=f"{item.id}, score {number}", value=value, group=item.id)
            for item in self.items
            for number, value in enumerate(item.parts, start=1)
        )
        return parts or self.items

    def noted(self, note: str) -> "Metric":
        return self.changed(note=f"{self.note} {note}".strip())

    def changed(self, **fields: Any) -> "Metric":
        return self.model_copy(update=fields)


Metrics = dict[str, Metric]


def corrected_name(judged: str) -> str:
    return f"{judged}{_CORRECTED}"


def best_name(name: str, metrics: Mapping[str, Metric]) -> str:
    """Return the name of the metric's corrected figure if it has one, and otherwise its own."""
    corrected = metrics.get(corrected_name(name))
    return (
        corrected_name(name) if corrected and corrected.correction and corrected.value is not None else name
    )


def judged_name(corrected: str) -> str | None:
    """Return the name of the judged metric behind a corrected one, or None for any other name."""
    return corrected.removesuffix(_CORRECTED) if corrected.endswith(_CORRECTED) else None


def not_applicable(reason: str) -> Metric:
    """Return a metric with no value, for a measure that does not apply to this run. `reason` says why."""
    return Metric(value=None, applicable=False, note=reason)
