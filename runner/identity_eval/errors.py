"""The failures that reach the user as one plain message."""


class InputError(Exception):
    """Bad config or data. The command exits 2."""


class CellError(Exception):
    """A cell cannot finish. The command exits 1, and running it again resumes."""
