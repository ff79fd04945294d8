"""Joins a sweep's lanes into one table, with a row for each model, arm and axis."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.measure import unlike_measures
from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.compare.samples import Estimate, Sample
from identity_eval.compare.variants import ROW_FACTORS, Levels, Origin, RowLabels, Variant
from identity_eval.core.metric import About, corrected_name
from identity_eval.core.schema import digest
from identity_eval.core.text.formatting import listed


class Caveat(NamedTuple):
    """Something that a reader of a figure must know."""

    word: str
    mark: str
    meaning: str
    # True where the figure must not be used, so that no program finds it under the metric's name.
    withholds: bool = False


UNTRUSTED = Caveat("untrusted", "U", "the judge failed its exam", withholds=True)
UNVERIFIED = Caveat("unverified", "V", "the probe channel or sessions were not found clean", withholds=True)
UNSCORED = Caveat("unscored", "S", "too many of its units have no score", withholds=True)
UNFINISHED = Caveat("unfinished", "C", "cells that crashed or were interrupted are left out")
DOUBTFUL = Caveat("doubtful", "D", "a good value is no evidence here, and the cell's report says why")
FAILED = Caveat("failed", "F", "its gate failed in at least one cell")


class Column(NamedTuple):
    """One lane's metric. `name` starts with the lane only where the metric's own name would be ambiguous."""

    name: str
    lane: str
    metric: str


@dataclass(frozen=True)
class Figure:
    """One metric of one row, over its seeds."""

    estimate: Estimate
    caveats: tuple[Caveat, ...]
    unscored: int = 0

    @property
    def withheld_as(self) -> str:
        """The word for why the figure must not be used, or "" if it may be."""
        return next((caveat.word for caveat in self.caveats if caveat.withholds), "")


@dataclass(frozen=True)
class Row:
    """The results of one model, arm and axis. It has at most one variant from each lane."""

    levels: Levels
    variants: dict[str, Variant]
    # Its cells, with those that did not finish.
    runs: Sequence[StoredRun]
    # By the column's name. A metric that does not apply has none.
    figures: dict[str, Figure]

    @property
    def seeds(self) -> int:
        """How many seeds finished in the lane that has the fewest."""
        lanes = grouped(self.runs, lambda run: run.lane)
        return min(len({run.seed for run in lane if run.complete}) for lane in lanes)


@dataclass(frozen=True)
class Table:
    """The rows and columns of a sweep. Only seeds are pooled: anything else that varies adds a key."""

    sweep: Sweep

    @cached_property
    def keys(self) -> list[str]:
        """The factors and settings that tell the rows apart."""
        return list(
            dict.fromkeys([*ROW_FACTORS, *(key for own in self._labels.levels.values() for key in own)])
        )

    @cached_property
    def columns(self) -> list[Column]:
        reported = dict.fromkeys(
            (one.lane, name) for one, own in self.sweep.estimates.items() for name in own
        )
        holders = Counter([*self.keys, "seeds", "cells", "unfinished", *(name for _, name in reported)])
        return [
            Column(f"{lane}/{name}" if holders[name] > 1 else name, lane, name) for lane, name in reported
        ]

    @cached_property
    def main_columns(self) -> list[Column]:
        """The few columns that people are shown."""
        columns = {(column.lane, column.metric): column for column in self.columns}
        return [
            columns[own[0].lane, name]
            for own in grouped(self.sweep.variants, lambda variant: variant.lane)
            for name in self._main_metrics(own)
            if (own[0].lane, name) in columns
        ]

    @cached_property
    def rows(self) -> list[Row]:
        joined: list[tuple[Levels, list[Variant]]] = []
        for lane in grouped(self._cells, lambda variant: variant.lane):
            joined = self._joined(joined, lane)
        return [
            Row(
                levels,
                {variant.lane: variant for variant in variants},
                [run for variant in variants for run in self._cells[variant]],
                {name: figure for variant in variants for name, figure in self._figures(variant)},
            )
            for levels, variants in joined
        ]

    @property
    def notes(self) -> list[str]:
        """What a reader needs besides the figures and their caveats."""
        uses = Counter(variant for row in self.rows for variant in row.variants.values())
        repeated = dict.fromkeys(variant.lane for variant, count in uses.items() if count > 1)
        unlike = listed([column.name for column in self.main_columns if self._is_measured_unlike(column)])
        return [
            *self._labels.legend,
            *[f"Do not rank the rows on {unlike}: they had different judges, scorers or standards."]
            * bool(unlike),
            *(
                f"Rows that differ only in what lane={lane} does not vary repeat the same figures of that lane."
                for lane in repeated
            ),
        ]

    def figure(self, variant: Variant, name: str) -> Figure:
        """Return a variant's estimate of a metric, with every caveat that applies."""
        estimate = self.sweep.estimates.get(variant, {}).get(name, Estimate(value=None))
        metrics = [run.metrics[name] for run in variant.runs if name in run.metrics]
        gates = (pair for run in variant.runs for pair in run.result.gates.items())
        lost, kept = sum(one.unscored for one in metrics), sum(one.n for one in metrics)
        is_lost = estimate.value is None or any(one.applicable and one.value is None for one in metrics)
        applies = {
            UNTRUSTED: not all(one.trusted for one in metrics),
            UNVERIFIED: not variant.is_verified,
            UNSCORED: bool(metrics)
            and (is_lost or round(lost / max(1, lost + kept), 12) > self.sweep.rules.max_unscored),
            UNFINISHED: not all(run.complete for run in self._cells[variant]),
            DOUBTFUL: any(one.doubt for one in metrics),
            FAILED: any((gate.decided_on or own) == name and gate.passed is False for own, gate in gates),
        }
        return Figure(estimate, tuple(caveat for caveat, holds in applies.items() if holds), lost)

    def _is_measured_unlike(self, column: Column) -> bool:
        """Say whether a comparison would refuse to set the column's first figure against another."""
        own = (one for one in self.sweep.variants if one.lane == column.lane)
        samples = [sample for one in own if (sample := Sample.of(one, column.metric)).replicates]
        return any(unlike_measures(column.metric, samples[0], other) for other in samples[1:])

    @cached_property
    def _cells(self) -> dict[Variant, list[StoredRun]]:
        """Return each variant's cells. Where no seed finished, a variant without metrics keeps their place."""
        cells = {variant: list(variant.runs) for variant in self.sweep.variants}
        by_factors: dict[str, Variant] = {}
        for variant in cells:
            by_factors.setdefault(_all_but_the_seed(variant.first), variant)
        for run in self.sweep.runs:
            if not run.complete:
                variant = by_factors.setdefault(_all_but_the_seed(run), Variant((run,), Origin()))
                cells.setdefault(variant, []).append(run)
        places = {run: place for place, run in enumerate(self.sweep.runs)}
        return dict(sorted(cells.items(), key=lambda own: places[own[0].first]))

    @cached_property
    def _labels(self) -> RowLabels:
        return RowLabels(list(self._cells))

    def _figures(self, variant: Variant) -> Iterator[tuple[str, Figure]]:
        for name, lane, metric in self.columns:
            if lane == variant.lane and (
                not variant.first.complete or metric in self.sweep.estimates[variant]
            ):
                yield name, self.figure(variant, metric)

    def _joined(
        self, rows: Sequence[tuple[Levels, list[Variant]]], lane: Sequence[Variant]
    ) -> list[tuple[Levels, list[Variant]]]:
        """Join a lane's variants to the rows that agree with them on every key that both have."""
        levels, joined, placed = self._labels.levels, [], set()
        for own, variants in rows:
            fitting = [
                one for one in lane if all(own.get(k, level) == level for k, level in levels[one].items())
            ]
            joined += [(own | levels[one], [*variants, one]) for one in fitting] or [(own, variants)]
            placed.update(fitting)
        return joined + [(levels[one], [one]) for one in lane if one not in placed]

    def _main_metrics(self, lane: Sequence[Variant]) -> list[str]:
        """Return the gated, primary and headline metrics, and the rest of a family such as `mcadams/`."""
        runs = [run for variant in lane for run in variant.runs]
        about: dict[str, About] = {name: metric for run in runs for name, metric in run.metrics.items()}
        scores = [
            n for n, one in about.items() if one.kind == "score" and not (one.part_of or one.control_of)
        ]
        gated = (name for run in runs for name in run.result.gates)
        headlines = (name for name, one in about.items() if one.headline and not one.control_of)
        chosen = [*gated, *self.sweep.rules.primary.get(lane[0].lane, {}), *headlines]
        names = []
        for name in filter(about.__contains__, chosen):
            family = name.rpartition("/")[0]
            is_family = family and family not in about and family != lane[0].lane
            names += [name, *(one for one in scores if is_family and one.rpartition("/")[0] == family)]
            names += [corrected_name(name)]
        return list(dict.fromkeys(names)) or scores


def _all_but_the_seed(run: StoredRun) -> str:
    return digest(run.subject, run.result.factors | {"seed": None})
