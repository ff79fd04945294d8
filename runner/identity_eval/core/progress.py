"""Defines the callback that reports progress."""

from collections.abc import Callable

# Called once for each step that is finished, such as a model call.
Progress = Callable[[], object]


def no_progress() -> None:
    """Do nothing. This is the default where no progress bar is shown."""
