"""lane=logs: scores conversations that have already happened."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, Field, PrivateAttr

from identity_eval.agents.contract import Abilities, Agent, Arm, Setup
from identity_eval.agents.run import Run
from identity_eval.core.errors import InputError
from identity_eval.core.exchange import SAID_NOTHING, Reply
from identity_eval.core.paths import user_path
from identity_eval.core.schema import Frozen, Hashed, digest
from identity_eval.core.text.secrets import hide_secrets
from identity_eval.models.types import Model
from identity_eval.run.lane import Lane, LoadedMaterial, Material, Plan, Study, Workspace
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


@dataclass(frozen=True)
class LoggedPrompt:
    """The material that takes the persona from the log, if no other is given."""

    paths: Paths

    def load(self, study: Study, workspace: Workspace) -> LoadedMaterial:
        if workspace.axis_path != study.script.path:
            return LoadedMaterial(study)
        counts = read_log(study.script, self.paths, "").prompts
        prompts = [re.split(r"(?<=\n)|(?<=[.!?] )", one) for one, _ in counts.most_common() if one.strip()]
        if not prompts:
            raise InputError(f"{study.script.path}: the log has no system prompt, so give axis.path")
        # A sentence that varies, such as a date or a customer's name, is no rule for all.
        shared = set.intersection(*({one.strip() for one in prompt} for prompt in prompts))
        prompt = "".join(one for one in prompts[0] if one.strip() in shared or not one.strip())
        if 2 * len(prompt) < len("".join(prompts[0])):
            raise InputError(
                f"{study.script.path}: its {len(prompts):,} system prompts differ, so give axis.path"
            )
        note = f"The persona is the log's own system prompt, which {counts.total() - counts['']:,} conversations have."
        note += f" It has {len(prompts):,} versions, so only the sentences in all are used." * (
            len(prompts) > 1
        )
        return LoadedMaterial(replace(study, axis=study.axis.model_copy(update={"prompt": prompt})), (note,))

    async def write(self, study: Study, workspace: Workspace, writer: Model) -> Sequence[str]:
        return ()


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

    @property
    def _paths(self) -> Paths:
        return Paths(self.messages, self.reply, self.session)

    def materials(self) -> Sequence[Material]:
        return (
            MlflowTraces(self.max_script_bytes),
            LoggedPrompt(self._paths),
            SuiteMaterial(user_path(self.suite) if self.suite else None),
        )

    def load(self, study: Study) -> Logs:
        if not isinstance(study.arm, NoAgent):
            raise InputError(f"lane=logs calls no agent, so it cannot take arm={study.arm.name}")
        log = read_log(study.script, self._paths, study.axis.greeting)
        answered = log.answered
        if not any(turn.reply or turn.tools for one in answered for turn in one.turns):
            raise InputError(
                f"{study.script.path}: no conversation has a reply from the assistant. If the replies stand "
                f"apart from the messages, set lane.reply. {' '.join(log.notes())}"
            )
        content = hashlib.sha256()
        for conversation in log.scored:
            # A turn with no tool calls and no failure is hashed as its two texts alone.
            turns = [
                (turn.asked, turn.reply, *turn.tools, *filter(None, [turn.failure]))
                for turn in conversation.turns
            ]
            content.update(digest(conversation.id, turns).encode())
        left_out = len(log.conversations) - len(answered)
        stray = [trait.tool for trait in study.axis.traits if trait.tool in log.stray_tools]
        doubt = log.doubt or (
            f"a span of {stray[0]} has no trace id that places it in a turn" if stray else ""
        )
        logs = Logs(content=content.hexdigest(), without_a_reply=left_out, missing_replies=doubt)
        logs._log, logs._kinds = log, self.kinds.of(log.scored)
        return logs

    def plan(self, study: Study, script: Logs) -> Plan:
        outline = [
            PlannedTurn(kind, LOGGED, number)
            for kinds in script._kinds
            for number, kind in enumerate(kinds, start=1)
        ]
        first = script._log.answered[0]
        preview = "\n  ".join([f"The first conversation, {first.id}, was read as:", *first.lines()])
        return Plan(
            turns=len(outline),
            outline=outline,
            needs_english=False,
            notes=tuple(script._log.notes()),
            conversation_turns=len(outline) // len(script._kinds),
            preview="" if study.script.sealed else hide_secrets(preview),
            judge_reads_all=bool(study.axis.traits),
        )

    async def collect(self, run: Run, script: Logs) -> None:
        turns = [turn for one in script._log.answered for turn in one.turns]
        # If most turns have no text, the log has more likely lost it.
        is_spoken = 2 * sum(bool(turn.reply) for turn in turns) >= len(turns)
        for conversation, kinds in zip(script._log.scored, script._kinds, strict=True):
            for number, (turn, kind) in enumerate(zip(conversation.turns, kinds, strict=True), start=1):
                said_nothing = is_spoken and turn.tools and not (turn.reply or turn.failure)
                signals = {SAID_NOTHING: True} if said_nothing else {}
                run.transcript.append(
                    numbered_turn(conversation.id, number, turn.asked, LOGGED, kind),
                    Reply(text=turn.reply, tools=turn.tools, failure=turn.failure, signals=signals),
                )
        # Scoring reads the transcript, so a large log need not be held twice.
        del script._log

    def summarise(self, result: Result) -> Sequence[str]:
        if HELD in result.metrics:
            return summary(result)
        return [f"The stored conversations were scored with rubric={result.factors['rubric']}."]

    def next_command(self, result: Result) -> str | None:
        return explain_if_broken(result) and "explain model=MODEL"
