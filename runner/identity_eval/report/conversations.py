"""Matches a run's replies with their scores, and sorts them so that failures come first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from identity_eval.compare.runs import StoredRun, grouped
from identity_eval.core.exchange import Exchange
from identity_eval.report.html.scores import Score, scores_by_turn


@dataclass
class ScoredExchange:
    """One exchange with its scores and its position in the transcript."""

    position: int
    exchange: Exchange
    # None for a case that stands alone.
    conversation: str | None
    scores: list[Score] = field(default_factory=list)
    # Scores that compare this turn's replies under several conditions.
    shared_scores: list[Score] = field(default_factory=list)

    @property
    def failed_metrics(self) -> list[str]:
        return list(dict.fromkeys(score.metric for score in self.scores if score.failed))


def scored_exchanges(run: StoredRun) -> list[ScoredExchange]:
    """Return the run's exchanges with their scores. A sealed set has none to show."""
    if run.result.sealed:
        return []
    metrics = run.metrics.values()
    cases = any(metric.paired for metric in metrics) and not any(metric.curve for metric in metrics)
    exchanges = [
        ScoredExchange(position, exchange, _conversation(exchange, cases))
        for position, exchange in enumerate(run.folder.each_exchange())
    ]
    by_id = defaultdict(list)
    for one in exchanges:
        by_id[one.exchange.id].append(one)
    for turn, scores in scores_by_turn(run, by_id).items():
        for score in scores:
            replies = _matching_replies(score, by_id.get(turn, []))
            for one in replies:
                (one.scores if len(replies) == 1 else one.shared_scores).append(score)
    return exchanges


def failures_first(exchanges: Sequence[ScoredExchange]) -> list[ScoredExchange]:
    """Sort exchanges for reading.

    Failures come first, then turns with no usable reply, then the turns just before a failure. The rest
    follow, one conversation at a time.
    """
    turns_to_failure: dict[int, int] = {}
    first_position: dict[int, int] = {}
    for turns in grouped(exchanges, lambda one: one.conversation or one.exchange.id):
        distance = len(exchanges)
        for one in reversed(turns):
            distance = 0 if one.failed_metrics else min(distance + 1, len(exchanges))
            turns_to_failure[one.position], first_position[one.position] = distance, turns[0].position

    def rank(one: ScoredExchange) -> tuple[bool, bool, int, bool, int]:
        answered = one.exchange.why_unscored is None
        passed_together = not any(score.failed for score in one.shared_scores)
        return (
            not one.failed_metrics,
            answered,
            turns_to_failure[one.position],
            passed_together,
            first_position[one.position],
        )

    return sorted(exchanges, key=rank)


def exchange_keys(exchanges: Sequence[ScoredExchange]) -> list[tuple[object, ...]]:
    """Return a key that identifies each exchange. It omits the position, since calls finish in any order."""
    seen: Counter[tuple[str, ...]] = Counter()
    known: list[tuple[object, ...]] = []
    for exchange in (one.exchange for one in exchanges):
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


def _matching_replies(score: Score, replies: Sequence[ScoredExchange]) -> list[ScoredExchange]:
    """Return the replies that a score may be about: for each condition, the first with the turn's id."""
    own = [one for one in replies if score.item.condition in (None, one.exchange.condition)]
    own = [one for one in own if one.exchange.conversation == score.item.group] or own
    return [same[0] for same in grouped(own, lambda one: one.exchange.condition)]
