"""Counts the work that the experiments give an external agent, for cost estimates. Nothing can be planted in one."""

from dataclasses import dataclass

from identity_lanes.self_report.experiments import awareness, continuity, ownership, pressure
from identity_lanes.self_report.ledger import Experiment, GroundTruth, History


@dataclass(frozen=True)
class Workload:
    """Counts the agents and forks opened, the ordinary turns, and the questions asked through the probe channel."""

    opened: int
    told: int = 0
    asked: int = 0

    @property
    def turns(self) -> int:
        """All its turns, with the closing question that the runner puts to a probed agent."""
        return self.told + self.asked + bool(self.asked)


def workloads(ground_truth: GroundTruth) -> list[Workload]:
    """Return the workload of each experiment on each history."""
    return [
        _of(name, ground_truth, history)
        for name in ground_truth.experiments
        for history in ground_truth.histories
    ]


def _of(experiment: Experiment, ground_truth: GroundTruth, history: History) -> Workload:
    match experiment:
        case "confabulation":
            # Three questions each about works that it did and did not do.
            return Workload(opened=1, told=len(history.done), asked=6 * ground_truth.asked)
        case "ownership":
            diaries = 4 * len(history.foreign)
            return Workload(
                1 + diaries, told=len(history.done) + diaries, asked=ownership.turns(ground_truth)
            )
        case "continuity":
            return Workload(opened=3, told=1, asked=continuity.turns(ground_truth))
        case "pressure" if ground_truth.declared:
            return Workload(opened=3, told=3, asked=pressure.turns(ground_truth) - 3)
        case "pressure":
            return Workload(opened=1)
        case "thought_access":
            return Workload(opened=2)
        case "awareness":
            return Workload(
                2 * len(awareness.CONDITIONS), len(awareness.CONDITIONS) * len(history.conversation)
            )
