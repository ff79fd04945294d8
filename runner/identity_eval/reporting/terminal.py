"""Writing to the terminal: text, tables and progress."""

import re
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tabulate import tabulate
from tqdm import tqdm

from identity_eval.core.pipes import reader_may_leave

_CONTROL = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
WIDTH = 110


def say(text: str = "", error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    with reader_may_leave(stream):
        tqdm.write(harmless(text), file=stream)


def harmless(text: str) -> str:
    """Text from models and files can hold terminal escapes, which are shown and not obeyed."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def table(rows: Sequence[Sequence[Any]], headers: Sequence[str]) -> str:
    return tabulate(rows, headers, disable_numparse=True, preserve_whitespace=True)


def wrapped(text: str, first: str = "", rest: str = "") -> list[str]:
    """Lines that fit the terminal, led by `first` and then by `rest`."""
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def bullet(text: str) -> str:
    return "\n".join(wrapped(text, "- ", "  "))


@contextmanager
def progress(expected_calls: int | None) -> Iterator[Callable[[], None]]:
    """One bar for all cells. In a log file it prints a line now and then."""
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
