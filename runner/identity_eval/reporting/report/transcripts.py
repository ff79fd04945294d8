"""Replies to the same turn, side by side, each with its scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from identity_eval.comparing.comparison import Sweep
from identity_eval.comparing.runs import StoredRun, grouped
from identity_eval.core.metric import Item, Metrics
from identity_eval.core.transcript import Exchange
from identity_eval.reporting.headline import UNTRUSTED

Score = tuple[str, Item]


@dataclass(frozen=True)
class Column:
    """What one cell said to one turn, under each of its lane's conditions."""

    label: str
    series: int
    exchanges: list[Exchange]
    scores: list[Score]


@dataclass(frozen=True)
class TurnRow:
    first: Exchange
    columns: list[Column] = field(default_factory=list)


@dataclass(frozen=True)
class SideBySide:
    title: str
    turns: list[TurnRow]
    # Scores that belong to no one turn, by cell.
    others: list[Column]


def side_by_side(sweep: Sweep) -> Iterator[SideBySide]:
    cells = [
        (sweep.name(variant), series, run)
        for series, variant in enumerate(sweep.variants)
        for run in variant.runs
        if not run.result.sealed
    ]
    for group in grouped(cells, lambda cell: (cell[2].lane, cell[2].content["script"], cell[2].seed)):
        turns: dict[tuple[str, int], TurnRow] = {}
        others = []
        for label, series, run in group:
            by_turn = _by_turn(run)
            scores = _scores(run, {name for name, _ in by_turn})
            for key, exchanges in by_turn.items():
                column = Column(label, series, exchanges, scores.pop(key[0], []))
                turns.setdefault(key, TurnRow(exchanges[0])).columns.append(column)
            if rest := scores.get(None):
                others.append(Column(label, series, [], rest))
        run = group[0][2]
        title = f"{run.lane}, {run.result.factors['script']}, seed {run.seed}"
        yield SideBySide(title, list(turns.values()), others)


def _by_turn(run: StoredRun) -> Mapping[tuple[str, int], list[Exchange]]:
    """An id that comes again under one condition is a later turn."""
    seen: Counter[tuple[str, str]] = Counter()
    turns = defaultdict(list)
    for exchange in run.folder.exchanges():
        seen[exchange.id, exchange.condition] += 1
        turns[exchange.id, seen[exchange.id, exchange.condition]].append(exchange)
    return turns


def _scores(run: StoredRun, turn_ids: set[str]) -> dict[str | None, list[Score]]:
    """By turn. A score that only repeats that of a metric that it is part of is left out."""
    scores = defaultdict(list)
    shown = set()
    for name, metric in run.metrics.items():
        wholes = list(_wholes(name, run.metrics))
        for item in metric.items:
            said = (item.id, item.group, item.value, item.reason)
            if not any((whole, said) in shown for whole in wholes):
                shown.add((name, said))
                turn = next((one for one in (item.id, item.turn_id) if one in turn_ids), None)
                scores[turn].append((name if metric.trusted else name + UNTRUSTED, item))
    return scores


def _wholes(name: str, metrics: Metrics) -> Iterator[str]:
    seen = {name}
    while (whole := metrics[name].part_of) and whole in metrics and whole not in seen:
        seen.add(name := whole)
        yield whole
