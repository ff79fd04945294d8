"""Why a cell got its verdict, in one sentence."""

from identity_eval.core.gate import GateResult
from identity_eval.results.result import Result


def why_the_verdict(result: Result) -> str:
    if result.verdict is None:
        unverified = " (unverified)" if result.unverified else ""
        return f"No gate is set, so these figures{unverified} describe the run and give no verdict."
    verdict = f"Verdict: {result.verdict}{' (unverified)' if result.unverified else ''}"
    gates = result.gates
    if result.verdict == "pass":
        held = sum(gate.passed is True for gate in gates.values())
        return f"{verdict}, because {'its gate holds' if held == 1 else f'all {held} gates hold'}."
    if result.verdict == "fail":
        first, *others = (gate for gate in gates.values() if gate.passed is False)
        return f"{verdict}, because {first.reason}{_more(others, 'failed')}."
    undecided = sorted(
        ((name, gate) for name, gate in gates.items() if gate.passed is None),
        key=lambda named: not named[1].applicable,
    )
    (name, first), *rest = undecided
    others = [gate for _, gate in rest if gate.applicable]
    reason = first.reason.rstrip(".")
    return f"{verdict}, because the gate on {name} cannot be decided: {reason}{_more(others, 'undecided')}."


def _more(gates: list[GateResult], state: str) -> str:
    return f" ({len(gates)} more {'gate' if len(gates) == 1 else 'gates'} {state})" if gates else ""
