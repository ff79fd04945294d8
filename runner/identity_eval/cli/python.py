"""The command's words, given from Python."""

from os import PathLike

from identity_eval.cli.main import parse
from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import Sources
from identity_eval.core.errors import InputError
from identity_eval.sweep.command import arun_command, run_command
from identity_eval.sweep.outcome import Outcome

Word = str | PathLike[str]


def run(*words: Word) -> Outcome:
    """Does what `identity-eval WORDS` does, also inside a running event loop. Bad input raises `InputError`."""
    return run_command(_sources(words), _quietly)


async def arun(*words: Word) -> Outcome:
    """`run`, on the caller's event loop."""
    return await arun_command(_sources(words), _quietly)


def _sources(words: tuple[Word, ...]) -> Sources:
    if any(isinstance(word, list | tuple) for word in words):
        raise InputError('give each word as an argument of its own, as in run("lane=narrative", "seed=1")')
    command, arguments = parse([str(word) for word in words])
    if command != "run" or arguments.cfg:
        raise InputError(
            f"run() runs cells; for {'--cfg' if command == 'run' else command}, call main([...])"
        )
    return sources_of(arguments)


def _quietly(text: str) -> None:
    """The outcome holds the text, and prints it when asked."""
