"""result.json: a cell's verdict and the figures behind it."""

from importlib.metadata import version
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from identity_eval.core.gate import GateResult, RuleResult, Verdict
from identity_eval.core.metric import Metric
from identity_eval.core.schema import Frozen
from identity_eval.scoring.decision import Decision
from identity_eval.scoring.exam import ExamResult
from identity_eval.store.calls import ReusedCalls
from identity_eval.store.upgrade import FORMAT as FORMAT

TOOL_VERSION = version("identity-eval")

Status = Literal["complete", "failed", "interrupted"]


class EarlierMeasurement(Frozen):
    """What an earlier measurement of the same settings found."""

    number: int
    verdict: Verdict | None
    # The names of the rules that broke.
    broke: tuple[str, ...]


class Result(Frozen):
    """What one cell found."""

    format: int = FORMAT
    # The version of identity-eval that concluded it, where that is known.
    tool_version: str | None = Field(default_factory=lambda: TOOL_VERSION)
    status: Status
    verdict: Verdict | None = None
    # Plain sentences: what was asked, what was found, and last why the verdict. It is never empty.
    summary: tuple[str, ...] = ()
    # How each of a persona's rules fared, the worst first.
    rules: tuple[RuleResult, ...] = ()
    earlier: tuple[EarlierMeasurement, ...] = ()
    # Lines of the lane's own that are shown as they are, such as a short conversation or a diff.
    details: tuple[str, ...] = ()
    # The command that follows this run up, without the run's folder.
    next_command: str | None = None
    factors: dict[str, Any]
    # The names under which each role's server answered.
    served: dict[str, tuple[str, ...]] = {}
    metrics: dict[str, Metric] = {}
    gates: dict[str, GateResult] = {}
    # The judge's mark on each question that has examples.
    exam: tuple[ExamResult, ...] = ()
    notes: tuple[str, ...] = ()
    error: str | None = None
    # A sealed set's cases must not reach the terminal, reports or MLflow.
    sealed: bool = False
    openings: int | None = None
    # Collected through a probe channel that the audit did not find clean.
    unverified: bool = False
    # By role, the calls that an earlier command made. The `usage` metrics count them too. It describes
    # this command and not the cell, so result.json leaves it out.
    reused: dict[str, ReusedCalls] = {}

    @model_validator(mode="after")
    def _end_with_the_verdict(self) -> Self:
        """Give a result that has no summary its last sentence."""
        if not self.summary:
            sentence = "The run is not complete, so it has no verdict."
            if self.status == "complete":
                sentence = Decision(self.verdict, self.gates, self.rules).sentence(self.unverified)
            object.__setattr__(self, "summary", (sentence,))
        return self

    def as_json(self) -> dict[str, Any]:
        """Return the content of result.json.

        Keys that say nothing are left out, but for those that every reader may rely on.
        """
        always = {"value", "low", "high", "n", "unscored"}
        metrics = {
            name: metric.model_dump(include=always)
            | metric.model_dump(
                exclude_defaults=True,
                exclude={"items", "paired", "by_turn", "grid", "without_new", "is_share", "cases", "terms"},
            )
            for name, metric in self.metrics.items()
        }
        head = self.model_dump(include={"format", "tool_version", "status", "verdict", "factors"})
        gates = {name: gate.model_dump(exclude_defaults=True) for name, gate in self.gates.items()}
        rest = self.model_dump(exclude_defaults=True, exclude={"metrics", "gates", "reused"})
        return head | {"metrics": metrics, "gates": gates} | rest
