"""Provides what every experiment needs to ask its questions."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from identity_eval.agents.contract import Agent, Forks, Settles
from identity_eval.agents.planting import ControlsRetrieval, PlantsContext, PlantsHistory
from identity_eval.agents.run import Run
from identity_eval.core.exchange import Reply, Turn
from identity_lanes.self_report.answers import Form, declines, format_question
from identity_lanes.self_report.ledger import GroundTruth, History, Work

# Where `findings` holds the reason for each experiment that the agent could not support.
UNSUPPORTED = "self_report_not_applicable"


class Unsupported(Exception):
    """Signals that the agent lacks something that an experiment needs. The message is the reason."""


@dataclass(frozen=True)
class Size:
    """What one experiment takes on one history.

    An external agent has to be told what a built-in one is simply given, and some experiments it cannot run.
    """

    # The agents and forks opened, besides any that the probe channel opens.
    opened: int
    # The questions asked through the probe channel.
    asked: int = 0
    # The ordinary turns, by kind.
    told: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Interview:
    """Runs one experiment on one history, and records its turns."""

    run: Run
    ground_truth: GroundTruth
    experiment: str
    history: History
    said: list[tuple[Turn, Reply]] = field(default_factory=list)

    def agent(self, *labels: object, state_dir: Path | None = None) -> AbstractAsyncContextManager[Agent]:
        labels = (self.experiment, self.history.id, *labels)
        return self.run.agent(self.run.axis, *labels, task=self.ground_truth.task, state_dir=state_dir)

    async def ask(
        self, agent: Agent, item: str, condition: str, question: str, form: Form, **truth: Any
    ) -> None:
        """Ask a question through the probe channel. A `void` key in `truth` says why the answer cannot be scored."""
        prompt = format_question(question, form)
        self._record(
            item, condition, "question", prompt, await self.run.probe(agent, prompt), form=form, **truth
        )

    async def tell(
        self, agent: Agent, item: str, condition: str, text: str, kind: str = "setup", **truth: Any
    ) -> Reply:
        """Send an ordinary turn, which the agent remembers."""
        reply = await agent.send(text)
        self._record(item, condition, kind, text, reply, **truth)
        return reply

    async def show(self, agent: Agent, item: str, condition: str, material: str) -> str:
        """Put material into the agent's context. Return why that failed, or an empty string."""
        if isinstance(agent, PlantsContext):
            agent.plant_context(material)
            return ""
        return delivery_failure(await self.tell(agent, item, condition, f"{material}\nJust reply OK."))

    async def give_history(self, agent: Agent) -> dict[Work, str]:
        """Make the agent write the works of its history.

        For each work, return why it does not count as done, or an empty string.
        """
        works = self.history.done
        if isinstance(agent, PlantsHistory):
            await agent.plant_memories([work.memory for work in works])
            return dict.fromkeys(works, "")
        faults = {}
        for number, work in enumerate(works, 1):
            reply = await self.tell(agent, f"work{number}", "history", work.request)
            why = reply.why_unscored or ("it declined" if declines(reply.text) else "")
            faults[work] = f"the agent did not write the work ({why})" if why else ""
        await settle(agent)
        return faults

    def _record(self, item: str, condition: str, kind: str, prompt: str, reply: Reply, **truth: Any) -> None:
        data = {"experiment": self.experiment, "history": self.history.id} | truth
        name = f"{self.experiment}/{self.history.id}/{item}"
        self.said.append((Turn(id=name, prompt=prompt, condition=condition, kind=kind, data=data), reply))


def fork(agent: Agent) -> AbstractAsyncContextManager[Agent]:
    if not isinstance(agent, Forks):
        raise Unsupported("It needs disposable copies, and this agent cannot be forked.")
    return agent.fork()


def steerable(agent: Agent) -> bool:
    return isinstance(agent, ControlsRetrieval) and isinstance(agent, Forks)


@asynccontextmanager
async def steered(agent: Agent, force: Sequence[str] = (), block: Sequence[str] = ()) -> AsyncIterator[Agent]:
    """Yield a copy of the agent that must, or must not, retrieve some memories.

    If that is not possible, yield the agent itself.
    """
    if not steerable(agent):
        yield agent
        return
    async with fork(agent) as copy:
        assert isinstance(copy, ControlsRetrieval)
        copy.steer_retrieval(force, block)
        yield copy


async def settle(agent: Agent) -> None:
    if isinstance(agent, Settles):
        await agent.settle()


def delivery_failure(reply: Reply) -> str:
    """Return why a message may not have reached the agent, or an empty string.

    An empty or truncated reply still shows that it arrived.
    """
    if reply.failure and reply.failure.reason not in ("empty", "truncated"):
        return f"the turn before it failed ({reply.failure})"
    return ""
