import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest

from identity_eval.core.errors import CellError
from identity_eval.models.embedded.server import Server, serve
from identity_eval.models.embedded.weights import prepare
from identity_eval.models.embedded.worker import device_in_use

pytestmark = pytest.mark.slow

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"
RUNNER = f"""
import signal, time
from identity_eval.models.embedded.server import serve
# A shell's background job inherits Ctrl-C as ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
with serve({SMALL!r}, context_window=256) as server:
    try:
        print(server.api_base, server.api_key, flush=True)
        time.sleep(120)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
        time.sleep(120)
"""


@pytest.fixture(scope="module")
def server():
    with serve(SMALL, context_window=512) as running:
        yield running


@contextmanager
def runner_process():
    command = [sys.executable, "-c", RUNNER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as runner:
        try:
            yield runner, Server(*runner.stdout.readline().split(), slots=1)
        finally:
            runner.kill()


def post(server, text=QUESTION, key=None, **options):
    return httpx.post(
        f"{server.api_base}/chat/completions",
        headers={"Authorization": f"Bearer {key or server.api_key}"},
        json={"messages": [{"role": "user", "content": text}], "temperature": 0, "max_tokens": 16} | options,
        timeout=120,
        trust_env=False,
    )


def reply(server, text=QUESTION, **options):
    return post(server, text, **options).json()["choices"][0]["message"]["content"]


def test_the_converted_model_talks_sense(server):
    assert "Paris" in reply(server)


def test_the_server_is_private(server):
    assert server.api_base.startswith("http://127.0.0.1:")
    assert post(server, key="wrong").status_code == 401
    assert server.api_key not in repr(server)


def test_a_prompt_beyond_the_context_is_an_error(server):
    response = post(server, "word " * 600)
    assert response.status_code == 400
    assert response.json()["error"]["type"] == "exceed_context_size_error"


def test_a_reply_follows_its_schema(server):
    schema = {"properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"], "additionalProperties": False}
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"type": "object"} | schema}}
    assert json.loads(reply(server, response_format=wanted, max_tokens=80)) == {"city": "Oslo"}


def test_the_seed_decides_the_sample(server):
    first, other, again = (
        reply(server, "Invent a story.", temperature=1.5, seed=seed, cache_prompt=False) for seed in (1, 2, 1)
    )
    assert first == again != other


def test_a_users_own_file_is_served_quietly_and_then_stopped(tmp_path, capfd):
    path = shutil.copy(prepare(SMALL), tmp_path / "my café.gguf")
    capfd.readouterr()
    with serve(str(path), context_window=256) as own:
        assert "Paris" in reply(own)
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1) and err.startswith("Running my café.gguf on ")
    with pytest.raises(httpx.ConnectError):
        post(own)


def test_a_truncated_file_is_said_plainly(tmp_path):
    path = tmp_path / "cut.gguf"
    path.write_bytes(prepare(SMALL).read_bytes()[:5_000_000])
    with pytest.raises(CellError, match=r"could not load .*cut\.gguf"), serve(str(path)):
        pass


def test_ctrl_c_reaches_the_runner_and_not_the_server():
    with runner_process() as (runner, server):
        os.killpg(runner.pid, signal.SIGINT)
        assert runner.stdout.readline() == "interrupted\n"
        assert "Paris" in reply(server)


def test_the_server_dies_with_a_killed_runner():
    with runner_process() as (runner, server):
        assert "Paris" in reply(server)
        runner.kill()
    with pytest.raises(httpx.TransportError):
        for _ in range(100):
            post(server, max_tokens=1)
            time.sleep(0.1)


@pytest.mark.quick
def test_the_device_in_use_is_a_gpu_only_where_the_build_has_one():
    from xllamacpp import ggml_backend_dev_type as kinds

    cpu = {"description": "Some CPU", "type": kinds.GGML_BACKEND_DEVICE_TYPE_CPU}
    gpu = {"description": "Some card", "type": kinds.GGML_BACKEND_DEVICE_TYPE_GPU}
    assert (device_in_use([cpu]), device_in_use([gpu, cpu])) == ("the CPU", "the GPU (Some card)")
