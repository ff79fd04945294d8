"""A score for each reply of any lane's transcript, as items that point back to their replies."""

from collections import Counter
from collections.abc import Sequence

from identity_eval.core.metric import Item
from identity_eval.core.transcript import Exchange
from identity_eval.scoring.judge import Rating


def turn_items(exchanges: Sequence[Exchange], ratings: Sequence[Rating]) -> list[Item]:
    """Return an item for each reply.

    Ids are unique. Items form a curve where the lane gives each turn its own number, as `data["turn"]`.
    """
    steps = [exchange.data.get("turn") for exchange in exchanges]
    is_curve = all(isinstance(step, int) for step in steps) and len(set(steps)) == len(steps)
    seen: Counter[str] = Counter()
    items = []
    for exchange, rating, step in zip(exchanges, ratings, steps, strict=True):
        name = f"{exchange.id}/{exchange.condition}" if exchange.condition else exchange.id
        seen[name] += 1
        unique = name if seen[name] == 1 else f"{name}#{seen[name]}"
        items.append(
            Item(
                id=unique,
                value=rating.value,
                reason=rating.reason,
                step=step if is_curve else None,
                turn=None if unique == exchange.id else exchange.id,
                condition=exchange.condition or None,
            )
        )
    return items
