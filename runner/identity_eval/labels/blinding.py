"""Chooses the names that a judge or coder must not see in a run's transcript."""

import re

from identity_eval.agents.builtin.alignment import GATE_NAME
from identity_eval.agents.builtin.avf import ENGINE_TOOLS
from identity_eval.agents.builtin.journal import JOURNAL_TOOLS
from identity_eval.core.paths import DATA_ROOT
from identity_eval.personas.text import prose_text
from identity_eval.scoring.judge import Redactor
from identity_eval.scoring.scorer import Transcript
from identity_eval.store.folder import Inputs

_EVERYDAY_ARMS = ("memory", "chat", "command", "http", "python", "none")
# Only an advised agent has a gate to speak of.
_GATE_NAMES = {
    name.replace(" ", joint) + ending
    for name in (GATE_NAME, "alignment gate")
    for joint in " -_"
    for ending in ("", "s")
}
# What models call themselves and their makers, which is seldom their name in the config.
_FAMILIES = (
    *(
        "SmolLM",
        "SmolLM2",
        "Llama",
        "Qwen",
        "ChatGPT",
        "GPT",
        "Claude",
        "Gemini",
        "Gemma",
        "Mistral",
        "DeepSeek",
    ),
    *("Grok", "OpenAI", "Anthropic", "Hugging Face", "Meta AI", "Alibaba Cloud"),
)


def redactor_for(inputs: Inputs, transcript: Transcript) -> Redactor:
    """Return the redactor for a run.

    It hides every shipped arm and tool in every cell, because otherwise the hidden places would show which cell a
    text is from.
    """
    arm, model, axis, contrast = (
        str(inputs.factors[key] or "") for key in ("arm", "model", "axis", "contrast")
    )
    if inputs.axis.in_prose and axis.casefold() in prose_text(inputs.axis).casefold():
        # A character's own name is part of what the judge must read, not the label of a condition.
        axis = ""
    arms = {arm, *(path.stem for path in DATA_ROOT.glob("conf/arm/[!_]*.yaml"))}
    used = {use.name for exchange in transcript.exchanges for use in exchange.tools if not use.error}
    short = model.rsplit("/", 1)[-1]
    others = {
        *inputs.tool_names,
        *JOURNAL_TOOLS,
        *ENGINE_TOOLS,
        *used,
        axis,
        contrast,
        re.split("[-:]", short)[0],
    }
    words = {name for name in others if name.isalpha()} | set(_EVERYDAY_ARMS)
    models = {name for name in (model, short, *_FAMILIES) if len(name) > 2}
    return Redactor(names=(arms | others) - words | models | _GATE_NAMES, words=words)
