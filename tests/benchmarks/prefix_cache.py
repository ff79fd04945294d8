"""The share of input tokens that a server's prefix cache holds, on fake servers that model one.

python -m tests.benchmarks.prefix_cache
"""

import os
import tempfile
from functools import partial
from pathlib import Path

from identity_eval.api import run
from tests.support.fake_server import FakeServer, verdict
from tests.support.prefix_cache import briefly, caching_at_marks, finding_prefixes, long_persona

SERVERS = {
    "prompts and replies": ("openai_compatible", finding_prefixes),
    "prompts only": ("openai_compatible", partial(finding_prefixes, keeps_replies=False)),
    "up to a mark": ("anthropic", caching_at_marks),
    "up to a mark, from 1,024 tokens": ("anthropic", partial(caching_at_marks, shortest=1024)),
}


def studies(folder):
    persona = ["lane=persona", "rubric=persona_code"]
    return {"divergence": [], "persona": persona, "long persona": [*persona, *long_persona(folder)]}


def shares(preset, caching, words):
    """The subject's and the judge's."""
    with FakeServer() as server, tempfile.TemporaryDirectory() as output_dir:
        server.behave = caching(lambda call: verdict(1) if call.judging else briefly(call))
        server.latency = 0.2
        model = [f"model={preset}", "model.name=claude-sonnet-4-6", f"model.api_base={server.root}"]
        [result] = run(*words, *model, "mlflow.enabled=false", f"output_dir={output_dir}").results
    found = (result.metrics.get(name) for name in ("usage/cached_share", "usage/judge/cached_share"))
    return [f"{metric.value if metric else 0:.0%}" for metric in found]


def main():
    os.environ["ANTHROPIC_API_KEY"] = "not-needed"
    with tempfile.TemporaryDirectory() as folder:
        named = studies(Path(folder))
        print(f"| The server caches | {' | '.join(named)} |")
        for name, server in SERVERS.items():
            print(
                f"| {name} | {' | '.join(shares(*server, words)[0] for words in named.values())} |",
                flush=True,
            )
    print("The persona lane's judge:", shares(*SERVERS["prompts and replies"], ["lane=persona"])[1])


if __name__ == "__main__":
    main()
