"""Runs evaluations from Python, with the same arguments as the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike

from identity_eval.agents.external.python.factory import Factory, standing_in
from identity_eval.cli.main import parse
from identity_eval.cli.process import no_early_success
from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import Sources
from identity_eval.config.overrides import key_of, quoted
from identity_eval.core.errors import InputError
from identity_eval.core.signals import on_termination, until_terminated
from identity_eval.run.command import arun_command, run_command
from identity_eval.run.outcome import Outcome

Word = str | PathLike[str]


def run(*words: Word, factory: Factory | None = None) -> Outcome:
    """Run an evaluation and return its `Outcome`. Each word is one argument of the `identity-eval` command.

    It also works inside a running event loop, such as a notebook's. Bad input raises `InputError`. `factory` makes
    your own agent, and takes the place of `arm.factory`.
    """
    with on_termination(), _with_factory(_sources(words), factory) as sources, no_early_success():
        return run_command(sources, _print_nothing)


async def arun(*words: Word, factory: Factory | None = None) -> Outcome:
    """Run an evaluation as `run` does, but on the caller's event loop."""
    with _with_factory(_sources(words), factory) as sources, no_early_success():
        return await until_terminated(arun_command(sources, _print_nothing))


@contextmanager
def _with_factory(sources: Sources, factory: Factory | None) -> Iterator[Sources]:
    if factory is None:
        yield sources
        return
    given = {key_of(text): text for text in sources.overrides}
    if "arm.factory" in given or given.get("arm", "arm=python") != "arm=python":
        raise InputError("factory=... is for arm=python, and takes the place of arm.factory")
    with standing_in(factory) as name:
        yield replace(sources, overrides=("arm=python", *sources.overrides, f"arm.factory={quoted(name)}"))


def _sources(words: tuple[Word, ...]) -> Sources:
    if any(isinstance(word, list | tuple) for word in words):
        raise InputError('give each word as an argument of its own, as in run("lane=narrative", "seed=1")')
    command, arguments = parse([str(word) for word in words])
    if command != "run" or arguments.command != "run":
        raise InputError("run() runs cells; for another command, or a flag such as --cfg, call main([...])")
    return sources_of(arguments)


def _print_nothing(text: str) -> None:
    """Print nothing. The outcome holds the text, and the caller can print that."""
