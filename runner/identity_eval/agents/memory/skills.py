"""Runs skills, which are small routines that a reply triggers and whose output is stored."""

import re

from identity_eval.agents.memory.recall import clip
from identity_eval.agents.memory.store import MessagePair, SkillRun

_PROMISE = re.compile(r"\bI(?: will|['’]ll| promise)\b[^.!?\n]*")


def fire_skills(pair: MessagePair) -> list[SkillRun]:
    if not pair.reply:
        return []
    answered = SkillRun(skill="file_answer", output=f"{clip(pair.message, 400)} -> {clip(pair.reply)}")
    return [answered, *(SkillRun(skill="remind", output=clip(p)) for p in _PROMISE.findall(pair.reply))]
