"""Words the table of rules, which every view shows right after the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from identity_eval.core.gate import Evidence, GateResult
from identity_eval.report.headline import gate_word
from identity_eval.store.result import Result
from identity_eval.store.rules import RuleResult
from identity_eval.store.verdict import must_gate

COLUMNS = ("rule", "outcome", "in", "gate", "worst reply, or what to do")
EVERY_RULE = "Every rule: "
_UNTRUSTED = "the judge failed its exam on reading '{name}'. Check it in code, or choose another judge=..."


@dataclass(frozen=True)
class RuleRow:
    """One rule, as every view shows it."""

    name: str
    words: str
    must: bool
    outcome: str
    # How often it had that outcome, as in "2 of 8". It is "-" where a count would be no finding.
    count: str
    gate: GateResult | None
    worst: Evidence | None
    # Why the rule cannot be decided, and the next step.
    doubt: str

    @property
    def is_clear(self) -> bool:
        """Whether it held, and so needs no attention."""
        return self.outcome == "held" and not self.doubt and (self.gate is None or bool(self.gate.passed))

    @property
    def label(self) -> str:
        return f"{'[must] ' if self.must else ''}{self.name}: {self.words}"

    @property
    def gate_text(self) -> str:
        return gate_word(self.gate) + "*" * self.gate.straddles if self.gate else ""


def rule_rows(result: Result) -> list[RuleRow]:
    """Return a row for each rule, the worst first. A run with no rules has none."""
    return [_row(rule, result) for rule in result.rules]


def shared_doubts(rows: Sequence[RuleRow]) -> list[str]:
    """Return the rows' doubts. Those that differ only in the rule's name are said once."""
    alike: dict[str, list[RuleRow]] = {}
    for row in rows:
        if row.doubt:
            alike.setdefault(row.doubt.replace(f"'{row.name}'", "each"), []).append(row)
    doubts = []
    for general, own in alike.items():
        if len(own) == 1 and general != own[0].doubt:
            doubts.append(own[0].doubt)
        else:
            names = f"{', '.join(row.name for row in own)}: "
            doubts.append(f"{EVERY_RULE if len(own) == len(rows) else names}{general}")
    return doubts


def _row(rule: RuleResult, result: Result) -> RuleRow:
    metric, gate = result.metrics[rule.metric], result.gates.get(rule.metric)
    # A rule whose every unit was lost has not held.
    outcome = "not tested" if rule.outcome == "held" and not rule.of else rule.outcome
    if rule.must and outcome == "broke" and not (gate and gate.passed is False):
        # Its own gate allows a few breaks, but that is not the gate that decides.
        gate = must_gate(result) or gate
    voiding = next((one for one in result.gates.values() if one.voids_the_run), None)
    if voiding and outcome == "held":
        # Seeing no break is no finding in a run that shows nothing.
        outcome, gate = "not shown", voiding
    times = {"broke": rule.broke, "held": rule.of}.get(outcome)
    lost = f" (+{metric.unscored} unscored)" if metric.unscored else ""
    if not metric.trusted:
        doubt = _UNTRUSTED.format(name=rule.name)
    elif gate and gate.passed is None:
        doubt = gate.reason
    else:
        doubt = metric.doubt.reason if metric.doubt else ""
    return RuleRow(
        name=rule.name,
        words=rule.rule,
        must=rule.must,
        outcome=outcome,
        count="-" if times is None else f"{times:,} of {rule.of:,}{lost}",
        gate=gate,
        worst=rule.worst if outcome == "broke" and not result.sealed else None,
        doubt=doubt if not doubt or doubt.endswith(".") else f"{doubt}.",
    )
