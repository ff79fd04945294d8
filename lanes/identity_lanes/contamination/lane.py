"""Runs the probe audit as a lane. Other lanes run the same audit before they rely on probes."""

from collections.abc import Sequence

from pydantic import Field

from identity_eval.api import (
    AUDIT_FINDINGS,
    AuditScript,
    Lane,
    Plan,
    Result,
    Run,
    Study,
    Waits,
    audit,
    audit_size,
)
from identity_lanes.contamination.summary import summary

_SETTLE_SECONDS = 3
_WATCH_SECONDS = 180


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
            turns=size.turns, starts=size.starts, reply_tokens=25, notes=inline * (study.probes == "inline")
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
