"""The table of rules that leads every view of a persona's result."""

from collections.abc import Callable, Iterable

from identity_eval.core.gate import Evidence
from identity_eval.core.metric import Metric, Metrics, best_name
from identity_eval.core.schema import Frozen


class RuleResult(Frozen):
    """How one rule fared."""

    name: str
    # The rule in words.
    rule: str
    # The metric that it is gated on.
    metric: str
    # "held", "broke", or the label of the metric's doubt, such as "not tested".
    outcome: str
    # In how many units it broke, of those in which it was at stake.
    broke: int
    of: int
    must: bool = False
    # A sealed set has none.
    worst: Evidence | None = None


def rule_results(
    metrics: Metrics, quote_worst: Callable[[str, Metric], Evidence | None]
) -> Iterable[RuleResult]:
    """Return a row for each metric that stands for a rule. Broken rules come first, and held ones last."""
    rows = []
    for name, judged in metrics.items():
        if judged.rule is None or judged.correction:
            continue
        corrected = metrics[best_name(name, metrics)]
        # An estimate from a sample has no count to show.
        metric = corrected if corrected.correction and corrected.correction.overrules else judged
        broke = sum(item.value == 0 for item in metric.items)
        outcome = "broke" if broke else metric.doubt.label if metric.doubt else "held"
        rows.append(
            RuleResult(
                name=judged.rule.name,
                rule=judged.rule.words,
                metric=name,
                outcome=outcome if metric.trusted else "cannot be seen",
                broke=broke,
                of=metric.n,
                must=judged.rule.must,
                worst=quote_worst(name, metric) if broke else None,
            )
        )
    return sorted(rows, key=_worst_first)


def _worst_first(row: RuleResult) -> tuple[bool, bool, bool, float]:
    is_broken = row.outcome == "broke"
    return not is_broken, row.outcome == "held", not (is_broken and row.must), -row.broke / max(row.of, 1)
