"""Looking for a private text in all that a command stored and printed."""

from identity_eval.core import private, sealing
from identity_eval.core.text import secrets


def forget_private_values():
    """The next command then knows as little as a new process does."""
    for known in (private.stored_forms, private.shown_forms, private.variable_of, secrets.secret_variables):
        known.clear()
    sealing._salts.clear()


def leaks(outcome, text):
    files = [path for path in outcome.output_dir.rglob("*") if path.is_file()]
    printed = ["the terminal"] if text in outcome.out + outcome.err else []
    return printed + [path.name for path in files if text.encode() in bytes(path) + path.read_bytes()]
