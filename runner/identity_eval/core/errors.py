"""The failures that reach the user as one plain message."""


class InputError(Exception):
    """Bad config or data. The command exits 2."""


class CellError(Exception):
    """A cell cannot finish. The command exits 1, and running it again resumes."""


class SettingError(InputError):
    """Bad config at a known key, so that the message can point into the user's file."""

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key


class QuotingError(CellError):
    """Holds what a provider or an agent said. That may quote a sealed case, and `summary` leaves it out."""

    def __init__(self, summary: str, said: str = "") -> None:
        super().__init__(f"{summary}.{said}")
        self.summary = summary
