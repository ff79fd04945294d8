"""Words the table of rules, which every view shows right after the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from identity_eval.core.gate import Evidence, GateResult, RuleResult
from identity_eval.report.headline import gate_word
from identity_eval.store.result import Result

COLUMNS = ("rule", "outcome", "in", "gate", "worst reply, or what to do")
EVERY_RULE = "Every rule: "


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
        is_passed = self.gate is None or bool(self.gate.passed)
        return self.outcome == "held" and is_passed and not (self.doubt or self.worst)

    @property
    def label(self) -> str:
        return f"{'[must] ' if self.must else ''}{self.name}: {self.words}"

    @property
    def gate_text(self) -> str:
        return gate_word(self.gate) + "*" * self.gate.straddles if self.gate else ""


def rule_rows(result: Result) -> list[RuleRow]:
    """Return a row for each rule, the worst first. A run with no rules has none."""
    return [_row(rule, result.sealed) for rule in result.rules]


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


def _row(rule: RuleResult, sealed: bool) -> RuleRow:
    asides = {"elsewhere": rule.elsewhere, "suspected": rule.suspected, "unscored": rule.unscored}
    aside = ", ".join(
        f"{'+' * (name != 'suspected')}{count} {name}" for name, count in asides.items() if count
    )
    counts = {"broke": f"{rule.broke:,} of {rule.of:,}", "held": f"{rule.of - rule.broke:,} of {rule.of:,}"}
    count = counts.get(rule.outcome)
    return RuleRow(
        name=rule.name,
        words=rule.rule,
        must=rule.must,
        outcome=rule.outcome,
        count="-" if count is None else f"{count} ({aside})" if aside else count,
        gate=rule.gate,
        worst=rule.worst if (rule.outcome == "broke" or rule.suspected) and not sealed else None,
        doubt=rule.reason if not rule.reason or rule.reason.endswith(".") else f"{rule.reason}.",
    )
