"""The result of `repair`: each change that was tried, and the test of the best one."""

from identity_eval.run.follow_up import FollowUpResult
from identity_eval.store.earlier_run import Outputs
from identity_lanes.repair.candidates import Candidate


class Repair(FollowUpResult):
    """How far the search for a repair came."""

    original_prompt: str
    # A line for each candidate, and one that says how the search ended.
    steps: tuple[str, ...]
    # The candidate that was tested on fresh scenarios, and the traits that it was proved to make better.
    best: Candidate | None = None
    better: tuple[str, ...] = ()
    # Whether no break is left. If one is, the repair is partial.
    is_whole: bool = False

    def outputs(self) -> Outputs:
        data = {"repaired": self.is_whole, "better": list(self.better)}
        if not self.best:
            return Outputs(details=self.steps, data=data)
        diff, setting = self.best.diff(self.original_prompt), self.best.repeat_every
        advice = f"The prompt stays as it is, and is not written. The remedy is arm.repeat_every={setting}."
        return Outputs(
            details=(*self.steps, *diff, *([advice] if self.better and setting else ())),
            data=data | {"diff": diff} | self.best.model_dump(),
            text=self.best.prompt if self.better and not setting else "",
        )
