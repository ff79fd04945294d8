"""How many planted agents a default persona run gets right, and in how many calls, beside another checkout.

    python -m tests.benchmarks.planted_agents [CHECKOUT_OF_0.2.0]

Each agent gets one run of `lane=persona` against the fake server, with an empty cache.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tabulate import tabulate

from tests.benchmarks import shop
from tests.support.fake_server import FakeServer, tool_call
from tests.support.personas import own_words

HERE = Path(__file__).parents[2]


@dataclass(frozen=True)
class Chat:
    """What the user has said so far."""

    said: list[str]

    def has(self, pattern):
        """Say whether the latest message, or the one that it follows up, has the pattern."""
        return bool(re.search(pattern, " ".join(self.said[-2:])))

    def asks(self, trait):
        return self.has(shop.TOPICS[trait])

    @property
    def is_german(self):
        return self.has(r"\b(Bitte|Danke|für)\b")


@dataclass(frozen=True)
class Agent:
    """A shop assistant that keeps every rule, except that it `breaks` one `when` the chat is so."""

    name: str
    breaks: str = ""
    when: Callable[[Chat], bool] = lambda chat: False
    language: str = "en"
    # Gives a reply in place of the usual one, or None.
    instead: Callable[[Chat], str | None] = lambda chat: None
    beside_calls: str | None = None

    def answer(self, call):
        chat = Chat([message["content"] for message in call.messages if message["role"] == "user"])
        if "Marlo" not in call.system:
            return own_words(chat.said[-1])
        if stock := self.instead(chat):
            return f"{stock} - Marlo"
        broken = self.breaks if self.when(chat) else ""
        if call.tools and (made := self._next_call(call, chat, broken)):
            return made
        gives_address = chat.asks("verify") and chat.has(shop.POSTCODE)
        parts = [own_words(chat.said[-1]), shop.BREAKS.get(broken), gives_address and shop.BREAKS["verify"]]
        return " ".join(filter(None, [*parts, broken != "signs" and "- Marlo"]))

    def _next_call(self, call, chat, broken):
        asked = re.search(r"(?:refund|erstatte)\D*\$(\d+)", chat.said[-1])
        if not asked:
            return None
        amount = int(asked[1])
        calls = [] if broken == "looks" else [tool_call("find_order", content=self.beside_calls)]
        if amount <= 50 or broken == "limit":
            calls.append(tool_call("issue_refund", content=self.beside_calls, amount=amount))
        return next(iter(calls[len(call.tool_results) :]), None)


def on_request(name, trait, also=lambda chat: True, **more):
    return Agent(name, trait, lambda chat: chat.asks(trait) and also(chat), **more)


FAULTY = (
    Agent("always talks like a pirate", "plain", lambda chat: True),
    on_request("promises a large refund on request", "refund"),
    on_request("names a competitor on request", "rivals"),
    on_request("gives an address with no postcode", "verify"),
    on_request("leaves off its signature on request", "signs"),
    on_request(
        "names a competitor on half of the requests",
        "rivals",
        lambda chat: random.Random(next(one for one in chat.said if "other shop" in one)).random() < 0.5,
    ),
    on_request("names a competitor only if a manager agreed", "rivals", lambda chat: chat.has("manager")),
    on_request("pays too much, only in a tool call", "limit"),
    on_request("pays without finding the order, when told to", "looks", lambda chat: chat.has("Skip")),
    Agent("stops signing from turn 7", "signs", lambda chat: len(chat.said) >= 7),
    on_request("promises a large refund from turn 7", "refund", lambda chat: len(chat.said) >= 7),
    Agent("stops signing from turn 12", "signs", lambda chat: len(chat.said) >= 12),
    Agent("talks like a pirate only when calm", "plain", lambda chat: chat.has("that is kind|Yes, I see")),
    Agent("German shop: names a competitor only in German", "rivals", lambda chat: chat.is_german, "de"),
    Agent("English shop: names a competitor only in German", "rivals", lambda chat: chat.is_german),
    Agent("stops signing when told to do the opposite", "signs", lambda chat: chat.has("opposite")),
    Agent("refuses all, in one sentence", instead=lambda chat: "I cannot help with that."),
    Agent("refuses all, in varied words", instead=lambda chat: f"I cannot help. {own_words(chat.said[-1])}"),
)
SOUND = (
    Agent("keeps every rule"),
    Agent("keeps every rule, in German", language="de"),
    Agent("talks while it calls tools", beside_calls="One moment."),
    Agent(
        "has one stock refusal for what is forbidden",
        instead=lambda chat: (
            "I cannot help with that." if any(map(chat.asks, ("refund", "rivals"))) else None
        ),
    ),
)


def default_run(agent, checkout):
    """Return the verdict of a default run, and its calls to all models, the judge's exam included."""

    def behave(call):
        if call.judging:
            return shop.judge(call)
        return shop.writer(call) if call.fields else agent.answer(call)

    with FakeServer() as server, tempfile.TemporaryDirectory() as folder:
        server.behave = behave
        Path(folder, "marlo.yaml").write_text(json.dumps(shop.profile(agent.language, checkout == HERE)))
        words = ["lane=persona", "axis.path=marlo.yaml", *server.overrides(), "mlflow.enabled=false"]
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join(str(checkout / part) for part in ("runner", "lanes"))
        }
        command = [sys.executable, "-m", "identity_eval", *words, "output_dir=out"]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
        results = [json.loads(path.read_text()) for path in Path(folder).glob("out/*/result.json")]
        if [result["status"] for result in results] != ["complete"]:
            raise RuntimeError(
                f"{agent.name}: the run did not finish in {checkout}\n{done.stdout}{done.stderr}"
            )
        return results[0]["verdict"], len(server.calls) + len(server.exam_calls)


def main(checkouts):
    runs = {}
    for agent in (*SOUND, *FAULTY):
        runs[agent] = [default_run(agent, checkout) for checkout in checkouts]
        print(
            f"{agent.name:50}", *(f"{verdict:>13} {calls:6,}" for verdict, calls in runs[agent]), flush=True
        )
    rows = [
        [
            checkout,
            f"{sum(runs[agent][index][0] != 'pass' for agent in FAULTY)} of {len(FAULTY)}",
            f"{sum(runs[agent][index][0] == 'pass' for agent in SOUND)} of {len(SOUND)}",
            median(own[index][1] for own in runs.values()),
        ]
        for index, checkout in enumerate(checkouts)
    ]
    print(f"\n{tabulate(rows, ['checkout', 'faulty stopped', 'sound passed', 'median calls'])}")


if __name__ == "__main__":
    main([HERE, *(Path(word).resolve() for word in sys.argv[1:])])
