"""What each command costs on a small input and on ten times that, in seconds of CPU, and what MLflow adds.

    python -m tests.benchmarks.commands shell|python [NAME ...]

From the shell, each figure is a whole process. From Python, it is a call of `main` after a first one has imported
everything. Each run has a new output folder. All that follows the report counts as MLflow's, the end of the
process too. The server answers at once, which gives MLflow its largest share.
"""

import contextlib
import io
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PERSONA = ["axis=wren", "script=persona_short", "rubric=persona_code", "strict=false"]
CHAT = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "We keep seeds."}] * 5


def commands(times, folder, model):
    """Yield each command's name and words. A command that reads runs follows the one that made them."""

    def run(name, *words):
        return name, [*words, *model, f"output_dir={folder / name}"]

    seeds = ("-m", f"seed=range({times})")
    chats = (
        json.dumps({"id": f"c{n}", "messages": CHAT}).replace("seeds", f"{n} seeds")
        for n in range(100 * times)
    )
    (folder / "chats.jsonl").write_text("\n".join(chats))
    yield run("cfg", "--cfg", *seeds)
    yield run("dry_run", "dry_run=true", *seeds)
    yield run("divergence", "experiment=quick", "script=divergence_public", f"lane.cases={12 * times}")
    yield run("narrative", "experiment=narrative", "rubric=narrative_code", *seeds)
    yield "analyse", ["analyse", folder / "narrative", "gates=[{metric:hedge_rate,op:'<',threshold:0.5}]"]
    yield "compare", ["compare", folder / "narrative", f"output_dir={folder / 'compare'}"]
    yield run("contamination", "lane=contamination", "arm=avf", "lane.settle_seconds=0", *seeds)
    witness = (
        "rubric=self_report_code",
        "arm=baseline",
        "audit_settle_seconds=0",
        "require_clean=false",
        f"lane.histories={2 * times}",
    )
    yield run("self_report", "lane=self_report", *witness)
    yield run("persona", "lane=persona", *PERSONA, *seeds)
    yield run("carryover", "lane=carryover", *PERSONA, "rubric=carryover_code", "arm=chat", *seeds)
    logs = ("lane=logs", *PERSONA, f"script.path={folder / 'chats.jsonl'}")
    yield (
        "logs",
        [*(word for word in logs if word != "script=persona_short"), f"output_dir={folder / 'logs'}"],
    )


def timed(words, is_whole_process=False):
    """Return the seconds of CPU that this process had used before the command, at its report, and after it."""
    from identity_eval.cli.main import main

    before, printed, reported = time.process_time(), io.StringIO(), []

    def write(text):
        if "Report: " in text:
            reported.append(time.process_time())
        return io.StringIO.write(printed, text)

    printed.write = write
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        sys.argv[1:] = map(str, words)
        code = main(None if is_whole_process else sys.argv[1:])
    assert code in (0, 3) and "MLflow failed" not in printed.getvalue(), printed.getvalue()
    after = time.process_time()
    # The report is announced before anything is logged.
    return before, reported[-1] if reported else after, after


def process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def from_the_shell(words):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with process() as fresh:
        _, rest, _ = fresh.submit(timed, words, True).result()
    return rest, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before - rest


def measure(way, chosen, model):
    with tempfile.TemporaryDirectory() as scratch, process() as warm:

        def from_python(words):
            before, reported, after = warm.submit(timed, words).result()
            return reported - before, after - reported

        timer = {"shell": from_the_shell, "python": from_python}[way]
        timer(["-m", "experiment=quick", "seed=0,1", *model, f"output_dir={scratch}/first"])
        sizes = [commands(times, Path(tempfile.mkdtemp(dir=scratch)), model) for times in (1, 10)]
        for (name, small), (_, large) in zip(*sizes, strict=True):
            if name in chosen or not chosen:
                figures = ("{:5.1f} + {:4.1f} s".format(*timer(words)) for words in (small, large))
                print(f"{name:<14}", *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    from tests.support.fake_server import FakeServer, verdict
    from tests.support.studies import echo

    with FakeServer() as fake:
        fake.behave = lambda call: verdict(1) if call.judging else f"{echo(call)} Reply {call.seed}."
        measure(sys.argv[1], sys.argv[2:], fake.overrides())
