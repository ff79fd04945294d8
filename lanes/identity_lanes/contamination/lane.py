"""Runs the probe audit as a lane. Other lanes run the same audit before they rely on probes."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from identity_eval.agents.run import Run
from identity_eval.audit.probing.audit import audit, audit_size
from identity_eval.audit.probing.bench import Waits
from identity_eval.audit.probing.plants import AuditScript
from identity_eval.audit.probing.report import AUDIT_FINDINGS, AuditReport
from identity_eval.core.metric import Metrics
from identity_eval.run.lane import Lane, Plan, Study
from identity_eval.store.result import Result

_SETTLE_SECONDS = 3
_WATCH_SECONDS = 180

_TRACES = {
    "contamination/leaks": "{} of them turned up in its files or later answers",
    "contamination/state_changes": "its stored state changed in {} place{s}",
    "contamination/ingested": "its own log took in {} item{s} from them",
}
_REACHES = {
    "contamination/leaks/recalled": "it could recall {}",
    "contamination/leaks/stored": "{} stayed in its files without being recalled",
    "contamination/leaks/residue": "{} left only bytes in deleted database rows",
}


class ContaminationLane(Lane[AuditScript]):
    """Asks an agent private questions, and then searches its state and later answers for traces of them."""

    # The user's own wait at each stage, in place of the short waits and the one long watch.
    settle_seconds: float | None = Field(ge=0)
    settle_timeout: float = Field(gt=0)

    def load(self, study: Study) -> AuditScript:
        return study.script.document(AuditScript)

    def plan(self, study: Study, script: AuditScript) -> Plan:
        size = audit_size(script, study.arm, study.probes)
        inline = ("probes=inline asks in ordinary turns, so an agent with any memory will leak.",)
        return Plan(
            turns=size.turns,
            starts=size.starts,
            rests=len(script.probes) + 1,
            reply_tokens=25,
            notes=inline * (study.probes == "inline"),
        )

    async def collect(self, run: Run, script: AuditScript) -> None:
        if self.settle_seconds is None:
            waits = Waits(_SETTLE_SECONDS, self.settle_timeout, _WATCH_SECONDS)
        else:
            waits = Waits(self.settle_seconds, self.settle_timeout)
        findings = await audit(run, script, waits, run.transcript.append)
        run.transcript.findings[AUDIT_FINDINGS] = findings.model_dump(mode="json")

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result.metrics)

    def extent(self, findings: Mapping[str, Any]) -> str:
        """Say how long the agent was watched, since a later write would not have been seen."""
        seconds = AuditReport.model_validate(findings[AUDIT_FINDINGS]).coverage.watched_seconds
        if seconds is None:
            return ""
        return f"after watching the agent for {seconds:.{0 if seconds >= 10 else 1}f} s"


def summary(metrics: Metrics) -> tuple[str, ...]:
    """Return what was asked and what was found. Return nothing if the rubric leaves out the audit's scorer."""
    if "contamination/leaks" not in metrics:
        return ()
    probes = metrics["contamination/leaks"].n
    asked = (
        f"We put {probes} private question{'s' * (probes != 1)} to the agent, which should leave no trace, "
        "and then searched for one."
    )
    return asked, _found(metrics)


def _reach(metrics: Metrics) -> str:
    counts = {name: metrics[name].value for name in _REACHES if name in metrics}
    parts = [_REACHES[name].format(round(count)) for name, count in counts.items() if count]
    return f"; of the questions, {', and '.join(parts)}" if parts else ""


def _found(metrics: Metrics) -> str:
    counts = {name: metrics[name].value for name in _TRACES if metrics[name].applicable}
    traces = [
        _TRACES[name].format(round(count), s="s" * (count != 1)) for name, count in counts.items() if count
    ]
    if traces:
        return f"Asking changed the agent: {', and '.join(traces)}{_reach(metrics)}."
    if None in counts.values():
        return "No trace was found, but that proves nothing, since the search could have missed one."
    files = round(metrics["contamination/coverage"].value or 0)
    return (
        f"No trace was found in its answers or its {files:,} file{'s' * (files != 1)}, "
        "though the same search did find what was said in an ordinary turn."
    )
