"""Handles writing to a pipe whose reader, such as `head`, may stop early."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def reader_may_leave(stream: TextIO) -> Iterator[None]:
    """Discard the output if the pipe's reader has gone.

    The command then still writes its files and returns its own exit code.
    """
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
