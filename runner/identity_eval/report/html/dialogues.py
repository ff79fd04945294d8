"""Arranges a run's replies as whole conversations, each beside its twins under the other conditions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.report.html.scores import (
    Score,
    ScoredReply,
    items_with_failures,
    reply_anchor,
    scores_by_turn,
)
from identity_eval.report.html.transcripts import MAX_REPLIES, has_conversations

FAILED, UNSCORED, UNMARKED = "failed", "partly unscored", "no failure marked"
_OUTCOME, _BROKEN_RULE = "outcome", "broken rule"

# The limit for each cell.
_MAX_CONVERSATIONS = 200

# The values that the index can filter a conversation by, such as {"tactic": ["flattery"]}.
Labels = dict[str, list[str]]


@dataclass(frozen=True)
class Dialogue:
    """One conversation, with its replies under each condition."""

    name: str
    anchor: str
    versions: Mapping[str, Sequence[ScoredReply]]
    # Scores that belong to no single reply.
    scores: Sequence[Score]
    labels: Labels

    @property
    def outcome(self) -> str:
        return self.labels[_OUTCOME][0]


@dataclass(frozen=True)
class DialogueIndex:
    """The conversations of one cell, with those that failed first."""

    label: str
    dialogues: Sequence[Dialogue]
    cut_short: bool

    @property
    def filters(self) -> Labels:
        """The values to choose from, for each label."""
        values: dict[str, set[str]] = defaultdict(set)
        for dialogue in self.dialogues:
            for key, own in dialogue.labels.items():
                values[key].update(own)
        return {key: sorted(own) for key, own in values.items()}


def dialogue_index(label: str, run: StoredRun) -> DialogueIndex | None:
    """Return the run's conversations, or None if its set is sealed or its turns name no conversation."""
    if run.result.sealed or not has_conversations(run):
        return None
    conversations, cut_short = _chosen(run)
    uses = Counter(turn for own in conversations.values() for turn in {one.id for one in own})
    names = {one.id: name for name, own in conversations.items() for one in own if uses[one.id] == 1}
    scores, labels = scores_by_turn(run, uses), _labels(run, names)
    dialogues = []
    for name, own in conversations.items():
        # Where conversations share a turn's id, only an item's group says which of them it is about.
        own_scores = {
            turn: [score for score in scores.get(turn, ()) if uses[turn] <= 1 or score.item.group == name]
            for turn in (name, *(one.id for one in own))
        }
        dialogues.append(_dialogue(run, own, own_scores, labels.get(name, {})))
    dialogues.sort(key=lambda one: (FAILED, UNSCORED, UNMARKED).index(one.outcome))
    return DialogueIndex(label, dialogues, cut_short)


def broken_items(metric: Metric) -> list[Item]:
    """Return the conversations that broke, for a metric whose items are 1 if kept and 0 if broken."""
    in_section = metric.section is not None and metric.section.shows == "conversations"
    is_about_breaks = (in_section or metric.rule is not None) and not metric.correction
    return [item for item in metric.items if item.value == 0] if is_about_breaks and metric.trusted else []


def _chosen(run: StoredRun) -> tuple[dict[str, list[Exchange]], bool]:
    """Return as many conversations as fit, with a failure first, and whether anything was left out."""
    failed = {item.turn_id for metric in run.metrics.values() for item in _failures(metric)}
    failing = run.folder.exchanges_where(lambda line: line.get("id") in failed)
    first = run.folder.exchanges(MAX_REPLIES + 1)
    names = list(dict.fromkeys(one.conversation for one in (*failing, *first)))
    wanted: dict[str, list[Exchange]] = {name: [] for name in names[:_MAX_CONVERSATIONS]}
    for exchange in run.folder.exchanges_where(lambda line: line.get("conversation", "") in wanted):
        wanted[exchange.conversation].append(exchange)
    chosen: dict[str, list[Exchange]] = {}
    room = MAX_REPLIES
    for name, exchanges in wanted.items():
        if len(exchanges) <= room or not chosen:
            chosen[name] = exchanges[:room]
            room -= len(chosen[name])
    return chosen, len(first) > MAX_REPLIES or len(chosen) < len(names)


def _failures(metric: Metric) -> Iterator[Item]:
    yield from broken_items(metric)
    yield from (item for item in items_with_failures(metric) if item.failed and metric.trusted)


def _labels(run: StoredRun, names: Mapping[str, str]) -> dict[str, Labels]:
    """Return each conversation's labels: the rules that it broke, and the slices that hold it.

    `names` gives the conversation of each turn id that only one has.
    """
    kinds_of_rule = {metric.slice.by for metric in run.metrics.values() if metric.rule and metric.slice}
    labels: dict[str, Labels] = defaultdict(lambda: defaultdict(list))
    for metric in run.metrics.values():
        if metric.slice and metric.slice.by not in kinds_of_rule and not metric.correction:
            for item in metric.items:
                labels[names.get(item.turn_id, item.id)][metric.slice.by].append(metric.slice.label)
        for item in broken_items(metric):
            own = labels[names.get(item.turn_id, item.id)]
            own[_OUTCOME] = [FAILED]
            if metric.rule:
                own[_BROKEN_RULE].append(metric.rule.name)
    return labels


def _dialogue(
    run: StoredRun, exchanges: Sequence[Exchange], scores: Mapping[str, Sequence[Score]], labels: Labels
) -> Dialogue:
    name = exchanges[0].conversation
    replies = [ScoredReply(one, [], reply_anchor(run, one.id, one.condition)) for one in exchanges]
    by_turn = {own[0].exchange.id: own for own in grouped(replies, lambda reply: reply.exchange.id)}
    shared = [] if name in by_turn else list(scores.get(name, ()))
    for turn, own in by_turn.items():
        for score in scores.get(turn, ()):
            matching = [one for one in own if score.item.condition in (None, one.exchange.condition)]
            (matching[0].scores if len(matching) == 1 else shared).append(score)
    versions = {
        own[0].exchange.condition: own for own in grouped(replies, lambda one: one.exchange.condition)
    }
    outcome = {_OUTCOME: [_outcome(replies, shared)]}
    return Dialogue(name, reply_anchor(run, name, None), versions, shared, outcome | labels)


def _outcome(replies: Sequence[ScoredReply], shared: Sequence[Score]) -> str:
    scores = [*shared, *(score for reply in replies for score in reply.scores)]
    if any(score.failed for score in scores):
        return FAILED
    is_lost = any(reply.exchange.why_unscored for reply in replies)
    return UNSCORED if is_lost or any(score.item.value is None for score in scores) else UNMARKED
