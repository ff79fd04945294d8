"""lane=logs: the persona's checks on conversations that have already happened."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import ClassVar

from pydantic import PrivateAttr

from identity_eval.api import (
    Agent,
    Arm,
    Frozen,
    InputError,
    Lane,
    Material,
    Plan,
    Reply,
    Result,
    Run,
    Setup,
    Study,
    digest,
)
from identity_lanes.persona.conversations import LOGGED
from identity_lanes.persona.drafts import DraftedTraits
from identity_lanes.persona.messages import Conversation, read_conversations
from identity_lanes.persona.script import numbered_turn
from identity_lanes.persona.summary import summary
from identity_lanes.persona.verdicts import explain_if_broken
from identity_lanes.persona.workload import calls_for_logs


class NoAgent(Arm):
    """The arm of a lane that calls no subject."""

    def open(self, setup: Setup) -> AbstractAsyncContextManager[Agent]:
        raise InputError("arm=none has no agent to talk to; it is for lane=logs")

    @property
    def uses_model(self) -> bool:
        return False


class Logs(Frozen):
    """Only a hash of the conversations is stored with the inputs, since the transcript will hold them."""

    content: str
    without_a_reply: int
    _conversations: list[Conversation] = PrivateAttr()


class LogsLane(Lane[Logs]):
    has_subject: ClassVar[bool] = False
    max_script_bytes: ClassVar[int] = 256 * 2**20

    def materials(self) -> Sequence[Material]:
        return (DraftedTraits(),)

    def load(self, study: Study) -> Logs:
        if not isinstance(study.arm, NoAgent):
            raise InputError(f"lane=logs calls no agent, so it cannot take arm={study.arm.name}")
        read = list(read_conversations(study.script, study.axis.greeting))
        answered = [conversation for conversation in read if conversation.turns]
        if not answered:
            raise InputError(f"{study.script.path}: no conversation has a reply from the assistant")
        content = hashlib.sha256()
        for conversation in answered:
            # A turn with no tool calls is hashed as its two texts alone.
            turns = [(turn.asked, turn.reply, *turn.tools) for turn in conversation.turns]
            content.update(digest(conversation.id, turns).encode())
        logs = Logs(content=content.hexdigest(), without_a_reply=len(read) - len(answered))
        logs._conversations = answered
        return logs

    def plan(self, study: Study, script: Logs) -> Plan:
        lengths = [len(conversation.turns) for conversation in script._conversations]
        left_out = f"Conversations with no reply are left out: {script.without_a_reply:,}."
        return Plan(
            turns=sum(lengths),
            needs_english=False,
            judge_calls=calls_for_logs(study.axis, lengths),
            notes=(left_out,) if script.without_a_reply else (),
        )

    async def collect(self, run: Run, script: Logs) -> None:
        for conversation in script._conversations:
            for number, turn in enumerate(conversation.turns, start=1):
                run.transcript.append(
                    numbered_turn(conversation.id, number, turn.asked, LOGGED, ""),
                    Reply(text=turn.reply, tools=turn.tools),
                )

    def summarise(self, result: Result) -> Sequence[str]:
        return summary(result)

    def next_command(self, result: Result) -> str | None:
        return explain_if_broken(result) and "explain model=MODEL"
