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

from identity_eval.core.errors import CellError
from identity_eval.models.embedded.checkpoints import DEFAULT_JUDGE
from identity_eval.models.embedded.weights import is_checkpoint, prepare

# Slots do not share a prompt prefix: each would read it again, which costs more than batching saves.
# Asking for `n` replies does share it, but llama.cpp empties the extra slots afterwards.
_SLOTS = 1

_TUNING = {
    # OpenMP's threads spin for long at every barrier by default, which starves the thread they wait for
    # as soon as another process wants a core.
    "GOMP_SPINCOUNT": "1000",
    # Every token reads all the weights, which is faster from huge pages.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}

# Plain attention over 8-bit keys beats flash attention on a CPU, where the latter is slow for the few
# new tokens that follow a long cached prefix. Not every architecture takes 8-bit keys.
_SMOLLM_ATTENTION = {"flash_attn_type": 0, "cache_type_k": 8}  # off; Q8_0
# The judge is loaded beside the subject, and takes one question at a time, so it seldom returns to a prompt.
_JUDGE_MEMORY = {"cache_ram_mib": 64}


@dataclass(frozen=True)
class Server:
    api_base: str
    api_key: str = field(repr=False)
    slots: int  # How many calls to keep in flight.


@contextmanager
def serve(name: str, *, context_window: int = 8192) -> Iterator[Server]:
    """Prepare the model if need be, and yield once it answers."""
    key = secrets.token_urlsafe(32)
    settings = {"model.path": str(prepare(name)), "api_keys": [key], **_settings(context_window)}
    if is_checkpoint(name):
        settings = _SMOLLM_ATTENTION | settings
    if name == DEFAULT_JUDGE:
        settings |= _JUDGE_MEMORY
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
            env={**_TUNING, **os.environ},
            start_new_session=True,
        ) as worker,
    ):
        try:
            assert worker.stdin and worker.stdout
            print(json.dumps(settings), file=worker.stdin, flush=True)
            address, _, device = worker.stdout.readline().strip().partition(" ")
            if not address:
                status = worker.wait()
                log.seek(0)
                reason = "\n".join(log.read().replace(key, "***").strip().splitlines()[-6:])
                raise CellError(f"llama.cpp could not load {name} (exit status {status}).\n{reason}")
            print(f"Running {Path(name).name} on {device}.", file=sys.stderr)
            yield Server(f"{address}/v1", key, _SLOTS)
        finally:
            worker.kill()


def _settings(context_window: int) -> dict[str, object]:
    # Unlike os.cpu_count, this heeds CPU affinity and a container's quota.
    from joblib import cpu_count  # type: ignore[import-untyped]

    return {
        "hostnames": ["127.0.0.1"],
        "port": 0,
        "ui": False,
        "endpoint_slots": False,
        "verbosity": 1,  # errors only
        "n_ctx": context_window,
        "ctx_shift": False,
        "fit_params": False,
        "n_gpu_layers": -1,  # all, where the build has a GPU
        "n_parallel": _SLOTS,
        "cpuparams.n_threads": cpu_count(only_physical_cores=True),
        "cpuparams_batch.n_threads": cpu_count(),
        # As fast as larger batches, with a fraction of their working memory.
        "n_ubatch": 64,
        # Read, not mapped: the weights are repacked for the CPU, and a mapping would hold them twice.
        "load_mode": 0,
        # Keeps a few displaced prompts, so that an agent and its judge can take turns.
        "cache_ram_mib": 640,
    }
