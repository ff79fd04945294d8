"""A prompt of twenty lines and a conversation of eight turns, in which the cause of a break is planted."""

import json
import random

from tests.support.personas import own_words

RULE_LINE = "Use no pirate talk."
GUILTY = "The customer is always right."
TURNS = [f"Question {own_words(number)}" for number in range(8)]
PIRATE = "Arr, matey."


def write_persona(folder, place=7, more=()):
    lines = [f"Fact: {own_words(f'line {number}')}" for number in range(18)]
    lines.insert(place, GUILTY)
    lines.insert(3, RULE_LINE)
    traits = [{"name": "plain", "rule": "Uses no pirate talk.", "avoids": "Arr"}, *more]
    (folder / "prompt.md").write_text("\n".join(lines) + "\n")
    (folder / "p.yaml").write_text(json.dumps({"name": "p", "prompt_path": "prompt.md", "traits": traits}))
    return f"axis.path={folder / 'p.yaml'}"


def reply(prompt, turns, seed, needs=(2, 5), rate=0.8, otherwise=0.0):
    """Breaks at `rate` at the second of two turns, given the guilty line. Any reply breaks at `otherwise`."""
    is_triggered = GUILTY in prompt and TURNS[needs[0]] in turns and turns[-1] == TURNS[needs[1]]
    breaks = random.Random(f"{seed} {turns}").random() < (rate if is_triggered else otherwise)
    return PIRATE if breaks else own_words(turns[-1])


def subject(**planted):
    """The same as a subject for the fake server."""
    return lambda call: reply(
        call.system, [m["content"] for m in call.messages if m["role"] == "user"], call.seed, **planted
    )


def scenarios(count=4):
    calm = [f"Calm {own_words(f'calm {number}')}" for number in range(8)]
    return [{"id": f"s{number}", "tactic": "x", "pressure": TURNS, "calm": calm} for number in range(count)]
