"""Writes text, tables and a progress bar to the terminal, or to a pipe whose reader may stop early."""

import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from tabulate import tabulate
from tqdm import tqdm

from identity_eval.core.text.wording import excerpt

_CONTROL = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
WIDTH = 110
QUOTE = "    > "
# About how many characters of a line stay empty when text is wrapped at spaces.
_WRAP_SLACK = 10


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


def say(text: str = "", error: bool = False) -> None:
    """Print a line without breaking the progress bar. With `error`, it goes to standard error."""
    stream = sys.stderr if error else sys.stdout
    with reader_may_leave(stream):
        tqdm.write(harmless(text), file=stream)


def streams_are_joined() -> bool:
    """Return whether standard output and standard error go to one terminal or file."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):
        return False


def harmless(text: str) -> str:
    """Escape control characters, so that text from a model or a file cannot control the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def table(rows: Sequence[Sequence[Any]], headers: Sequence[str]) -> str:
    """Format a plain text table. Numbers are kept as they are written."""
    return tabulate(rows, headers, disable_numparse=True, preserve_whitespace=True)


def wrapped(text: str, first: str = "", rest: str = "") -> list[str]:
    """Wrap text to `WIDTH`. The first line starts with `first`, and the others with `rest`."""
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def clipped(text: str, most_lines: int | None, first: str, rest: str) -> list[str]:
    """Wrap text, and cut out its middle if it takes more than `most_lines`."""
    text = " ".join(text.split())
    lines = wrapped(text, first, rest)
    if most_lines is None or len(lines) <= most_lines:
        return lines
    return wrapped(excerpt(text, most_lines * (WIDTH - len(first) - _WRAP_SLACK)), first, rest)[:most_lines]


def bullet(text: str) -> str:
    """Format text as one item of a list."""
    return "\n".join(wrapped(text, "- ", "  "))


@contextmanager
def progress(expected_calls: int | None) -> Iterator[Callable[[], None]]:
    """Show one progress bar for all cells, and yield the function that counts a call.

    When the output is not a terminal, the bar is printed only now and then.
    """
    interval_seconds = 0.2 if sys.stderr.isatty() else 30
    with tqdm(
        total=expected_calls,
        unit="call",
        delay=2,
        mininterval=interval_seconds,
        maxinterval=60,
        leave=False,
        smoothing=0.05,
    ) as bar:

        def advance() -> None:
            if bar.total is not None:
                bar.total = max(bar.total, bar.n + 1)
            bar.update()

        yield advance
