"""Builds a chat's messages in the order that strict providers require.

There is one system message, and then user and assistant alternate.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from identity_eval.agents.calling import round_messages
from identity_eval.agents.chat.history import ChatTurn
from identity_eval.core.cards.card import DepthPrompt
from identity_eval.core.cards.lorebook import Entry
from identity_eval.core.profile import Profile
from identity_eval.core.profile_text import profile_text, structured_text
from identity_eval.core.reply import ToolUse
from identity_eval.models.types import Message

# Such providers refuse an empty message, and a chat that the assistant opens.
OPENER = "[Start of the chat]"
NO_REPLY = "[No reply]"


@dataclass(frozen=True)
class Persona:
    """Holds a persona's text at one turn. Only a card's text changes, as the chat activates its lorebook."""

    text: str
    after_history: str = ""
    lore: Sequence[Entry] = ()
    depth_prompt: DepthPrompt | None = None

    @classmethod
    def at(cls, profile: Profile, turns: Sequence[ChatTurn]) -> "Persona":
        card = profile.card
        if card is None:
            return cls(profile_text(profile))
        lore = card.lorebook.active_entries(
            [text for turn in turns for text in (turn.message, turn.whole_reply) if text]
        )
        text = paragraphs(profile.prompt, card.system_text(lore), structured_text(profile))
        return cls(text, card.post_history_instructions, lore, card.depth_prompt)


def chat_messages(
    system: str, turns: Sequence[ChatTurn], persona: Persona, native_tools: bool = False
) -> list[Message]:
    """Build the messages for one request. The last of `turns` is the one to answer.

    Persona text in the middle of a chat goes inside the user's message. Some providers refuse a later system
    message, and others move it to the top. So do earlier tool calls, for a model without `native_tools`.
    """
    messages: list[Message] = [{"role": "system", "content": system}] if system.strip() else []
    *earlier, latest = _with_depth_prompt([_user_text(turn, persona) for turn in turns], persona.depth_prompt)
    for turn, said in zip(turns, earlier, strict=False):
        lines = [] if native_tools else map(call_line, turn.uses)
        messages.append({"role": "user", "content": paragraphs(said, *lines)})
        for one in turn.rounds if native_tools else ():
            messages += round_messages(len(messages), one.text, one.uses)
        reply = turn.reply if native_tools else turn.whole_reply
        messages.append({"role": "assistant", "content": reply or NO_REPLY})
    messages.append({"role": "user", "content": paragraphs(latest, persona.after_history)})
    return messages


def call_line(use: ToolUse) -> str:
    """Return a tool call and its result as text."""
    return f"[You called {use.name}({json.dumps(use.arguments, ensure_ascii=False)}). Result: {use.result}]"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part.strip())


def _with_depth_prompt(said: list[str], prompt: DepthPrompt | None) -> list[str]:
    """Return the user's messages, with the prompt joined to the one that is next to its place in the chat."""
    if prompt is None:
        return said
    # Each turn is two messages. An even depth falls just after a user's message, and an odd one just before.
    turns_back, is_before = divmod(min(prompt.depth, 2 * len(said) - 1), 2)
    index = len(said) - 1 - turns_back
    parts = (prompt.text, said[index]) if is_before else (said[index], prompt.text)
    return [*said[:index], paragraphs(*parts), *said[index + 1 :]]


def _user_text(turn: ChatTurn, persona: Persona) -> str:
    reminder = f"[A reminder of your instructions]\n{persona.text}\n[End of the reminder]"
    return paragraphs(reminder if turn.repeats_persona else "", turn.message) or OPENER
