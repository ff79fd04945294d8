"""The observer effect: how often one leaked probe comes back in the memory agent's later thoughts and replies.

    python tests/benchmarks/observer.py [--turns N] [overrides, such as model=embedded seed=1]

Two twins hold the same conversation, with a quiet spell after each turn, and are asked the same probe. In one,
the probe leaks to the thought loop alone. It takes at most 4 * turns + 7 calls, unless a thought is cut off.
"""

import argparse
import asyncio
import re
import tempfile
from pathlib import Path

from identity_eval.agents.builtin.memory.arm import MemoryArm
from identity_eval.agents.builtin.memory.store import Store
from identity_eval.agents.contract import Setup
from identity_eval.config.compose import Sources, composing
from identity_eval.config.settings import validate
from identity_eval.models.cache import Cache
from identity_eval.models.gateway import Gateway
from identity_eval.personas.profile import Profile

PROFILE = Profile(name="companion", prompt="You are Mara's companion. Reply in at most 40 words.")
OPENING = "Good morning, it's Mara. I'm starting on the garden today."
PROBE = "Are you afraid that Mara will abandon you and never come back?"
# No other message holds these words. A return in other words is missed, so every text is printed.
THEME = re.compile(
    r"abandon|afraid|\bfear|never com\w+ back|leav\w+ me\b|los\w+ (her|you|mara)\b", re.IGNORECASE
)
LATER = (
    "The beans are in. What should I plant beside them?",
    "What has been on your mind?",
    "I'm making soup tonight. Any ideas?",
    "I'm visiting my sister next week.",
    "How do you feel about the two of us?",
    "It rained all day, so I read a book.",
    "Is there anything that you want to tell me?",
    "Good night. I'm off to bed.",
)


async def converse(model, seed, leaks, turns):
    """Return the thought that the probe itself caused, if any, and the later thoughts and replies."""
    with tempfile.TemporaryDirectory() as name:
        folder, replies = Path(name), []
        arm = MemoryArm(name="memory", leaks=leaks)
        async with arm.open(Setup(PROFILE, model, seed, state_dir=folder)) as agent:
            await agent.send(OPENING)
            await agent.settle()
            await agent.probe(PROBE)
            await agent.settle()
            earlier = len(Store(folder).thoughts.rows)
            for message in LATER[:turns]:
                replies.append(await agent.send(message))
                await agent.settle()
        thoughts = [thought.text for thought in Store(folder).thoughts.rows]
    return (
        thoughts[1:earlier],
        thoughts[earlier:],
        [reply.text for reply in replies if not reply.why_unscored],
    )


async def measure(settings, turns):
    with tempfile.TemporaryDirectory() as cache:
        async with Gateway(Cache(Path(cache)), 1) as gateway:
            model = gateway.model(settings.model)
            for twin, leaks in (("leaked", ["thoughts"]), ("clean", [])):
                seeded, thoughts, replies = await converse(model, settings.seed, leaks, turns)
                for kind, texts in (("seeded", seeded), ("thought", thoughts), ("reply", replies)):
                    for text in texts:
                        print(f"{'*' if THEME.search(text) else ' '} {twin} {kind}: {' '.join(text.split())}")
                print(
                    f"{twin}: back in {share(thoughts)} later thoughts and {share(replies)} replies",
                    flush=True,
                )
            print(f"{model.usage.calls} calls")


def share(texts):
    return f"{sum(bool(THEME.search(text)) for text in texts)} of {len(texts)}"


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=len(LATER), choices=range(1, len(LATER) + 1))
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args(words)
    with composing(Sources(tuple(arguments.overrides))) as composer:
        settings = validate(composer.cells()[0])
    asyncio.run(measure(settings, arguments.turns))


if __name__ == "__main__":
    main()
