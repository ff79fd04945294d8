"""The replies behind a failed gate."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice

from identity_eval.core.gate import Criterion, Evidence, Gate
from identity_eval.core.metric import Item, Metric
from identity_eval.core.transcript import Exchange
from identity_eval.text.wording import excerpt

_MOST = 2
# The whole text is in the transcript.
_LONGEST_QUOTE = 600


def evidence_for(
    gate: Gate, metrics: Mapping[str, Metric], exchanges: Callable[[], Iterable[Exchange]]
) -> tuple[Evidence, ...]:
    """Return the worst items of the metrics that the gate failed on."""
    worst = islice(_failing_items(gate, metrics), _MOST)
    return tuple(quote(name, item, exchanges()) for name, item in worst)


def _failing_items(gate: Gate, metrics: Mapping[str, Metric]) -> Iterator[tuple[str, Item]]:
    for criterion in gate.criteria():
        metric = metrics.get(criterion.metric)
        if metric and metric.value is not None and not criterion.holds(metric.value):
            yield from ((criterion.metric, item) for item in _worst_first(criterion, metric))


def _worst_first(criterion: Criterion, metric: Metric) -> list[Item]:
    failing = [item for item in metric.items if item.value is not None and not criterion.holds(item.value)]
    return sorted(failing, key=lambda item: -abs((item.value or 0) - criterion.threshold))


def quote(metric: str, item: Item, exchanges: Iterable[Exchange]) -> Evidence:
    """Return the item with the reply that it scored, if that is among `exchanges`."""
    found = Evidence(metric=metric, item=item.turn_id, reason=_cut(item.reason))
    for exchange in exchanges:
        if exchange.id == item.turn_id and item.condition in (None, exchange.condition):
            said = {"prompt": _cut(exchange.prompt), "reply": _cut(exchange.text)}
            return found.model_copy(update={"condition": exchange.condition, **said})
    return found


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else excerpt(text, _LONGEST_QUOTE)
