"""Computes the data and the scales of the report's plots. The templates draw them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import StoredRun
from identity_eval.compare.samples import Estimate, scored
from identity_eval.compare.table import FAILED, Table
from identity_eval.compare.variants import Variant
from identity_eval.core.metric import Section
from identity_eval.report.model import Report

_MARGIN = 4


@dataclass(frozen=True)
class Scale:
    """The values at the two ends of an axis."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> "Scale":
        """Return a scale that covers zero and the values. It is 0 to 1 if they fit, so small gaps look small."""
        known = [0.0, *scored(values)]
        low, high = min(known), max(known)
        if low >= 0 and high <= 1:
            return cls(0, 1)
        step = 10 ** math.floor(math.log10(high - low)) / 2
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step)

    @classmethod
    def about_zero(cls, values: Iterable[float | None]) -> "Scale":
        """Return a scale that covers the values and has zero in the middle."""
        reach = max(map(abs, scored(values)), default=0) or 1
        return cls(-reach, reach)

    def percent(self, value: float) -> float:
        """Return the position of a value, as a percentage of the plot's size."""
        return round(_MARGIN + (100 - 2 * _MARGIN) * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Row:
    """One estimate in a forest plot."""

    label: str
    # Which of the sweep's variants it is, for its colour. None for a control.
    series: int | None
    estimate: Estimate
    threshold: float | None = None


@dataclass(frozen=True)
class Forest:
    """A forest plot of one metric in each variant, with its controls and its gate's threshold."""

    metric: str
    meaning: str
    rule: str
    rows: Sequence[Row]
    scale: Scale
    notes: Sequence[str]


class Point(NamedTuple):
    """The scores at one turn, over seeds."""

    step: int
    mean: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class Line:
    """One variant's curve."""

    label: str
    series: int
    points: Sequence[Point]
    # The runs whose replies its points lead to.
    runs: Sequence[StoredRun]
    # 0 for the metric itself, then one pattern for each control.
    dashes: int = 0


@dataclass(frozen=True)
class Curve:
    """A plot of one metric, turn by turn."""

    metric: str
    meaning: str
    lines: Sequence[Line]
    x: Scale
    y: Scale
    ticks: Sequence[int]


def headline_forests(report: Report) -> list[Forest]:
    """Return plots of the gated, primary and headline metrics, and of any other that has a control."""
    sweep, table = report.sweep, report.table
    lanes = dict.fromkeys(variant.lane for variant in sweep.variants)
    names = [name for lane in lanes for name in report.tested_metrics(lane)]
    names += [name for name, about in sweep.about.items() if about.headline and not about.control_of]
    pooled = (one.metric for one in sweep.comparison.corrected)
    names += [name for name in pooled if not (sweep.about[name].part_of or sweep.about[name].control_of)]
    names += [about.control_of for about in sweep.about.values() if about.control_of]
    return _forests(table, dict.fromkeys(names))


def section_forests(table: Table, section: Section) -> list[Forest]:
    """Return plots of the section's metrics, except those that are part of another in the section."""
    members = {name: about for name, about in table.sweep.about.items() if section.holds(about)}
    return _forests(table, (name for name, about in members.items() if about.part_of not in members))


def curves(table: Table) -> list[Curve]:
    """Return the plots by turn. A part or a control of a plotted metric gets no plot of its own."""
    drawn = {name: curve for name in table.sweep.about if (curve := _curve(table, name))}
    return [
        curve
        for name, curve in drawn.items()
        if table.sweep.about[name].part_of not in drawn and table.sweep.about[name].control_of not in drawn
    ]


def _caveats(table: Table, variant: Variant, name: str) -> str:
    """Return what follows a variant's label, such as " (untrusted)". A plot shows a failed gate by itself."""
    words = [caveat.word for caveat in table.figure(variant, name).caveats if caveat != FAILED]
    return f" ({', '.join(words)})" if words else ""


def _forests(table: Table, names: Iterable[str]) -> list[Forest]:
    return [forest for name in names if (forest := _forest(table, name))]


def _forest(table: Table, name: str) -> Forest | None:
    rows, rules = [], set()
    for series, (variant, estimates) in enumerate(table.sweep.estimates.items()):
        if name not in estimates:
            continue
        gates = {gate.decided_on or own: gate for own, gate in variant.first.result.gates.items()}
        if gate := gates.get(name):
            rules.add(f"{gate.op} {gate.threshold:g}")
        label = table.sweep.name(variant) + _caveats(table, variant, name)
        rows.append(Row(label, series, estimates[name], gate.threshold if gate else None))
        rows += _control_rows(table, variant, name)
    if not rows:
        return None
    marks = ((row.estimate.value, row.estimate.low, row.estimate.high, row.threshold) for row in rows)
    scale = Scale.around(value for own in marks for value in own)
    rule = ", ".join(sorted(rules))
    return Forest(name, table.sweep.about[name].meaning, rule, rows, scale, _notes(table.sweep, name))


def _control_rows(table: Table, variant: Variant, name: str) -> list[Row]:
    return [
        Row(control.removeprefix(f"{name}/") + _caveats(table, variant, control), None, estimate)
        for control, estimate in table.sweep.estimates[variant].items()
        if table.sweep.about[control].control_of == name and table.sweep.about[control].kind != "p_value"
    ]


def _notes(sweep: Sweep, name: str) -> list[str]:
    """Return the scorer's notes on the metric, such as a warning about its control or its judge."""
    if pooled := [one for one in sweep.comparison.corrected if one.metric == name]:
        return [f"{one.variant}: {one.note}" for one in pooled]
    notes = (run.metrics[name].note for run in sweep.runs if name in run.metrics)
    return list(filter(None, dict.fromkeys(notes)))


def _curve(table: Table, name: str) -> Curve | None:
    lines = list(_lines(table, name))
    if not lines:
        return None
    drawn = [point for line in lines for point in line.points]
    steps = sorted({point.step for point in drawn})
    first, last = steps[0], steps[-1]
    y = Scale.around(value for point in drawn for value in (point.lowest, point.highest))
    ticks = steps if len(steps) <= 8 and last - first < 2 * len(steps) else [first, (first + last) // 2, last]
    return Curve(name, table.sweep.about[name].meaning, lines, Scale(first, last), y, ticks)


def _lines(table: Table, name: str) -> Iterator[Line]:
    """Yield each variant's own line, followed by the lines of its controls."""
    controls = [other for other, about in table.sweep.about.items() if about.control_of == name]
    for series, variant in enumerate(table.sweep.variants):
        for dashes, metric in enumerate([name, *controls]):
            if len(drawn := points(variant, metric)) > 1:
                control = metric.rpartition("/")[2] if dashes else ""
                label = ", ".join(filter(None, [table.sweep.name(variant), control]))
                yield Line(label + _caveats(table, variant, metric), series, drawn, variant.runs, dashes)


def points(variant: Variant, name: str) -> list[Point]:
    """Return the variant's curve of a metric, over its seeds."""
    by_step = defaultdict(list)
    for run in variant.distinct_runs:
        if metric := run.metrics.get(name):
            # Single scores of a sealed set are not shown, but `by_turn` is an aggregate.
            for step, value in (metric.by_turn if run.result.sealed else metric.curve).items():
                by_step[step].append(value)
    return [Point(step, fmean(values), min(values), max(values)) for step, values in sorted(by_step.items())]
