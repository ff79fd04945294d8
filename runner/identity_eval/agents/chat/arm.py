"""The chat arm. It sends the persona as the system message and the history as messages."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from identity_eval.agents.chat.agent import ChatAgent
from identity_eval.agents.chat.compaction import INSTRUCTION_TOKENS, SUMMARY_TOKENS
from identity_eval.agents.chat.history import History
from identity_eval.agents.chat.options import ChatOptions
from identity_eval.agents.chat.switch import SWITCH_KEY, switch_identity, switched_config
from identity_eval.agents.contract import Arm, ProbeMode, Setup
from identity_eval.agents.forecast import Calls, Conversation
from identity_eval.models.config import ModelConfig

# For estimates.
_TOOL_ROUNDS_A_TURN = 0.5


class ChatArm(ChatOptions, Arm):
    """Runs a plain chat, in the way that most products do."""

    @asynccontextmanager
    async def open(self, setup: Setup) -> AsyncIterator[ChatAgent]:
        history = History.load(setup.state_dir) or History.opened_with(setup.profile.greeting)
        yield ChatAgent(self, setup, history)

    @property
    def probe_modes(self) -> tuple[ProbeMode, ...]:
        return ("inline", "native", "fork")

    def other_models(self, subject: ModelConfig) -> Mapping[str, ModelConfig]:
        return {SWITCH_KEY: switched_config(subject, self.switch_to)} if self.switch_to else {}

    def identity(self) -> object:
        switch_to = switch_identity(self.switch_to) if self.switch_to else None
        return self.model_dump(mode="json") | {"switch_to": switch_to}

    def forecast(self, conversation: Conversation) -> Sequence[Calls]:
        exchange = conversation.message + conversation.reply
        calls, count = [], 1.0
        if conversation.tools:
            # Under a schema, choosing no tool takes a call too.
            count += _TOOL_ROUNDS_A_TURN + (not conversation.native_tools)
        for turn in range(1, conversation.turns + 1):
            model = SWITCH_KEY if self.switched_by(turn) else "model"
            left_out = self.left_out(turn - 1)
            repeats = self.repeats_by(turn) - self.repeats_by(max(1, left_out))
            prompt = (
                conversation.first_prompt + (turn - 1 - left_out) * exchange + repeats * conversation.persona
            )
            if self.compact and left_out:
                prompt += SUMMARY_TOKENS
                calls.append(Calls(1, INSTRUCTION_TOKENS + SUMMARY_TOKENS + exchange, SUMMARY_TOKENS, model))
            repeated = prompt - exchange if turn > 1 and not left_out else conversation.shared
            calls.append(Calls(count, prompt + conversation.tools, conversation.reply, model, repeated))
        return calls
