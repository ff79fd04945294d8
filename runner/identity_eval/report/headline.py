"""Chooses and words what the terminal, the report and the Markdown summary show first for a cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, zip_longest

from identity_eval.core.gate import Evidence, GateResult
from identity_eval.core.metric import Groups, Metric
from identity_eval.core.text.formatting import interval, number
from identity_eval.scoring.exam import ExamResult
from identity_eval.store.calls import reuse_sentence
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


def status_word(result: Result) -> str:
    """Return the cell's status. Its stored word for a crash, "failed", could be mistaken for a failed gate."""
    if result.status != "failed":
        return result.status
    return "contaminated" if result.unverified else "crashed"


def outcome_word(result: Result) -> str:
    """Return a cell's verdict, or why it has none."""
    return (result.verdict or "no gate") if result.status == "complete" else status_word(result)


def why_unfinished(result: Result) -> str:
    """Return a sentence on why a cell has no verdict."""
    what = "crashed" if status_word(result) == "crashed" else f"was {status_word(result)}"
    return f"The cell {what}, so it has no verdict: {result.error or 'run it again to finish it.'}"


def lead_sentences(result: Result) -> tuple[str, ...]:
    """Return the sentences that sum up the result. The last one gives the verdict."""
    return result.summary


def headline_rows(result: Result) -> list[MetricRow]:
    """Return the rows to show first. Beside a table of rules, those that add nothing to it are left out."""
    rows = _leading_rows(result)
    if not result.rules:
        return rows
    left_out = {rule.metric for rule in result.rules}
    # A gate that does not apply matters only where nothing else explains an inconclusive verdict.
    explained = any(gate.applicable and gate.passed is None for gate in result.gates.values())
    if explained or result.verdict != "inconclusive":
        left_out |= {name for name, gate in result.gates.items() if not gate.applicable}
    supported = {row.name for row, following in pairwise(rows) if following.supporting}
    return [row for row in rows if row.name not in left_out or row.name in supported]


def _leading_rows(result: Result) -> list[MetricRow]:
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


def all_rows(result: Result) -> list[MetricRow]:
    """Return a row for every metric, with the headline rows first."""
    rows = {row.name: row for row in _leading_rows(result)}
    rest = (MetricRow(name, metric, None) for name, metric in result.metrics.items() if name not in rows)
    return [*rows.values(), *rest]


def exam_cells(exam: ExamResult) -> list[str]:
    """Return the text for each of `EXAM_COLUMNS`."""
    n = f"{exam.n} ({exam.unrated} unrated)" if exam.unrated else str(exam.n)
    figures = map(number, (exam.auc, exam.mean_high, exam.mean_low, exam.cut))
    return [exam.examples, n, *figures, "pass" if exam.passed else "fail"]


def evidence_of(result: Result) -> list[Evidence]:
    """Return the evidence of the failed gates, taking one piece from each in turn. Quoted replies come first.

    What the table of rules shows is left out.
    """
    in_table = {rule.metric for rule in result.rules}
    quoted = [rule.worst for rule in result.rules if rule.worst and rule.outcome == "broke"]
    places, replies = {one.place for one in quoted}, {one.reply for one in quoted if one.reply}
    by_rank = zip_longest(*(gate.evidence for gate in result.gates.values()))
    found = [
        one
        for one in filter(None, chain.from_iterable(by_rank))
        if one.metric not in in_table and one.place not in places and one.reply not in replies
    ]
    return sorted(found, key=lambda evidence: not evidence.reply)


def notes_on_rules(result: Result) -> list[str]:
    """Return the notes of the metrics that the rules are part of. They say how far to trust the table."""
    wholes = dict.fromkeys(result.metrics[rule.metric].part_of for rule in result.rules)
    notes = (result.metrics[name].note for name in wholes if name and name in result.metrics)
    return list(filter(None, notes))


def notes_of(result: Result, rows: list[MetricRow]) -> Iterator[str]:
    """Yield the notes and warnings on the whole run, and then those on these rows."""
    if result.sealed:
        yield f"Sealed set: only aggregates are shown. Openings from this output folder: {result.openings}."
    yield from result.notes
    by_note: dict[str, list[str]] = {}
    for row in rows:
        if row.metric.note:
            by_note.setdefault(row.metric.note, []).append(row.name)
    for note, (first, *others) in by_note.items():
        yield f"{first}{f' and {len(others)} more' if others else ''}: {note}"
    lone = (row.metric.groups for row in rows if row.metric.unreplicated and not row.metric.correction)
    yield from dict.fromkeys(map(_no_interval, filter(None, lone)))


def gate_notes(result: Result) -> list[str]:
    """Return a sentence for each gate that gives a reason for its outcome."""
    return [
        f"Gate {name}: {gate.reason}{'' if gate.reason.endswith('.') else '.'}"
        for name, gate in result.gates.items()
        if gate.reason and gate.applicable
    ]


def usage_lines(result: Result) -> list[str]:
    """Return the usage, and then how much of it came from the cache, if any did."""
    return list(filter(None, [usage_line(result), reuse_sentence(result.reused)]))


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


def _no_interval(groups: Groups) -> str:
    if groups.name == "conversations":
        return "One conversation gives no interval across conversations; sweep seeds to get one."
    return f"An interval takes two or more {groups.name}, and this run has one."
