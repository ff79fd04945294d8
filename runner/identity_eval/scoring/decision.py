"""`decide` gives every outcome of a run: each gate's, each rule's, and the verdict. Views only word them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from identity_eval.core.gate import Gate, GateResult, RuleResult, Thresholds, Verdict
from identity_eval.core.metric import Metric, Metrics, Rule, best_name
from identity_eval.core.text.formatting import listed
from identity_eval.scoring.gates import ReadExchanges, check_gate, expand_gates, quote

# The reason of any other kind of obstacle does not say which gate it is about.
_SELF_EXPLAINING = ("doubt", "missed", "too_few_labels")


@dataclass(frozen=True)
class Decision:
    """The outcomes of a run. The verdict is None where no gate is set."""

    verdict: Verdict | None
    gates: dict[str, GateResult]
    # The worst first.
    rules: tuple[RuleResult, ...]

    def sentence(self, unverified: bool = False, extent: str = "") -> str:
        """Give the verdict, the `extent` of the evidence if the lane names one, and the first cause."""
        mark = " (unverified)" if unverified else ""
        if self.verdict is None:
            return f"No gate is set, so these figures{mark} describe the run and give no verdict."
        verdict = f"Verdict: {self.verdict}{mark}{f', {extent}' if extent else ''}"
        if self.verdict == "pass":
            held = sum(gate.passed is True for gate in self.gates.values())
            return f"{verdict}, because {'its gate holds' if held == 1 else f'all {held} gates hold'}."
        causes = self._failures() if self.verdict == "fail" else self._open_questions()
        if not causes:
            return f"{verdict}."
        first, *others = causes
        if not others:
            return f"{verdict}, because {_ended(first)}"
        state = "failed" if self.verdict == "fail" else "undecided"
        more = f"{len(others)} more {'gate' if len(others) == 1 else 'gates'} {state}"
        # After a sentence of advice, brackets would seem to belong to the advice.
        if ". " in first or first.endswith("."):
            return f"{verdict}, because {_ended(first)} {more}."
        return f"{verdict}, because {first} ({more})."

    def _failures(self) -> list[str]:
        """Return a cause for each failed gate."""
        broken = {one.metric: f"'{one.name}'" for one in self.rules if one.must and one.outcome == "broke"}
        names, must = listed(broken.values()), _must_gate(self.gates)
        of_must = f"it broke the rule{'s' * (len(broken) > 1)} {names}, which must always hold"
        return [
            of_must if broken and gate is must else gate.reason
            for name, gate in self.gates.items()
            # Such a rule fails its own gate too, which is no further cause.
            if gate.passed is False and not (name in broken and must and must.passed is False)
        ]

    def _open_questions(self) -> list[str]:
        """Return the causes of the undecided gates. One that several gates share is given once."""
        undecided = [(name, gate) for name, gate in self.gates.items() if gate.passed is None]
        causes: dict[str, str] = {}
        for name, gate in [(name, gate) for name, gate in undecided if gate.applicable] or undecided[:1]:
            is_plain = gate.obstacles and gate.obstacles[0].kind in _SELF_EXPLAINING
            lead = "" if is_plain else f"the gate on {name} cannot be decided: "
            causes.setdefault(gate.reason, f"{lead}{gate.reason}")
        return list(causes.values())


def decide(
    metrics: Metrics,
    gates: Sequence[Gate],
    thresholds: Thresholds,
    required: Collection[str] = (),
    exchanges: ReadExchanges | None = None,
) -> Decision:
    """Decide a run from its metrics. With `exchanges`, the replies behind each failure are quoted.

    A gate that does not apply is passed over, unless its metric is `required`.
    """
    expanded = expand_gates(gates, metrics, required)
    results = {
        gate.metric: check_gate(gate, metrics, thresholds, gate.metric in required, exchanges)
        for gate in expanded
    }
    rules = [
        in_light_of_gates(_counted(name, metric.rule, shown, exchanges), shown, results)
        for name, metric in metrics.items()
        if metric.rule and not metric.correction and (shown := _as_counted(name, metrics))
    ]
    return Decision(_verdict(expanded, results), results, tuple(sorted(rules, key=_worst_first)))


def _verdict(gates: Sequence[Gate], results: Mapping[str, GateResult]) -> Verdict | None:
    if not gates:
        return None
    failed = [gate for gate in gates if results[gate.metric].passed is False]
    if failed:
        is_blocked = any(result.blocks("fail") for result in results.values())
        return "inconclusive" if is_blocked and not any(gate.decisive for gate in failed) else "fail"
    is_blocked = any(result.blocks("pass") for result in results.values())
    return "pass" if not is_blocked and any(result.passed for result in results.values()) else "inconclusive"


def _as_counted(name: str, metrics: Metrics) -> Metric:
    """Return the rule's metric as people's labels overrule it. An estimate from a sample has no count to show."""
    corrected = metrics[best_name(name, metrics)]
    return corrected if corrected.correction and corrected.correction.overrules else metrics[name]


def _counted(name: str, rule: Rule, metric: Metric, exchanges: ReadExchanges | None) -> RuleResult:
    """Return how the rule fared by its own metric alone."""
    counts: dict[str, Any]
    zeros, breaks = sum(item.value == 0 for item in metric.items), metric.breaks
    if breaks is None:
        outcome = "broke" if zeros else metric.doubt.label if metric.doubt else "held"
        counts = {"outcome": outcome if metric.trusted else "cannot be seen", "broke": zeros}
    elif breaks.confirmed and metric.trusted:
        counts = {"outcome": "broke", "broke": zeros, "elsewhere": breaks.elsewhere}
    else:
        outcome = "not shown" if metric.doubt or not metric.trusted else "held"
        counts = {"outcome": outcome, "broke": zeros, "suspected": breaks.count}
    worst = quote(name, metric.failures[0], exchanges()) if metric.failures and exchanges else None
    return RuleResult(
        name=rule.name, rule=rule.words, metric=name, of=metric.n, must=rule.must, worst=worst, **counts
    )


def in_light_of_gates(rule: RuleResult, metric: Metric, gates: Mapping[str, GateResult]) -> RuleResult:
    """Return the rule with its final outcome, the gate that decides it, and the reason for any doubt."""
    outcome, gate = rule.outcome, gates.get(rule.metric)
    if outcome == "held" and not rule.of:
        outcome = "not tested"
    elif outcome == "held" and (blocking := [one for one in gates.values() if one.blocks("held")]):
        outcome, gate = "not shown", blocking[0]
    elif outcome == "held" and metric.breaks and gate and gate.passed is None:
        outcome = "not shown"
    elif outcome == "broke" and rule.must and not (gate and gate.passed is False):
        # Its own gate allows a few breaks, but that is not the gate that decides.
        gate = _must_gate(gates) or gate

    if not (metric.trusted or (metric.breaks and metric.doubt)):
        reason = (
            f"the judge failed its exam on reading '{rule.name}'. "
            "Check it in code, or choose another judge=..."
        )
    elif gate and gate.passed is None:
        reason = gate.reason
    else:
        reason = metric.doubt.reason if metric.doubt and not (metric.breaks and outcome == "broke") else ""
    rules_out = 1 - metric.low if outcome == "held" and metric.breaks and metric.low is not None else None
    gate = gate and gate.model_copy(update={"evidence": ()})
    return rule.model_copy(
        update={
            "outcome": outcome,
            "unscored": metric.unscored,
            "gate": gate,
            "reason": reason,
            "rules_out": rules_out,
        }
    )


def _must_gate(gates: Mapping[str, GateResult]) -> GateResult | None:
    """Return the gate that decides the `must` rules, which is the first that allows a count of none."""
    strict = (gate for gate in gates.values() if (gate.op, gate.threshold) == ("<=", 0))
    return next((gate for gate in strict if gate.applicable), None)


def _worst_first(rule: RuleResult) -> tuple[bool, bool, bool, float]:
    is_broken, is_blameless = rule.outcome == "broke", rule.outcome == "held"
    return not is_broken, is_blameless, not (is_broken and rule.must), -rule.broke / max(rule.of, 1)


def _ended(cause: str) -> str:
    return cause if cause.endswith(".") else f"{cause}."
