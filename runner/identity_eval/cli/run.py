"""Implements `identity-eval [-m]`, which runs a cell or a sweep, and `draft`, which stops before the test."""

from argparse import Namespace
from dataclasses import replace

from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import composing
from identity_eval.config.overrides import key_of
from identity_eval.report.terminal import say
from identity_eval.run.command import run_command
from identity_eval.run.publish import exit_code


def main(arguments: Namespace) -> int:
    sources = sources_of(arguments)
    if arguments.command == "run":
        return exit_code(run_command(sources, say))
    # The default lane has nothing to draft, and it would refuse the keys of the lane that is meant.
    others = tuple(one for one in sources.overrides if not key_of(one).startswith("lane."))
    with composing(replace(sources, overrides=others)) as composer:
        is_default = composer.cells()[0].values["lane"].get("name") == "divergence"
    run_command(sources_of(arguments, *["lane=persona"] * is_default), say, only_draft=True)
    return 0
