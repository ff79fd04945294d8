"""What a command costs when there is little or nothing to call, start-up and MLflow included.

    python -m tests.benchmarks.repeats

Each figure is one whole process. A cell is the quick divergence run of 60 calls, on a server that answers at once.
The large sweeps are made of copies of one finished cell, since collecting them would take minutes.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from identity_eval.config.compose import Sources, composing
from identity_eval.run.cell import plan_cells
from tests.support.fake_server import FakeServer
from tests.support.studies import echo


def timed(*words):
    """Prints nothing, and returns the seconds on the clock and on the CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "identity_eval", *words], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def copy_first_cell(words):
    with composing(Sources(tuple(words), multirun=True)) as composer:
        first, *others = (cell.folder.path for cell in plan_cells(composer.cells()))
    for folder in others:
        if not folder.exists():
            shutil.copytree(first, folder, ignore=shutil.ignore_patterns("report.html"))


def show(what, wall, cpu):
    print(f"{what:<46}{wall:6.1f} s  ({cpu:.1f} s of CPU)", flush=True)


def measure(server, output_dir):
    server.behave = echo
    words = [*server.overrides(), "experiment=quick", "lane.cases=12", f"output_dir={output_dir}"]
    timed(*words, "seed=0")
    server.calls.clear()
    one_cell = timed(*words, "seed=1")
    calls = len(server.calls)
    show(f"a cell of {calls} calls, in an existing folder", *one_cell)

    copy_first_cell([*words, "seed=range(200)"])
    timed("-m", *words, "seed=range(200)", "mlflow.traces=none")
    seconds = {}
    for cells in (200, 50, 2):
        sweep = ["-m", *words, f"seed=range({cells})", "mlflow.traces=none"]
        if cells != 200:
            timed(*sweep)
        seconds[cells], cpu = timed(*sweep)
        show(f"repeating a finished sweep of {cells} cells", seconds[cells], cpu)
    assert len(server.calls) == calls, "a repeat made calls"
    print(f"50 cells take {seconds[50] / seconds[2]:.2f} times as long as 2")


if __name__ == "__main__":
    with FakeServer() as fake, tempfile.TemporaryDirectory() as scratch:
        measure(fake, Path(scratch))
