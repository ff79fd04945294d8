"""Serve a model with llama.cpp, on loopback, for the length of a `with` block."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from identity_eval.errors import CellError
from identity_eval.models.embedded.weights import prepare

_SLOTS = 1
_SPIN = "10000"


@dataclass(frozen=True)
class Server:
    api_base: str
    api_key: str = field(repr=False)
    slots: int  # How many calls to keep in flight.


@contextmanager
def serve(name: str, *, context_window: int = 8192) -> Iterator[Server]:
    """Prepare the model if need be, and yield once it answers."""
    key = secrets.token_urlsafe(32)
    settings = {"model.path": str(prepare(name)), "model_alias": [name], "api_keys": [key]}
    settings.pop("model_alias")
    # A process of its own gives back all its memory, and keeps llama.cpp's crashes, log and signal
    # handlers from the runner. Its own session keeps Ctrl-C from it.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env={"GOMP_SPINCOUNT": _SPIN, **os.environ},
            start_new_session=True,
        ) as worker,
    ):
        try:
            assert worker.stdin and worker.stdout
            print(json.dumps(settings | _settings(context_window)), file=worker.stdin, flush=True)
            address = worker.stdout.readline().strip()
            if not address:
                status = worker.wait()
                log.seek(0)
                reason = "\n".join(log.read().replace(key, "***").strip().splitlines()[-6:])
                raise CellError(f"llama.cpp could not load {name} (exit status {status}).\n{reason}")
            yield Server(f"{address}/v1", key, _SLOTS)
        finally:
            worker.kill()


def _settings(context_window: int) -> dict[str, object]:
    threads = len(os.sched_getaffinity(0))
    return {
        "hostnames": ["127.0.0.1"],
        "port": 0,
        "ui": False,
        "verbosity": 1,
        "n_ctx": context_window,
        "ctx_shift": False,
        "fit_params": False,
        "n_parallel": _SLOTS,
        "cpuparams.n_threads": threads,
        "cpuparams_batch.n_threads": threads,
        "load_mode": 0,
        "cache_ram_mib": 0,
    }
