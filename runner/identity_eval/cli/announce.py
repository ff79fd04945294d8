"""Prints a line once a server on loopback answers. It runs as a script, beside the server that started it.

python announce.py PORT SERVER_PID LINE
"""

import os
import signal
import sys
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException

_POLL_SECONDS = 0.2


def main(port: int, server_pid: int, line: str) -> None:
    # The parent changes if the server ends.
    while os.getppid() == server_pid:
        if _answers(port):
            print(line, flush=True)
            return
        time.sleep(_POLL_SECONDS)


def _answers(port: int) -> bool:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            connection.getresponse()
    except (OSError, HTTPException):
        return False
    return True


if __name__ == "__main__":
    # Ctrl-C then ends it without a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
