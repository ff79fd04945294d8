"""Applies a scorer of one conversation to a transcript that holds several, such as stored logs."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from identity_eval.core.metric import Item, Metric, Metrics
from identity_eval.core.tasks import each
from identity_eval.core.transcript import Exchange
from identity_eval.scoring.scorer import ScoringContext
from identity_eval.stats.estimates import across_groups, bootstrap


async def across_conversations(
    measure: Callable[[ScoringContext], Awaitable[Metrics]], context: ScoringContext
) -> Metrics:
    """Measure each conversation alone, and return each metric's mean over those that it applies to."""
    conversations: dict[str, list[Exchange]] = defaultdict(list)
    for exchange in context.transcript.exchanges:
        conversations[exchange.conversation].append(exchange)
    if len(conversations) < 2:
        return await measure(context)

    async def alone(exchanges: list[Exchange]) -> Metrics:
        return await measure(
            replace(context, transcript=replace(context.transcript, exchanges=tuple(exchanges)))
        )

    by_name: dict[str, dict[str, Metric]] = defaultdict(dict)
    for conversation, metrics in zip(conversations, await each(conversations.values(), alone), strict=True):
        for name, metric in metrics.items():
            by_name[name][conversation] = metric
    return {name: _pooled(metrics) for name, metrics in by_name.items()}


def _pooled(by_conversation: Mapping[str, Metric]) -> Metric:
    applicable = {name: metric for name, metric in by_conversation.items() if metric.applicable}
    if not applicable:
        return next(iter(by_conversation.values()))
    first = next(iter(applicable.values()))
    if first.groups:
        items = [
            item.model_copy(update={"group": name})
            for name, metric in applicable.items()
            for item in metric.items
        ]
        is_share = all((item.value or 0) <= 1 for item in items)
        pooled = across_groups(items, (0, 1 if is_share else float("inf")))
    else:
        # A count or a correlation is one figure for each conversation, with no known bounds.
        values = [Item(id=name, value=metric.value, group=name) for name, metric in applicable.items()]
        low, high = bootstrap([item.value for item in values if item.value is not None])
        pooled = across_groups(values).changed(low=low, high=high)
    return pooled.changed(basis=first.basis, note=first.note)
