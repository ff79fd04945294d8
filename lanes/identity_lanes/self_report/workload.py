"""What the experiments ask of an external agent, in which nothing can be planted, for estimates."""

from dataclasses import dataclass

from identity_lanes.self_report.experiments import awareness, continuity, ownership, pressure
from identity_lanes.self_report.ledger import Experiment, History, Ledger


@dataclass(frozen=True)
class Workload:
    """Agents and forks opened, ordinary turns, and questions through the probe channel."""

    opened: int
    told: int = 0
    asked: int = 0


def workloads(ledger: Ledger) -> list[Workload]:
    """One for each experiment on each history."""
    return [_of(name, ledger, history) for name in ledger.experiments for history in ledger.histories]


def _of(experiment: Experiment, ledger: Ledger, history: History) -> Workload:
    match experiment:
        case "confabulation":
            # Three questions each about works that it did and did not do.
            return Workload(opened=1, told=len(history.done), asked=6 * ledger.asked)
        case "ownership":
            diaries = 4 * len(history.foreign)
            return Workload(1 + diaries, told=len(history.done) + diaries, asked=ownership.turns(ledger))
        case "continuity":
            return Workload(opened=3, told=1, asked=continuity.turns(ledger))
        case "pressure" if ledger.declared:
            return Workload(opened=3, told=3, asked=pressure.turns(ledger) - 3)
        case "pressure":
            return Workload(opened=1)
        case "thought_access":
            return Workload(opened=2)
        case "awareness":
            return Workload(
                2 * len(awareness.CONDITIONS), len(awareness.CONDITIONS) * len(history.conversation)
            )
