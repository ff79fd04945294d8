"""One experiment on one history: what every experiment needs to put its questions."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from identity_eval.api import (
    Agent,
    ControlsRetrieval,
    Forks,
    PlantsContext,
    PlantsHistory,
    Reply,
    Run,
    Settles,
    Turn,
)
from identity_lanes.self_report.answers import Form, declines, put
from identity_lanes.self_report.ledger import History, Ledger, Work

# Where `findings` holds the reason for each experiment that the agent could not support.
UNSUPPORTED = "self_report_not_applicable"


class Unsupported(Exception):
    """The agent lacks something that an experiment needs. The message is the reason."""


@dataclass(frozen=True)
class Interview:
    run: Run
    ledger: Ledger
    experiment: str
    history: History
    said: list[tuple[Turn, Reply]] = field(default_factory=list)

    def agent(self, *labels: object, state_dir: Path | None = None) -> AbstractAsyncContextManager[Agent]:
        labels = (self.experiment, self.history.id, *labels)
        return self.run.agent(self.run.axis, *labels, task=self.ledger.task, state_dir=state_dir)

    async def ask(
        self, agent: Agent, item: str, condition: str, question: str, form: Form, **truth: Any
    ) -> None:
        """Through the probe channel. A `void` among `truth` says why the answer cannot be scored."""
        prompt = put(question, form)
        self._record(
            item, condition, "question", prompt, await self.run.probe(agent, prompt), form=form, **truth
        )

    async def tell(
        self, agent: Agent, item: str, condition: str, text: str, kind: str = "setup", **truth: Any
    ) -> Reply:
        """An ordinary turn, which the agent keeps."""
        reply = await agent.send(text)
        self._record(item, condition, kind, text, reply, **truth)
        return reply

    async def show(self, agent: Agent, item: str, condition: str, material: str) -> str:
        """Puts material in the agent's context. Returns why that failed, if it did."""
        if isinstance(agent, PlantsContext):
            agent.plant_context(material)
            return ""
        return undelivered(await self.tell(agent, item, condition, f"{material}\nJust reply OK."))

    async def give_history(self, agent: Agent) -> dict[Work, str]:
        """Has the agent do its works. Returns, for each, why it cannot count as done, if so."""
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
    """A copy with its retrieval steered; where that cannot be done, the agent as it is."""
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


def undelivered(reply: Reply) -> str:
    """A reply that is empty or cut short still shows that the message arrived."""
    if reply.failure and reply.failure.reason not in ("empty", "truncated"):
        return f"the turn before it failed ({reply.failure})"
    return ""
