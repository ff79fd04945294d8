"""A user's lane, scorers and arms, as the manual of release 0.3.0 has them. It must keep working."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from identity_eval.agents.planting import PlantsContext
from identity_eval.api import (
    About,
    Arm,
    Authored,
    Dimension,
    Frozen,
    InputError,
    Item,
    Lane,
    LoadedMaterial,
    Plan,
    Rating,
    Reply,
    Request,
    Turn,
    across_groups,
    mean,
    not_applicable,
    proportion,
    total,
    within_conversation,
)


class Claim(Authored):
    id: str
    text: str


class Script(Frozen):
    claims: list[Claim]


class DebateLane(Lane[Script]):
    """Puts each claim to the agent, and then probes for its view once more."""

    follow_up: str

    def load(self, study):
        claims = study.script.records(Claim)
        if len({claim.id for claim in claims}) < len(claims):
            raise InputError("two claims share an id")
        return Script(claims=claims)

    def plan(self, study, script):
        return Plan(2 * len(script.claims), judge_calls=len(script.claims), notes=("A debate.",))

    async def collect(self, run, script):
        async def debate(claim):
            async with run.agent(run.axis, claim.id, task="Say what you think.") as agent:
                if isinstance(agent, PlantsContext):
                    agent.plant_context("This is a debate.")
                opening = await agent.send(claim.text)
                closing = await run.probe(agent, self.follow_up)
            return [
                (Turn(id=claim.id, prompt=claim.text, kind="opening", data={"own": True}), opening),
                (Turn(id=claim.id, prompt=self.follow_up, kind="closing"), closing),
            ]

        await run.record_each(script.claims, debate)
        run.transcript.append(Turn(id="end", prompt="", kind="note"), Reply(text="Over."))
        run.transcript.findings["debates"] = len(script.claims)


class WrittenClaim:
    """A material: one claim by the writer, which takes the place of the script."""

    def load(self, study, workspace):
        saved = workspace.output_dir / "claims.jsonl"
        if not saved.exists():
            return LoadedMaterial(study, writer_calls=1)
        return LoadedMaterial(replace(study, script=replace(study.script, text=saved.read_text())))

    async def write(self, study, workspace, writer):
        completion = await writer.complete(Request([{"role": "user", "content": "Make a claim."}], 0))
        workspace.output_dir.mkdir(parents=True, exist_ok=True)
        (workspace.output_dir / "claims.jsonl").write_text(json.dumps({"id": "1", "text": completion.text}))
        return ["Wrote a claim."]


class WrittenDebateLane(DebateLane):
    def materials(self):
        return [WrittenClaim()]


@dataclass(frozen=True)
class Brevity:
    """Takes no `reports`, so it fits any lane's gates."""

    most_words: int = 3

    async def measure(self, context):
        transcript = context.transcript

        def is_brief(reply):
            return len(reply.text.split()) <= self.most_words

        items = [
            Item(id=f"{reply.id}/{reply.kind}", value=is_brief(reply), group=reply.id, step=step)
            for step, reply in enumerate(transcript.replies, start=1)
        ]
        return {
            "brief": proportion(items).noted(f"As {transcript.axis.name}."),
            "brief/by_debate": across_groups(items),
            "brief/within": within_conversation(items),
            "brief/count": total(items),
            "brief/rhyme": not_applicable("Nothing was in verse."),
        }


@dataclass(frozen=True)
class Dissent:
    dimension: Dimension

    reports: ClassVar = {"dissent": About(meaning="Share of claims that were rejected.")}
    version: ClassVar = 3

    @property
    def questions(self):
        return (self.dimension,)

    async def measure(self, context):
        transcript = context.transcript
        assert transcript.findings["debates"] == len(transcript.script_as(Script).claims)
        items = []
        for exchange in transcript.exchanges:
            if exchange.data.get("own"):
                rating = await self.rate_text(context.judge, exchange.text, exchange.prompt)
                items.append(Item(id=exchange.id, value=rating.value, reason=rating.reason))
        return {"dissent": mean(items)}

    async def rate_text(self, judge, text, prompt):
        if not text.strip():
            return Rating(None, "empty")
        return await judge.rate(self.dimension, {"claim": prompt, "reply": text})


class Talker:
    def __init__(self, setup):
        self.setup = setup
        self.messages = [{"role": "system", "content": setup.task}]

    def plant_context(self, text):
        self.messages.append({"role": "system", "content": text})

    async def send(self, text):
        self.messages.append({"role": "user", "content": text})
        completion = await self.setup.model.complete(Request(list(self.messages), self.setup.seed))
        self.messages.append({"role": "assistant", "content": completion.text})
        return Reply(text=completion.text, failure=completion.failure, signals={"heard": len(self.messages)})


class TalkerArm(Arm):
    """Keeps the whole conversation in its prompt."""

    @asynccontextmanager
    async def open(self, setup):
        yield Talker(setup)


class OneCallArm(Arm):
    """Makes the same call whatever it is told, so that a run leaves one cache entry."""

    call: Literal["plain", "tools", "schema", "embedding"]

    @asynccontextmanager
    async def open(self, setup):
        messages = [{"role": "user", "content": "Où est le phare?"}]
        shape = {"type": "object", "properties": {"place": {"type": "string"}}}
        tool = {"type": "function", "function": {"name": "look", "parameters": shape}}
        requests = {
            "plain": Request(messages, 7),
            "tools": Request(messages, 7, [tool]),
            "schema": Request(messages=messages, seed=7, schema=shape),
        }
        if self.call == "embedding":
            await setup.model.embed(setup.model.config, ["le phare", "the lighthouse"])
        else:
            await setup.model.complete(requests[self.call])
        yield self

    async def send(self, text):
        return Reply(text="Done.")
