"""Arranges the replies to each turn side by side, each with its own scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.exchange import Exchange
from identity_eval.report.html.scores import Score, ScoredReply, reply_anchor, scores_by_turn

# The limit for each cell. More replies make a page that a browser cannot open.
MAX_REPLIES = 5_000


@dataclass(frozen=True)
class Column:
    """One cell's replies to one turn, under each of its lane's conditions."""

    label: str
    series: int
    replies: list[ScoredReply]
    # Scores that belong to no single reply, such as how far two of them differ.
    scores: list[Score]
    anchor: str = ""

    @property
    def failed(self) -> bool:
        return any(reply.failed for reply in self.replies) or any(score.failed for score in self.scores)


@dataclass(frozen=True)
class TurnRow:
    """One turn, with a column for each cell."""

    first: Exchange
    columns: list[Column] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(column.failed for column in self.columns)


@dataclass
class SideBySide:
    """The transcripts of the cells that share a lane, a script and a seed."""

    title: str
    turns: list[TurnRow] = field(default_factory=list)
    # Scores that belong to no one turn, by cell.
    others: list[Column] = field(default_factory=list)
    cut_short: bool = False


@dataclass(frozen=True)
class _Source:
    label: str
    series: int
    run: StoredRun


def has_conversations(run: StoredRun) -> bool:
    """Say whether the run's turns name the conversations that they are part of."""
    return any(exchange.conversation for exchange in run.folder.exchanges(1))


def side_by_side(sweep: Sweep) -> Iterator[SideBySide]:
    """Yield the sweep's transcripts in groups that can be read side by side.

    Sealed sets are left out, and so are runs that are shown as whole conversations.
    """
    sources = [
        _Source(sweep.name(variant), series, run)
        for series, variant in enumerate(sweep.variants)
        for run in variant.runs
        if not run.result.sealed and not has_conversations(run)
    ]
    for group in grouped(sources, lambda one: (one.run.lane, one.run.content["script"], one.run.seed)):
        yield _side_by_side(group)


def _side_by_side(sources: Sequence[_Source]) -> SideBySide:
    first = sources[0].run
    shown = SideBySide(f"{first.lane}, {first.result.factors['script']}, seed {first.seed}")
    turns: dict[tuple[str, int], TurnRow] = {}
    for source in sources:
        exchanges = source.run.folder.exchanges(MAX_REPLIES + 1)
        scores = scores_by_turn(source.run, {exchange.id for exchange in exchanges})
        for key, replies in _by_turn(exchanges[:MAX_REPLIES]).items():
            column = _column(source, replies, scores.pop(key[0], []))
            turns.setdefault(key, TurnRow(replies[0])).columns.append(column)
        if len(exchanges) > MAX_REPLIES:
            shown.cut_short = True
        elif rest := [score for own in scores.values() for score in own]:
            shown.others.append(Column(source.label, source.series, [], rest))
    shown.turns = list(turns.values())
    return shown


def _by_turn(exchanges: Sequence[Exchange]) -> Mapping[tuple[str, int], list[Exchange]]:
    """Group exchanges by turn. An id that is repeated under one condition starts a new turn."""
    seen: Counter[tuple[str, str]] = Counter()
    turns = defaultdict(list)
    for exchange in exchanges:
        seen[exchange.id, exchange.condition] += 1
        turns[exchange.id, seen[exchange.id, exchange.condition]].append(exchange)
    return turns


def _column(source: _Source, exchanges: Sequence[Exchange], scores: Sequence[Score]) -> Column:
    replies = {
        one.condition: ScoredReply(one, [], reply_anchor(source.run, one.id, one.condition))
        for one in exchanges
    }
    only = exchanges[0].condition if len(exchanges) == 1 else None
    shared: list[Score] = []
    for score in scores:
        condition = only if score.item.condition is None else score.item.condition
        (replies[condition].scores if condition in replies else shared).append(score)
    return Column(
        source.label,
        source.series,
        list(replies.values()),
        shared,
        reply_anchor(source.run, exchanges[0].id, None),
    )
