"""Keeps a Python process on loopback. With this folder on PYTHONPATH, it holds for child processes too.

Any other look-up, connection or datagram is written to the file that ATTEMPTS_FILE names, and fails before it
leaves the process. Each process also writes its command line to PROCESSES_FILE.
"""

import os
import sys
from ipaddress import ip_address

_LOOK_UPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")


def _write(variable, line):
    with open(os.environ[variable], "a") as file:  # noqa: PTH123
        print(line, file=file)


def _is_loopback(host):
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host in (None, "localhost")


def _guard(event, arguments):
    if event in _LOOK_UPS:
        host = arguments[0]
    elif event in _SENDS and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if not _is_loopback(host):
        _write("ATTEMPTS_FILE", host)
        raise PermissionError(f"{host} is not loopback")


sys.addaudithook(_guard)
_write("PROCESSES_FILE", sys.orig_argv)

if "uvicorn" in sys.orig_argv:
    # MLflow's server imports litellm only later, and a test cannot tell when. This brings that forward.
    import litellm  # noqa: F401
