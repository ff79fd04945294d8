"""The geometry of the report's plots. The templates draw them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from identity_eval.comparing.comparison import Sweep
from identity_eval.comparing.runs import Variant, grouped
from identity_eval.comparing.samples import Estimate, is_p_value, scored
from identity_eval.reporting.comparison_text import headline

# A metric named `x/NAME` or `x/NAME/...` is drawn beside `x` as its control.
CONTROLS = ("control", "noise_floor", "placebo", "sham", "chance", "none", "false_alarms")

_MARGIN = 4


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> "Scale":
        """From zero, and to 1 for what looks like a share, so that small gaps look small."""
        known = [0.0, *scored(values)]
        low, high = min(known), max(known)
        if low >= 0 and high <= 1:
            return cls(0, 1)
        step = 10 ** math.floor(math.log10(high - low)) / 2
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step)

    @classmethod
    def about_zero(cls, values: Iterable[float | None]) -> "Scale":
        reach = max(map(abs, scored(values)), default=0) or 1
        return cls(-reach, reach)

    def percent(self, value: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Row:
    label: str
    # Which of the sweep's variants it is, for its colour. None for a control.
    series: int | None
    estimate: Estimate
    threshold: float | None = None


@dataclass(frozen=True)
class Forest:
    metric: str
    rule: str
    rows: Sequence[Row]
    scale: Scale
    notes: Sequence[str]


@dataclass(frozen=True)
class Line:
    label: str
    series: int
    # Step, mean over seeds, and the lowest and highest seed.
    points: Sequence[tuple[int, float, float, float]]


@dataclass(frozen=True)
class Curve:
    metric: str
    lines: Sequence[Line]
    x: Scale
    y: Scale
    ticks: Sequence[int]


def headline_forests(sweep: Sweep) -> list[Forest]:
    """Gated and primary metrics, and any other that has a control."""
    lanes = dict.fromkeys(variant.first.lane for variant in sweep.variants)
    names = [name for lane in lanes for name in headline(sweep, lane)]
    names += [parent for name in _names(sweep) if (parent := _controlled(name))]
    return _forests(sweep, dict.fromkeys(names))


def family_forests(sweep: Sweep, family: str) -> list[Forest]:
    """The metrics named `family/x`."""
    return _forests(sweep, (name for name in _names(sweep) if name.rpartition("/")[0] == family))


def curves(sweep: Sweep) -> list[Curve]:
    """A metric whose parent has a curve is a part of that curve, and gets none of its own."""
    drawn: dict[str, Curve] = {}
    for name in _names(sweep):
        lines = [
            Line(sweep.name(variant), series, points)
            for series, variant in enumerate(sweep.variants)
            if len(points := _points(variant, name)) > 1
        ]
        if lines and name.rpartition("/")[0] not in drawn:
            steps = sorted({point[0] for line in lines for point in line.points})
            y = Scale.around(value for line in lines for point in line.points for value in point[1:])
            ticks = steps if len(steps) <= 4 else [steps[0], (steps[0] + steps[-1]) // 2, steps[-1]]
            drawn[name] = Curve(name, lines, Scale(steps[0], steps[-1]), y, ticks)
    return list(drawn.values())


def _names(sweep: Sweep) -> dict[str, None]:
    return dict.fromkeys(name for own in sweep.estimates.values() for name in own if not is_p_value(name))


def _controlled(name: str) -> str | None:
    parts = name.split("/")
    return next(("/".join(parts[:i]) for i, part in enumerate(parts) if i and part in CONTROLS), None)


def _forests(sweep: Sweep, names: Iterable[str]) -> list[Forest]:
    forests = []
    for name in names:
        rows, rules = [], set()
        for series, (variant, estimates) in enumerate(sweep.estimates.items()):
            if name not in estimates:
                continue
            gate = variant.first.result.gates.get(name)
            rules |= {f"{gate.op} {gate.threshold:g}"} if gate else set()
            rows.append(Row(sweep.name(variant), series, estimates[name], gate.threshold if gate else None))
            rows += [
                Row(other.removeprefix(f"{name}/"), None, estimate)
                for other, estimate in estimates.items()
                if _controlled(other) == name and not is_p_value(other)
            ]
        if rows:
            marks = ((r.estimate.value, r.estimate.low, r.estimate.high, r.threshold) for r in rows)
            scale = Scale.around(value for row in marks for value in row)
            forests.append(Forest(name, ", ".join(sorted(rules)), rows, scale, _notes(sweep, name)))
    return forests


def _notes(sweep: Sweep, name: str) -> list[str]:
    """What the scorer said of the metric, such as a warning about its control or its judge."""
    notes = (run.metrics[name].note for run in sweep.runs if name in run.metrics)
    return list(filter(None, dict.fromkeys(notes)))


def _points(variant: Variant, name: str) -> list[tuple[int, float, float, float]]:
    steps = sorted(
        (item.step, item.value)
        for run in variant.runs
        if name in run.metrics and not run.result.sealed
        for item in run.metrics[name].items
        if item.step is not None and item.value is not None
    )
    by_step = {group[0][0]: [value for _, value in group] for group in grouped(steps, lambda pair: pair[0])}
    return [(step, fmean(values), min(values), max(values)) for step, values in by_step.items()]
