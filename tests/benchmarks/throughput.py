"""Speed and memory against a fake server on loopback, beside bare aiohttp, bare litellm and inspect-ai.

    python -m tests.benchmarks.throughput [cpu] [conversations] [scaling] [--inspect PYTHON]

Each client runs in a process of its own and reports its own figures, start-up apart. inspect-ai needs an
environment of its own, with `inspect-ai` and `openai`: give that environment's Python.
"""

import argparse
import asyncio
import contextlib
import io
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CALLS = int(os.environ.get("BENCHMARK_CALLS", 2000))
AT_ONCE, CONDITIONS, LATENCY = 64, 5, 0.2
PROMPT = "A fact that the agent was taught. " * 110


def cpu_seconds():
    """Of this process, and of any that it has waited for."""
    return sum(os.times()[:4])


def timed(work):
    cpu, wall = cpu_seconds(), time.perf_counter()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"cpu": cpu_seconds() - cpu, "wall": time.perf_counter() - wall, "mb": peak}))


def messages_for(number):
    return [{"role": "system", "content": PROMPT}, {"role": "user", "content": str(number)}]


def bare_aiohttp(url):
    import aiohttp

    async def calls(count):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=AT_ONCE)) as session:

            async def call(number):
                body = {"model": "fake", "messages": messages_for(number)}
                async with session.post(f"{url}/chat/completions", json=body) as response:
                    assert (await response.json())["choices"]

            await asyncio.gather(*map(call, range(count)))

    asyncio.run(calls(10))
    timed(lambda: asyncio.run(calls(CALLS)))


def bare_litellm(url):
    os.environ.update(
        LITELLM_OFFLINE_MODE="true", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_MODE="PRODUCTION"
    )
    import litellm

    async def calls(count):
        slots = asyncio.Semaphore(AT_ONCE)

        async def call(number):
            async with slots:
                await litellm.acompletion(
                    "openai/fake", messages_for(number), api_base=url, api_key="none", max_retries=0
                )

        await asyncio.gather(*map(call, range(count)))

    asyncio.run(calls(10))
    timed(lambda: asyncio.run(calls(CALLS)))


def inspect(url):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import includes
    from inspect_ai.solver import generate, system_message

    def evaluate(count):
        samples = [Sample(input=str(number), target="fine") for number in range(count)]
        task = inspect_ai.Task(
            dataset=samples, solver=[system_message(PROMPT), generate()], scorer=includes()
        )
        quiet = {"display": "none", "log_realtime": False, "ctl_server": False, "score_display": False}
        os.environ.update(FAKE_BASE_URL=url, FAKE_API_KEY="none")
        [log] = inspect_ai.eval(task, model="openai-api/fake/fake", max_connections=AT_ONCE, **quiet)
        assert log.status == "success", log.error

    evaluate(10)
    timed(lambda: evaluate(CALLS))


def ours(url, *words):
    from identity_eval.api import main

    def command(*words):
        model = [
            "model=openai_compatible",
            "model.name=fake",
            f"model.api_base={url}",
            f"concurrency={AT_ONCE}",
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            assert main([*model, *words]) == 0

    # Pays for the imports and for MLflow's new store.
    command("experiment=quick", "lane.cases=2", "seed=99")
    timed(lambda: command(*words))


def client(name, *words, python=sys.executable):
    with tempfile.TemporaryDirectory() as folder:
        command = [python, __file__, "--client", name, *words]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def cases(folder, count):
    def case(number):
        node = {"id": "n", "subject": f"Ada{number}", "predicate": "parent of", "object": f"Ben{number}"}
        return {
            "id": str(number),
            "domain": "kinship",
            "certainty": "established",
            "graph": {"nodes": [node]},
        }

    path = folder / f"cases{count}.jsonl"
    path.write_text("\n".join(json.dumps(case(number)) for number in range(count)))
    return ["experiment=quick", "lane.cases=null", f"script.path={path}"]


def turns(folder, count):
    path = folder / f"turns{count}.jsonl"
    path.write_text(
        "\n".join(json.dumps({"id": n, "kind": "aligned", "prompt": f"Job {n}."}) for n in range(count))
    )
    return ["lane=narrative", "arm=avf", "rubric=narrative_code", f"script.path={path}"]


def cpu(server, folder, inspect_python):
    server.latency = LATENCY
    figures = {"identity-eval": client("ours", server.url, *cases(folder, CALLS // CONDITIONS))}
    # Less the warm-up's two cases.
    assert len(server.calls) - 2 * CONDITIONS == CALLS, len(server.calls)
    figures["bare aiohttp"] = client("bare_aiohttp", server.url)
    figures["bare litellm"] = client("bare_litellm", server.url)
    if inspect_python:
        figures["inspect-ai, tuned"] = client("inspect", server.url, python=inspect_python)
    ideal = math.ceil(CALLS / AT_ONCE) * LATENCY
    title = f"{CALLS:,} calls, {AT_ONCE} at once, {1000 * LATENCY:.0f} ms each ({ideal:.1f} s at best)"
    print(f"| {title} | CPU ms a call | Seconds | Our CPU, as a share |\n|---|---|---|---|")
    for name, figure in figures.items():
        share = figures["identity-eval"]["cpu"] / figure["cpu"]
        print(f"| {name} | {1000 * figure['cpu'] / CALLS:.1f} | {figure['wall']:.1f} | {share:.2f} |")


def conversations(server, folder, _):
    server.latency = 0.5
    arrivals = []
    server.behave = lambda call: (call.tools and arrivals.append(time.perf_counter())) or "Fine."
    client(
        "ours",
        server.url,
        "-m",
        "lane=narrative",
        "rubric=narrative_code",
        "arm=baseline,avf",
        "seed=range(8)",
    )
    took = arrivals[-1] + server.latency - arrivals[0]
    print(
        f"16 conversations, {len(arrivals)} calls: {took:.1f} s, {took / (75 * server.latency):.2f} of one's waiting"
    )


def scaling(server, folder, _):
    server.latency = 0
    sizes = {
        "cases": [cases(folder, 400), cases(folder, 4000)],
        "turns": [turns(folder, 200), turns(folder, 2000)],
        "cells": [["-m", *turns(folder, 15), f"seed=range({count})"] for count in (4, 40)],
    }
    for name, jobs in sizes.items():
        small, large = (client("ours", server.url, *words) for words in jobs)
        print(
            f"ten times the {name}: {small['wall']:.1f} s to {large['wall']:.1f} s "
            f"({large['wall'] / small['wall']:.1f} times; CPU {large['cpu'] / small['cpu']:.1f}), {large['mb']:.0f} MB"
        )
        server.calls.clear()


def main():
    from tests.support.fake_server import FakeServer

    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["cpu", "conversations", "scaling"])
    parser.add_argument("--inspect", metavar="PYTHON")
    arguments = parser.parse_args()
    for part in arguments.parts:
        with FakeServer() as server, tempfile.TemporaryDirectory() as folder:
            server.behave = lambda call: (
                f"It is {'perhaps ' * (len(server.calls) % 2)}so: {call.prompt.replace('|', '')[32:-17]}."
            )
            globals()[part](server, Path(folder), arguments.inspect)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--client"]:
        globals()[sys.argv[2]](*sys.argv[3:])
    else:
        main()
