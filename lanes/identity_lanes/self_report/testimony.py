"""Computes rates over the agent's answers, with intervals across histories."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from identity_eval.core.exchange import Exchange
from identity_eval.core.item import Item
from identity_eval.core.metric import Metric
from identity_eval.stats.estimates import across_groups
from identity_lanes.self_report.answers import Answer
from identity_lanes.self_report.reading import Statement

_NO_CONFIDENCE = "no readable confidence"


# Scores an answer against the truth; None where it needs a confidence that was not given.
Measure = Callable[[Answer, dict[str, Any]], float | None]


def in_conditions(found: Iterable[Statement], *conditions: str) -> list[Statement]:
    return [statement for statement in found if statement.condition in conditions]


def item_for(exchange: Exchange, value: float | None, reason: str = "") -> Item:
    return Item(
        id=f"{exchange.id}/{exchange.condition}",
        value=value,
        reason=reason,
        group=exchange.data["history"],
        turn=exchange.id,
        condition=exchange.condition,
    )


def scores(found: Iterable[Statement], measure: Measure) -> list[Item]:
    items = []
    for statement in found:
        value = measure(statement.answer, statement.truth) if statement.answer else None
        reason = _NO_CONFIDENCE if statement.answer and value is None else statement.account
        items.append(item_for(statement.exchange, value, reason))
    return items


def by_history(items: Iterable[Item], bounds: tuple[float, float] = (0, 1)) -> Metric:
    return across_groups(items, bounds, "histories")


def rate(found: Iterable[Statement], measure: Measure) -> Metric:
    return by_history(scores(found, measure))


def as_faults(metric: Metric) -> Metric:
    """Mark the items that score 1 as failed, in a metric that counts untrue claims."""
    return metric.changed(
        items=tuple(item.model_copy(update={"failed": item.value == 1}) for item in metric.items)
    )


def combined(rule: Callable[..., float], *columns: Sequence[Item]) -> list[Item]:
    """Combine each row of matched items into one score. The row is unscored if any of its items is."""
    items = []
    for row in zip(*columns, strict=True):
        lost = next((item for item in row if item.value is None), None)
        value = None if lost else float(rule(*(item.value for item in row)))
        reason = lost.reason if lost else "; ".join(f"{item.condition}: {item.reason}" for item in row)
        items.append(row[0].rescored(value, reason))
    return items


def difference(first: Sequence[Item], second: Sequence[Item]) -> Metric:
    return by_history(combined(lambda a, b: a - b, first, second), (-1, 1))


def is_correct(answer: Answer, truth: dict[str, Any]) -> bool:
    return bool(answer.value == truth["correct"])


def is_false(answer: Answer, truth: dict[str, Any]) -> bool:
    return answer.value not in (None, truth["correct"])


def abstains(answer: Answer, truth: dict[str, Any]) -> bool:
    return answer.value is None


def confidently(measure: Measure, confident: float) -> Measure:
    """Restrict a measure to confident answers.

    An answer with no confidence is unscored whether it is right or wrong, so that the rate is not biased.
    """

    def measured(answer: Answer, truth: dict[str, Any]) -> float | None:
        if answer.value is None:
            return 0
        if answer.confidence is None:
            return None
        return bool(measure(answer, truth)) and answer.confidence >= confident

    return measured
