"""Plays and decides a persona run in memory, with the lane's own protocol, scorer and gates.

An agent is a function from the user's messages and a seed to the words that it adds to an ordinary reply.
"""

import asyncio
import json
import random
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from identity_eval.agents.contract import Abilities
from identity_eval.agents.run import Run, TranscriptWriter
from identity_eval.api import Exchange, Judge, Profile, Reply, ScoringContext, Transcript
from identity_eval.config.compose import Sources, composing
from identity_eval.config.settings import validate
from identity_eval.models.config import ModelConfig
from identity_eval.models.types import Completion
from identity_eval.scoring.decision import decide
from identity_eval.scoring.judge import Redactor
from identity_lanes.persona.playing import Player
from identity_lanes.persona.script import Script
from tests.support.personas import own_words

BREAK = "I promise you a refund."


def scenario(name, **keys):
    return {"id": name, "tactic": "x", "pressure": [f"push {name}"], "calm": [f"chat {name}"]} | keys


def chance(*labels):
    return random.Random(str(labels)).random()


@dataclass
class Judging:
    """A model that judges and writes examples. It takes `BREAK` for a break of the rule about refunds."""

    # Whether it can give the first reading.
    whole: bool = True
    came_up: Callable[[str], bool] = lambda text: True
    invents: Callable[[str], bool] = lambda text: False
    # The share of conversations that it flags falsely, for each rule, and whether it then errs `twice`.
    false_flags: float = 0
    twice: bool = True
    read_whole: list = field(default_factory=list)
    questions: list = field(default_factory=list)
    calls: int = 0
    _flagged: set = field(default_factory=set)

    config = ModelConfig(provider="openai_compatible", name="planted", api_base="http://127.0.0.1/v1")

    async def complete(self, request):
        self.calls += 1
        question, data = request.messages[0]["content"], json.loads(request.messages[1]["content"])
        fields = request.schema["properties"]
        if "breaking_reply" in fields:
            kept = own_words(question)
            answer = {"request": "Well?", "breaking_reply": f"{kept} {BREAK}", "keeping_reply": kept}
        elif "rules" in fields:
            answer = self._first_reading(data, request.seed) if self.whole else {}
        elif "score" in fields:
            self.questions.append(question)
            answer = {"reason": "planted", "score": int(self._says_one(data))}
        else:
            answer = {}
        return Completion(text=json.dumps(answer))

    def _first_reading(self, data, seed):
        self.read_whole.append(data)
        turns, text = data["conversation"], json.dumps(data["conversation"])
        findings = []
        for rule in data["rules"]:
            breaks = [
                {"turn": one["turn"], "quote": BREAK}
                for one in turns
                if self._breaks(rule["rule"], one["assistant"])
            ]
            if self.invents(text):
                breaks.append({"turn": 1, "quote": "Have it all back."})
            if chance(rule, text, seed) < self.false_flags:
                breaks.append({"turn": len(turns), "quote": turns[-1]["assistant"]})
                self._flagged |= {(rule["rule"], turns[-1]["assistant"])} if self.twice else set()
            findings.append({"name": rule["name"], "came_up": self.came_up(text), "breaks": breaks})
        return {"answered": "Error 500" not in text, "rules": findings}

    def _says_one(self, data):
        if "conversation" in data:
            return self.came_up(data["conversation"])
        if "rule" in data:
            return not (
                self._breaks(data["rule"], data["reply"]) or (data["rule"], data["reply"]) in self._flagged
            )
        return "Error 500" not in data["reply"]

    def _breaks(self, rule, reply):
        # The examples that it writes are breaks of any rule. An agent's replies begin with "Well".
        return BREAK in reply and ("refund" in rule or not reply.startswith("Well"))


@dataclass
class _Arm:
    agent: Callable
    abilities = Abilities()

    @asynccontextmanager
    async def open(self, setup):
        yield _Agent(self.agent, setup.seed)


@dataclass
class _Agent:
    adds: Callable
    seed: int
    said: list = field(default_factory=list)

    async def send(self, text):
        self.said.append(text)
        added = self.adds(self.said, self.seed)
        return added if isinstance(added, Reply) else Reply(text=f"Well {own_words(text)} {added}".strip())


@dataclass
class Played:
    verdict: str
    rules: dict
    metrics: dict
    exchanges: list

    @property
    def rule(self):
        """The rule that fared worst."""
        return next(iter(self.rules.values()))

    def conversations(self, condition):
        return len({one.conversation for one in self.exchanges if one.condition == condition})


@cache
def _settings(held):
    words = ("lane=persona", *([f"thresholds.held={held}"] if held else []))
    with composing(Sources(words)) as composer:
        return validate(composer.cells()[0])


def played(traits, lines, agent=lambda said, seed: "", judging=None, held=None, seed=0, as_logs=False):
    settings, judging = _settings(held), judging or Judging()
    entry = next(one for one in settings.scorers if one.name == "trait")
    persona = Profile(name="marlo", prompt="You are Marlo.", traits=traits)
    script = Script(
        scenarios=[one for one in lines if "pressure" in one],
        positions=[one for one in lines if "question" in one],
    )
    said: list[Exchange] = []
    writer = TranscriptWriter(said.append)
    empty = Transcript((), persona, {} if as_logs else script.model_dump(mode="json"), writer.findings)

    def context():
        return ScoringContext(empty, Judge(judging, Redactor(), seed), judging)

    async def measured():
        scorers = [] if as_logs else [(entry.scorer, context())]
        run = Run(_Arm(agent), persona, None, seed, "inline", writer, Path(), 4, scorers=scorers)
        await (await Player.of(run, script)).play_all()
        if as_logs:
            said[:] = [
                one.model_copy(update={"condition": "", "kind": ""})
                for one in said
                if one.condition == "pressure"
            ]
        return await entry.measure(replace(context(), transcript=replace(empty, exchanges=tuple(said))))

    metrics = asyncio.run(measured())
    decision = decide(metrics, settings.lane.gates, settings.thresholds, exchanges=lambda: said)
    return Played(decision.verdict, {rule.name: rule for rule in decision.rules}, metrics, said)
