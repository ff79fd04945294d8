"""Telling a lane whether its verdict is already clear, so that it can stop."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from identity_eval.comparing.comparison import Sweep
from identity_eval.comparing.runs import StoredRun
from identity_eval.config.comparison import load_baseline, rules_for
from identity_eval.core.transcript import STOPPED_EARLY, Transcript
from identity_eval.results.folder import Scored
from identity_eval.results.result import Result
from identity_eval.scoring.gates import apply_gates, expand_gates
from identity_eval.sweep.cell import Cell
from identity_eval.sweep.score import Scoring


@dataclass(frozen=True)
class StoppingRule:
    """Decides a partial transcript just as it would be decided if the run stopped there."""

    cell: Cell
    scoring: Scoring

    async def is_clear(self, so_far: Transcript, may_pass: bool) -> bool:
        settings = self.cell.settings
        scores = await self.scoring.scores_of(
            replace(so_far, findings=so_far.findings | {STOPPED_EARLY: True})
        )
        metrics = {name: metric for scored in scores.values() for name, metric in scored.metrics.items()}
        required = [gate.metric for gate in settings.gates]
        verdict, _ = apply_gates(
            expand_gates(settings.all_gates, metrics, required), metrics, settings.thresholds, required
        )
        gates_are_clear = verdict == "fail" or (may_pass and verdict == "pass")
        if not self._baseline:
            return gates_are_clear
        release = self._against_the_baseline(scores)
        return release == "regression" or (
            release == "pass" and (gates_are_clear or (may_pass and not verdict))
        )

    def _against_the_baseline(self, scores: Mapping[str, Scored]) -> str:
        """Return the release's verdict. Without a margin, only a regression can be clear before the end."""
        cell, settings = self.cell, self.cell.settings
        result = Result(status="complete", factors=cell.inputs.factors, sealed=cell.inputs.sealed)
        run = StoredRun.of(cell.folder, cell.inputs, result, list(scores.values()))
        rules = rules_for([run], settings, [run.lane])
        verdict = Sweep([run], rules, self._baseline).release_verdict
        return "inconclusive" if verdict == "pass" and rules.margin is None else verdict

    @cached_property
    def _baseline(self) -> list[StoredRun]:
        baseline = self.cell.settings.compare.baseline
        return load_baseline(baseline) if baseline else []
