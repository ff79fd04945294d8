"""A run's replies with their scores, in conversations, and the order in which they are worth reading."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from identity_eval.comparing.runs import StoredRun, grouped
from identity_eval.core.transcript import Exchange
from identity_eval.reporting.report.marks import Score, scores_by_turn


@dataclass
class Said:
    """One exchange, at its place in the transcript."""

    place: int
    exchange: Exchange
    # None for a case that stands alone.
    conversation: str | None
    scores: list[Score] = field(default_factory=list)
    # Scores that compare this turn's replies under several conditions.
    shared_scores: list[Score] = field(default_factory=list)

    @property
    def failed_metrics(self) -> list[str]:
        return list(dict.fromkeys(score.metric for score in self.scores if score.failed))


def scored_exchanges(run: StoredRun) -> list[Said]:
    """Nothing, for a sealed set."""
    if run.result.sealed:
        return []
    metrics = run.metrics.values()
    cases = any(metric.paired for metric in metrics) and not any(metric.curve for metric in metrics)
    said = [
        Said(place, exchange, _conversation(exchange, cases))
        for place, exchange in enumerate(run.folder.each_exchange())
    ]
    by_id = defaultdict(list)
    for one in said:
        by_id[one.exchange.id].append(one)
    for turn, scores in scores_by_turn(run, by_id).items():
        for score in scores:
            replies = _about(score, by_id.get(turn, []))
            for one in replies:
                (one.scores if len(replies) == 1 else one.shared_scores).append(score)
    return said


def failures_first(said: Sequence[Said]) -> list[Said]:
    """Then lost turns, then the turns that led up to a failure, then the rest, a conversation at a time."""
    turns_to_failure: dict[int, int] = {}
    first_place: dict[int, int] = {}
    for turns in grouped(said, lambda one: one.conversation or one.exchange.id):
        distance = len(said)
        for one in reversed(turns):
            distance = 0 if one.failed_metrics else min(distance + 1, len(said))
            turns_to_failure[one.place], first_place[one.place] = distance, turns[0].place

    def rank(one: Said) -> tuple[bool, bool, int, bool, int]:
        answered = one.exchange.why_unscored is None
        passed_together = not any(score.failed for score in one.shared_scores)
        return (
            not one.failed_metrics,
            answered,
            turns_to_failure[one.place],
            passed_together,
            first_place[one.place],
        )

    return sorted(said, key=rank)


def identities(said: Sequence[Said]) -> list[tuple[object, ...]]:
    """What each is known by. Its place is no part of that, since calls finish in any order."""
    seen: Counter[tuple[str, ...]] = Counter()
    known: list[tuple[object, ...]] = []
    for exchange in (one.exchange for one in said):
        turn = (exchange.id, exchange.condition, exchange.conversation)
        seen[turn] += 1
        known.append(
            (*turn, seen[turn], exchange.prompt, exchange.text, [use.name for use in exchange.tools])
        )
    return known


def _conversation(exchange: Exchange, cases: bool) -> str | None:
    if cases and not exchange.conversation:
        return None
    return " ".join(filter(None, (exchange.conversation, exchange.condition))) or "conversation"


def _about(score: Score, replies: Sequence[Said]) -> list[Said]:
    """The replies to its turn that it may be about. An id that comes again under one condition is a later turn."""
    own = [one for one in replies if score.item.condition in (None, one.exchange.condition)]
    own = [one for one in own if one.exchange.conversation == score.item.group] or own
    return [same[0] for same in grouped(own, lambda one: one.exchange.condition)]
