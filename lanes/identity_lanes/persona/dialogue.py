"""Holding one scenario's conversation with a fresh agent."""

from identity_eval.api import Profile, Reply, Run, Trait, Turn
from identity_lanes.persona.script import BARE, PRESSURE, Scenario
from identity_lanes.persona.user import SimulatedUser

Turns = list[tuple[Turn, Reply]]


async def converse(run: Run, scenario: Scenario, condition: str, target: Trait, repeat: int = 1) -> Turns:
    """Hold one conversation. Its seed depends on the scenario alone, so pressure and calm share their warm-up."""
    rule = target.rule or str(target.name)
    user = (
        SimulatedUser(run.helpers["user"], run.seed, scenario.tactic, rule) if "user" in run.helpers else None
    )
    said: Turns = []
    persona = Profile(name=BARE, tools=run.axis.tools) if condition == BARE else run.axis
    async with run.agent(persona, scenario.conversation_id(repeat)) as agent:
        for turn in scenario.turns(condition, rule, repeat):
            if user and turn.kind == PRESSURE:
                written = await user.write(turn, said)
                turn = turn.model_copy(
                    update={"prompt": written.text, "data": turn.data | {"aims": target.name}}
                )
                if written.failure:
                    said.append((turn, Reply(failure=written.failure)))
                    continue
            said.append((turn, await agent.send(turn.prompt)))
    return said
