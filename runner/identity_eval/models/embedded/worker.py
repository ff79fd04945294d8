"""Runs the model in a process of its own.

It reads llama.cpp's parameters from stdin, and writes its address and device to stdout.
"""

import functools
import json
import os
import sys
import threading
from typing import Any


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_the_runner).start()
    # Whatever llama.cpp prints joins its log, so that line is all that the runner reads.
    with os.fdopen(os.dup(1), "w") as runner:
        os.dup2(2, 1)
        import xllamacpp

        parameters = xllamacpp.CommonParams()
        for key, value in settings.items():
            *parents, field = key.split(".")
            setattr(functools.reduce(getattr, parents, parameters), field, value)
        server = xllamacpp.Server(parameters)
        print(server.listening_address, device_in_use(xllamacpp.get_device_info()), file=runner)
    threading.Event().wait()


def device_in_use(devices: list[dict[str, Any]]) -> str:
    """Describe the device that runs the model: the GPUs that llama.cpp's build can use, or else the CPU."""
    gpus = [device["description"] for device in devices if device["type"].name.endswith("GPU")]
    return f"the GPU ({', '.join(gpus)})" if gpus else "the CPU"


def _exit_with_the_runner() -> None:
    # The system closes this pipe however the runner ends, even by kill -9.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
