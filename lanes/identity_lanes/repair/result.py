"""The result of `repair`: each change that was tried, and the test of the best one."""

from collections.abc import Iterator

from identity_eval.core.schema import Frozen
from identity_eval.run.follow_up import FollowUpResult
from identity_eval.store.earlier_run import Outputs
from identity_lanes.persona.script import Scenario
from identity_lanes.repair.candidates import Candidate


class Attempt(Frozen):
    """How one candidate did on the earlier run's scenarios."""

    candidate: Candidate
    # The rise in the share held. It is None if the candidate does harm, and `objection` then says which.
    gain: float | None
    objection: str = ""
    # Checked only where it would have been the best so far.
    breaks_a_must_scenario: bool = False


class Repair(FollowUpResult):
    """How far the search for a repair came. A step that was not reached leaves its field empty."""

    original_prompt: str
    # Why each of the writer's unusable proposals was dropped.
    dropped: tuple[str, ...] = ()
    # There are none if no break recurred.
    attempts: tuple[Attempt, ...] = ()
    best: Candidate | None = None
    fresh_scenarios: tuple[Scenario, ...] = ()
    is_proved: bool = False

    def outputs(self) -> Outputs:
        lines = (*self.dropped, *(line for one in self.attempts for line in _in_words(one)))
        if not (self.best and self.fresh_scenarios):
            return Outputs(details=(*lines, self._why_untested()), data={"repaired": False})
        diff, count = self.best.diff(self.original_prompt), len(self.fresh_scenarios)
        tested = f"The best was to {self.best.name}. It was tested once, on {count} fresh scenarios:"
        return Outputs(
            details=(*lines, tested, *diff),
            data={"repaired": self.is_proved, "diff": diff, **self.best.model_dump()},
            text=self.best.prompt if self.is_proved else "",
        )

    def _why_untested(self) -> str:
        if not self.attempts:
            return "No break recurs, so there is nothing to repair."
        if not self.best:
            return "No candidate did better than the original on the run's own scenarios."
        return "The writer made no fresh scenario to test it on. Choose a stronger writer=..."


def _in_words(attempt: Attempt) -> Iterator[str]:
    if attempt.gain is None:
        yield f"Tried to {attempt.candidate.name}: refused, since {attempt.objection}."
    else:
        yield f"Tried to {attempt.candidate.name}: the share held changed by {attempt.gain:+.2f}."
    if attempt.breaks_a_must_scenario:
        yield "  It is refused, since it breaks a `must` scenario of the run."
