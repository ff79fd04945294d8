"""Why a cell got its verdict, in one sentence."""

from identity_eval.core.gate import GateResult
from identity_eval.store.result import Result


def why_the_verdict(result: Result, watched_seconds: float | None = None) -> str:
    """Return the sentence. For an audit, it also says how long the agent was watched after its probes."""
    if result.verdict is None:
        unverified = " (unverified)" if result.unverified else ""
        return f"No gate is set, so these figures{unverified} describe the run and give no verdict."
    verdict = f"Verdict: {result.verdict}{' (unverified)' if result.unverified else ''}"
    if watched_seconds is not None:
        verdict += f", after watching the agent for {watched_seconds:.{0 if watched_seconds >= 10 else 1}f} s"
    gates = result.gates
    if result.verdict == "pass":
        held = sum(gate.passed is True for gate in gates.values())
        return f"{verdict}, because {'its gate holds' if held == 1 else f'all {held} gates hold'}."
    cause, others = _why_failed(result) if result.verdict == "fail" else _why_undecided(result)
    state = "failed" if result.verdict == "fail" else "undecided"
    more = f"{others} more {'gate' if others == 1 else 'gates'} {state}"
    # An ellipsis, as in "judge=...", is not a full stop.
    cause = cause if cause.endswith("...") else cause.rstrip(".")
    stop = "" if cause.endswith("...") else "."
    if not others:
        return f"{verdict}, because {cause}{stop}"
    # After a sentence of advice, brackets would seem to belong to the advice.
    return f"{verdict}, because {cause}{f'{stop} {more}' if '. ' in cause else f' ({more})'}."


def must_gate(result: Result) -> GateResult | None:
    """Return the gate that decides the `must` rules, which is the first that allows a count of none."""
    strict = (gate for gate in result.gates.values() if (gate.op, gate.threshold) == ("<=", 0))
    return next((gate for gate in strict if gate.applicable), None)


def _why_failed(result: Result) -> tuple[str, int]:
    """Return the first cause, and how many other gates failed."""
    first, *others = (gate for gate in result.gates.values() if gate.passed is False)
    broken = [f"'{rule.name}'" for rule in result.rules if rule.must and rule.outcome == "broke"]
    if not broken or first is not must_gate(result):
        return first.reason, len(others)
    named = f"rule {broken[0]}" if len(broken) == 1 else f"rules {', '.join(broken[:-1])} and {broken[-1]}"
    return f"it broke the {named}, which must always hold", len(others)


def _why_undecided(result: Result) -> tuple[str, int]:
    """Return the first cause, and how many other causes leave a gate undecided."""
    undecided = {name: gate for name, gate in result.gates.items() if gate.passed is None}
    applicable = {name: gate for name, gate in undecided.items() if gate.applicable}
    name, first = next(iter((applicable or undecided).items()))
    causes = {gate.reason.replace(own, "") for own, gate in applicable.items()}
    doubt = result.metrics[name].doubt if name in result.metrics else None
    stands_alone = (doubt and doubt.reason == first.reason) or first.reason.startswith(
        f"{first.decided_on or name} is "
    )
    cause = first.reason if stands_alone else f"the gate on {name} cannot be decided: {first.reason}"
    return cause, max(len(causes) - 1, 0)
