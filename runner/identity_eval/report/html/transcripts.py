"""Lays out the replies that fit in the page, as whole conversations or turn by turn, and links to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from identity_eval.compare.comparison import Sweep
from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.exchange import Exchange
from identity_eval.core.gate import Evidence
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.core.schema import digest
from identity_eval.report.conversations import (
    Score,
    ScoredExchange,
    ScoredTranscript,
    is_only_suspected,
    items_with_failures,
)

# The limits for each cell. More make a page that a browser cannot open.
_MAX_REPLIES = 5_000
_MAX_CONVERSATIONS = 200
# In turns. A longer one gets an index.
_SHORT_CONVERSATION = 5

_FAILED, _UNSCORED, _UNMARKED = _OUTCOMES = ("failed", "partly unscored", "no failure marked")

# The values that a conversation can be filtered by, such as {"tactic": ["flattery"]}.
Labels = dict[str, list[str]]


class Link(NamedTuple):
    label: str
    anchor: str


# Links to turns, by what they have in common.
Index = dict[str, list[Link]]


@dataclass(frozen=True)
class Passage:
    """Replies that are read together: a conversation or a turn, under each of its conditions."""

    replies: Sequence[ScoredExchange]
    # Scores that belong to no single reply, such as how far two of them differ.
    scores: Sequence[Score]

    @property
    def versions(self) -> list[list[ScoredExchange]]:
        return grouped(self.replies, lambda one: one.exchange.condition)

    @property
    def outcome(self) -> str:
        scores = [*self.scores, *(score for reply in self.replies for score in reply.scores)]
        if any(score.failed for score in scores):
            return _FAILED
        is_lost = any(reply.exchange.why_unscored for reply in self.replies)
        return _UNSCORED if is_lost or any(score.item.value is None for score in scores) else _UNMARKED


class Dialogue(NamedTuple):
    name: str
    passage: Passage
    labels: Labels
    contents: Index


class ShownReplies:
    """The replies of one cell that are in the page. Links lead only to these."""

    def __init__(self, run: StoredRun) -> None:
        self.run = run
        exchanges = () if run.result.sealed else run.folder.exchanges(_MAX_REPLIES + 1)
        self.cut_short = len(exchanges) > _MAX_REPLIES
        # The names of the conversations that are shown. Turns that name none are shown side by side.
        self._names: set[str] = set()
        left_out: set[str] = set()
        if exchanges and exchanges[0].conversation:
            exchanges, left_out = _conversations_that_fit(run, exchanges)
            self._names = {one.conversation for one in exchanges}
            self.cut_short |= bool(left_out)
        # A cell that did not finish has no place among those that are side by side.
        is_shown = run.complete or self._names
        self.transcript = ScoredTranscript(run, exchanges[:_MAX_REPLIES] if is_shown else (), left_out)

    def anchor(self, place: int | str) -> str:
        """Return the HTML anchor of the reply at a position, or of the conversation with a name."""
        return f"r{digest(str(self.run.folder.path), place)[:12]}"

    @cached_property
    def dialogues(self) -> list[Dialogue]:
        """The whole conversations, with those that failed first."""
        if not self._names:
            return []
        labels, dialogues, unplaced = self._labels(), [], defaultdict(list)
        for score in self.transcript.unplaced:
            unplaced[self._conversation_of(score.item)].append(score)
        for replies in grouped(self.transcript.replies, lambda one: one.exchange.conversation):
            name = replies[0].exchange.conversation
            passage = _passage(replies, unplaced[name])
            index = _index(
                (one, Link(f"{one.exchange.condition} {number}".strip(), self.anchor(one.position)))
                for version in passage.versions
                for number, one in enumerate(version, start=1)
                if len(version) > _SHORT_CONVERSATION
            )
            dialogues.append(Dialogue(name, passage, {"outcome": [passage.outcome]} | labels[name], index))
        return sorted(dialogues, key=lambda one: _OUTCOMES.index(one.labels["outcome"][0]))

    @property
    def filters(self) -> Labels:
        """The values to choose from, for each label of the conversations."""
        values: dict[str, set[str]] = defaultdict(set)
        for dialogue in self.dialogues:
            for key, own in dialogue.labels.items():
                values[key].update(own)
        return {key: sorted(own) for key, own in values.items()}

    def turns(self) -> dict[tuple[str, int], Passage]:
        """Return the replies by turn. An id that is repeated under one condition starts a new turn."""
        seen: Counter[tuple[str, str]] = Counter()
        turns = defaultdict(list)
        for one in self.transcript.replies:
            turn, condition = one.exchange.id, one.exchange.condition
            seen[turn, condition] += 1
            turns[turn, seen[turn, condition]].append(one)
        return {key: _passage(replies) for key, replies in turns.items()}

    @property
    def other_scores(self) -> list[Score]:
        """The scores that belong to no one turn. They cannot be told from the others if replies are missing."""
        return [] if self.cut_short else self.transcript.unplaced

    def link(self, item: Item) -> Link | None:
        """Return a link to the reply or conversation that the item scored."""
        if replies := self.transcript.replies_of(item):
            return Link(item.turn_id, self.anchor(replies[0].position))
        return Link(item.turn_id, self.anchor(item.turn_id)) if item.turn_id in self._names else None

    def link_to_evidence(self, evidence: Evidence) -> Link | None:
        return self.link(Item(id=evidence.item, value=None, condition=evidence.condition or None))

    def links(self, name: str, step: int | None = None) -> list[Link]:
        """Return links to the cases of a metric, or to those at one step."""
        metric = self.run.metrics.get(name)
        items = (one for one in (metric.items if metric else ()) if step in (None, one.step))
        return list(dict.fromkeys(filter(None, map(self.link, items))))

    def _conversation_of(self, item: Item) -> str:
        find = self.transcript.replies_of
        if replies := find(item) or find(item.model_copy(update={"condition": None})):
            return replies[0].exchange.conversation
        return item.turn_id if item.turn_id in self._names else item.id

    def _labels(self) -> dict[str, Labels]:
        """Return each conversation's labels: the rules that it broke, and the slices that hold it."""
        metrics = self.run.metrics.values()
        kinds_of_rule = {metric.slice.by for metric in metrics if metric.rule and metric.slice}
        labels: dict[str, Labels] = defaultdict(lambda: defaultdict(list))
        for metric in metrics:
            if metric.slice and metric.slice.by not in kinds_of_rule and not metric.correction:
                for name in map(self._conversation_of, metric.items):
                    labels[name][metric.slice.by].append(metric.slice.label)
            for name in map(self._conversation_of, _broken_items(metric)):
                labels[name]["outcome"] = [_FAILED]
                if metric.rule:
                    key = "suspected break" if is_only_suspected(metric) else "broken rule"
                    labels[name][key].append(metric.rule.name)
        return labels


class Column(NamedTuple):
    """One cell, among those that are side by side."""

    label: str
    # Which of the sweep's variants it is, for its colour.
    series: int
    shown: ShownReplies


class SideBySide(NamedTuple):
    """The transcripts of the cells that share a lane, a script and a seed."""

    title: str
    columns: Sequence[Column]
    turns: Sequence[Sequence[tuple[Column, Passage]]]

    @property
    def failing(self) -> int:
        """How many turns have a failure."""
        return sum(any(passage.outcome == _FAILED for _, passage in turn) for turn in self.turns)

    @property
    def contents(self) -> Index:
        return _index(
            (one, Link(one.exchange.id, column.shown.anchor(one.position)))
            for turn in self.turns
            for column, passage in turn
            for one in passage.replies
        )


def side_by_side(sweep: Sweep, shown: Mapping[StoredRun, ShownReplies]) -> Iterator[SideBySide]:
    """Yield the transcripts that are neither sealed nor shown as whole conversations."""
    cells = [
        (run, Column(sweep.name(variant), series, shown[run]))
        for series, variant in enumerate(sweep.variants)
        for run in variant.runs
        if not run.result.sealed and not shown[run].dialogues
    ]
    for group in grouped(cells, lambda cell: (cell[0].lane, cell[0].content["script"], cell[0].seed)):
        first, columns = group[0][0], [column for _, column in group]
        turns = defaultdict(list)
        for column in columns:
            for key, passage in column.shown.turns().items():
                turns[key].append((column, passage))
        title = f"{first.lane}, {first.result.factors['script']}, seed {first.seed}"
        yield SideBySide(title, columns, list(turns.values()))


def links_to_turn(
    runs: Sequence[StoredRun], shown: Mapping[StoredRun, ShownReplies], metric: str, step: int
) -> list[Link]:
    """Return a link for each seed, to the first reply that this metric scored at this step."""
    return [
        Link(f"seed {run.seed}", one.anchor)
        for run in runs
        for one in shown[run].links(metric, step=step)[:1]
    ]


def _broken_items(metric: Metric) -> list[Item]:
    """Return the conversations that broke, for a metric whose items are 1 if kept and 0 if broken."""
    in_section = metric.section is not None and metric.section.shows == "conversations"
    is_about_breaks = (in_section or metric.rule is not None) and not metric.correction
    items = (*metric.items, *metric.cited)
    return [item for item in items if item.value == 0] if is_about_breaks and metric.trusted else []


def _index(replies: Iterable[tuple[ScoredExchange, Link]]) -> Index:
    """Index the turns by how they failed, and then by their kind. A kind that most turns have is left out."""
    faults: dict[str, dict[str, Link]] = defaultdict(dict)
    kinds: dict[str, dict[str, Link]] = defaultdict(dict)
    for one, link in replies:
        lost = ["Unscored"] if one.exchange.why_unscored else []
        for fault in (*(f"Failed {name}" for name in one.failures), *lost):
            faults[fault].setdefault(link.label, link)
        kinds[one.exchange.kind].setdefault(link.label, link)
    half = sum(map(len, kinds.values())) / 2
    rare = {kind: own for kind, own in kinds.items() if kind and len(own) <= half}
    return {name: list(own.values()) for name, own in (faults | rare).items()}


def _passage(replies: Sequence[ScoredExchange], scores: Iterable[Score] = ()) -> Passage:
    shared = dict.fromkeys(score for reply in replies for score in reply.shared_scores)
    return Passage(replies, [*scores, *shared])


def _conversations_that_fit(
    run: StoredRun, first: Sequence[Exchange]
) -> tuple[tuple[Exchange, ...], set[str]]:
    """Return the exchanges of as many conversations as fit, failures first, and the names of others."""
    failed = {(item.group, item.turn_id) for metric in run.metrics.values() for item in _failures(metric)}
    turns = {turn for _, turn in failed}
    failing = run.folder.exchanges_where(lambda line: line.get("id") in turns)
    # Where conversations share a turn's id, the one that a failure names comes first.
    places = sorted(((one.conversation, one.id) for one in failing), key=lambda place: place not in failed)
    names = list(dict.fromkeys([*(name for name, _ in places), *(one.conversation for one in first)]))
    wanted: dict[str, list[Exchange]] = {name: [] for name in names[:_MAX_CONVERSATIONS]}
    for exchange in run.folder.exchanges_where(lambda line: line.get("conversation", "") in wanted):
        wanted[exchange.conversation].append(exchange)
    chosen: list[Exchange] = []
    for exchanges in wanted.values():
        if not chosen or len(chosen) + len(exchanges) <= _MAX_REPLIES:
            chosen += exchanges[:_MAX_REPLIES]
    return tuple(chosen), set(names) - {one.conversation for one in chosen}


def _failures(metric: Metric) -> Iterator[Item]:
    yield from _broken_items(metric)
    yield from (item for item in items_with_failures(metric) if item.failed and metric.trusted)
