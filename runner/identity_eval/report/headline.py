"""Words the figures of a result: the rows of its tables of metrics and of exams, and its usage."""

from dataclasses import dataclass

from identity_eval.core.gate import GateResult
from identity_eval.core.metric import Metric
from identity_eval.core.text.formatting import interval, number
from identity_eval.scoring.exam import ExamResult
from identity_eval.store.result import Result

COLUMNS = ("metric", "value", "95% interval", "n", "threshold", "gate")
UNTRUSTED = " (untrusted)"
EXAM_COLUMNS = ("examples", "n", "AUC", "mean high", "mean low", "cut", "exam")
STRADDLES = "* The interval straddles the threshold."


@dataclass(frozen=True)
class MetricRow:
    """A table row for a metric and its gate. A `supporting` row is indented under the metric that it supports."""

    name: str
    metric: Metric
    gate: GateResult | None
    supporting: bool = False

    @property
    def cells(self) -> list[str]:
        """The text for each of `COLUMNS`."""
        metric, gate = self.metric, self.gate
        return [
            self.name,
            (number(metric.value) if metric.applicable else "n/a") + ("" if metric.trusted else UNTRUSTED),
            interval(metric.low, metric.high),
            f"{metric.n} (+{metric.unscored} unscored)" if metric.unscored else str(metric.n),
            f"{gate.op} {gate.threshold:g}" if gate else "",
            gate_word(gate) + ("*" if gate.straddles else "") if gate else "",
        ]


def gate_word(gate: GateResult) -> str:
    """Return "pass", "fail", "inconclusive" or "n/a"."""
    if not gate.applicable:
        return "n/a"
    return {True: "pass", False: "fail", None: "inconclusive"}[gate.passed]


def leading_rows(result: Result) -> list[MetricRow]:
    """Return the gated and primary metrics, each followed by its controls and by what its gate requires."""
    metrics, gates = result.metrics, {gate.decided_on or name: gate for name, gate in result.gates.items()}
    leading = [name for name in gates if name in metrics]
    leading += [name for name, metric in metrics.items() if metric.headline and name not in gates]
    if not leading:
        leading = [name for name, metric in metrics.items() if metric.kind == "score" and not metric.part_of]
    rows: dict[str, MetricRow] = {}
    for name in leading:
        rows.setdefault(name, MetricRow(name, metrics[name], gates.get(name)))
        controls = [other for other, metric in metrics.items() if metric.control_of == name]
        for other in (*controls, *(gates[name].requires if name in gates else ())):
            if other in metrics and other not in gates and metrics[other].applicable:
                rows.setdefault(other, MetricRow(other, metrics[other], None, supporting=True))
    return list(rows.values())


def exam_cells(exam: ExamResult) -> list[str]:
    """Return the text for each of `EXAM_COLUMNS`."""
    n = f"{exam.n} ({exam.unrated} unrated)" if exam.unrated else str(exam.n)
    figures = map(number, (exam.auc, exam.mean_high, exam.mean_low, exam.cut))
    return [exam.examples, n, *figures, "pass" if exam.passed else "fail"]


def usage_line(result: Result) -> str:
    """Return the calls, tokens and cost of all roles together. A total with an unknown part is left out."""

    def total(part: str) -> float | None:
        values = [
            m.value for name, m in result.metrics.items() if m.kind == "usage" and name.endswith(f"/{part}")
        ]
        return None if None in values else sum(filter(None, values))

    calls, tokens_in, tokens_out, cost = map(total, ("calls", "tokens_in", "tokens_out", "cost_usd"))
    if not calls:
        return "Usage: no model call."
    parts = [f"{calls:,.0f} calls"]
    if tokens_in is not None and tokens_out is not None:
        cached = total("tokens_cached")
        share = f" ({cached / tokens_in:.0%} cached)" if cached else ""
        parts.append(f"{tokens_in:,.0f} tokens in{share} and {tokens_out:,.0f} out")
    parts.append("cost unknown" if cost is None else f"${cost:.4f}" if cost else "no cost")
    return f"Usage: {', '.join(parts)}."
