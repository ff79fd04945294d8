"""Defines the errors that the user sees as one plain message, without a traceback."""

from identity_eval.core.private import hide_private


class _ShownError(Exception):
    def __str__(self) -> str:
        return hide_private(super().__str__())


class InputError(_ShownError):
    """Raised for bad config or data. The command prints the message and exits with code 2."""


class CellError(_ShownError):
    """Raised when a cell cannot finish.

    The command exits with code 1, and running it again resumes the cell.
    """


class SettingError(InputError):
    """Raised for bad config at a known key, so that the message can point to its place in the user's file."""

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key


class QuotingError(CellError):
    """An error that quotes a provider or an agent.

    The quote may contain a sealed case, so `summary` leaves it out.
    """

    def __init__(self, summary: str, said: str = "") -> None:
        super().__init__(f"{summary}.{said}")
        self.summary = hide_private(summary)
