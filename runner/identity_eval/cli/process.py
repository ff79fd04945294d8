"""Looks after the command's process: its exit code, which the user's code must not set, and garbage collection."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from identity_eval.core.errors import CellError

_ENDED_EARLY = "an agent or plug-in called {} before the run had finished, so there is no verdict"

_real_exit = os._exit
# The id of the process, once for each command that is running in it. A forked child has another id.
_running: list[int] = []
# By process id, the exit code of a command that has finished.
_final_codes: dict[int, int] = {}

_GC_THRESHOLD = 20_000


@contextmanager
def no_early_success() -> Iterator[None]:
    """Turn `sys.exit(0)` into a `CellError`, and `os._exit(0)` into exit code 1, during the block."""
    if not _running:
        setattr(os, "_exit", _guarded_exit)  # noqa: B010
    _running.append(os.getpid())
    try:
        yield
    except SystemExit as ending:
        if _is_success(ending.code) and os.getpid() in _running:
            raise CellError(_ENDED_EARLY.format("sys.exit")) from ending
        raise
    finally:
        _running.pop()
        if not _running and os._exit is _guarded_exit:
            setattr(os, "_exit", _real_exit)  # noqa: B010


def keep_exit_code(code: int) -> None:
    """Make a later `os._exit(0)`, as in an `atexit` handler, end this process with `code`."""
    _final_codes[os.getpid()] = code
    setattr(os, "_exit", _guarded_exit)  # noqa: B010


def _guarded_exit(status: int) -> NoReturn:
    if not _is_success(status):
        _real_exit(status)
    if os.getpid() in _running:
        with suppress(OSError):
            os.write(2, f"identity-eval: {_ENDED_EARLY.format('os._exit')}\n".encode())
        _real_exit(1)
    _real_exit(_final_codes.get(os.getpid(), status))


def _is_success(code: object) -> bool:
    # The system keeps only the lowest byte.
    return code is None or (isinstance(code, int) and code % 256 == 0)


@contextmanager
def relaxed_gc() -> Iterator[None]:
    """Run the garbage collector less often during the block.

    At the default threshold of 700, scanning imported libraries and stored replies takes a seventh of a run's
    CPU time.
    """
    before = gc.get_threshold()
    if before[0]:
        gc.set_threshold(max(before[0], _GC_THRESHOLD))
    try:
        yield
    finally:
        gc.set_threshold(*before)


def skip_last_collection() -> None:
    """Let the process end without scanning its libraries for garbage, which takes half a second with MLflow."""
    gc.freeze()
