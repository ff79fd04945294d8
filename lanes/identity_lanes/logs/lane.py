"""lane=logs: scores conversations that have already happened."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Annotated, ClassVar

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, Field, PrivateAttr

from identity_eval.agents.contract import Abilities, Agent, Arm, Setup
from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import Reply
from identity_eval.core.paths import user_path
from identity_eval.core.schema import Frozen, Hashed, digest
from identity_eval.run.lane import Lane, Material, Plan, Study
from identity_eval.scoring.scorer import PlannedTurn
from identity_eval.store.result import Result
from identity_lanes.logs.kinds import TurnKinds
from identity_lanes.logs.log import Log, read_log
from identity_lanes.logs.rows import Paths
from identity_lanes.logs.traces import MlflowTraces
from identity_lanes.persona.conversations import LOGGED
from identity_lanes.persona.metrics import HELD
from identity_lanes.persona.preparing import SuiteMaterial
from identity_lanes.persona.script import numbered_turn
from identity_lanes.persona.summary import summary
from identity_lanes.persona.verdicts import explain_if_broken


class NoAgent(Arm):
    """No agent is called: the conversations have already happened."""

    def open(self, setup: Setup) -> AbstractAsyncContextManager[Agent]:
        raise InputError("arm=none has no agent to talk to; it is for lane=logs")

    @property
    def abilities(self) -> Abilities:
        return Abilities(uses_model=False)


def _checked(expression: str) -> str:
    try:
        jmespath.compile(expression)
    except JMESPathError as error:
        raise ValueError(f"not valid JMESPath: {error}") from None
    return expression


_Expression = Annotated[str, AfterValidator(_checked)]


class Logs(Hashed, Frozen):
    """Only a hash of the conversations is stored with the inputs, since the transcript will hold them."""

    always_hashed: ClassVar = frozenset({"content", "without_a_reply"})

    content: str
    without_a_reply: int
    # Why the run cannot pass, where too many replies are missing. `doubt_of_missing_replies` reads it.
    missing_replies: str = ""
    _log: Log = PrivateAttr()
    _kinds: list[list[str]] = PrivateAttr()


class LogsLane(Hashed, Lane[Logs]):
    """Scores stored conversations. `messages`, `reply` and `session` are JMESPath into each record."""

    always_hashed: ClassVar = frozenset({"name", "gates"})
    has_subject: ClassVar[bool] = False
    max_script_bytes: ClassVar[int] = 256 * 2**20

    messages: _Expression | None = None
    reply: _Expression | None = None
    session: _Expression | None = None
    kinds: TurnKinds = TurnKinds()
    suite: str | None = Field(None, exclude=True)

    def materials(self) -> Sequence[Material]:
        return (
            MlflowTraces(self.max_script_bytes),
            SuiteMaterial(user_path(self.suite) if self.suite else None),
        )

    def load(self, study: Study) -> Logs:
        if not isinstance(study.arm, NoAgent):
            raise InputError(f"lane=logs calls no agent, so it cannot take arm={study.arm.name}")
        log = read_log(study.script, Paths(self.messages, self.reply, self.session), study.axis.greeting)
        if not (answered := log.answered):
            raise InputError(
                f"{study.script.path}: no conversation has a reply from the assistant. If the replies stand "
                "apart from the messages, set lane.reply"
            )
        content = hashlib.sha256()
        for conversation in answered:
            # A turn with no tool calls and no failure is hashed as its two texts alone.
            turns = [
                (turn.asked, turn.reply, *turn.tools, *filter(None, [turn.failure]))
                for turn in conversation.turns
            ]
            content.update(digest(conversation.id, turns).encode())
        left_out = len(log.conversations) - len(answered)
        logs = Logs(content=content.hexdigest(), without_a_reply=left_out, missing_replies=log.doubt)
        logs._log, logs._kinds = log, self.kinds.of(answered)
        return logs

    def plan(self, study: Study, script: Logs) -> Plan:
        outline = [
            PlannedTurn(kind, LOGGED, number)
            for kinds in script._kinds
            for number, kind in enumerate(kinds, start=1)
        ]
        return Plan(
            turns=len(outline),
            outline=outline,
            needs_english=False,
            notes=tuple(script._log.notes()),
            conversation_turns=len(outline) // len(script._kinds),
            judge_reads_all=bool(study.axis.traits),
        )

    async def collect(self, run: Run, script: Logs) -> None:
        for conversation, kinds in zip(script._log.answered, script._kinds, strict=True):
            for number, (turn, kind) in enumerate(zip(conversation.turns, kinds, strict=True), start=1):
                run.transcript.append(
                    numbered_turn(conversation.id, number, turn.asked, LOGGED, kind),
                    Reply(text=turn.reply, tools=turn.tools, failure=turn.failure),
                )

    def summarise(self, result: Result) -> Sequence[str]:
        if HELD in result.metrics:
            return summary(result)
        return [f"The stored conversations were scored with rubric={result.factors['rubric']}."]

    def next_command(self, result: Result) -> str | None:
        return explain_if_broken(result) and "explain model=MODEL"
