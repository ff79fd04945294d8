"""Implements `identity-eval draft [overrides]`, which makes a persona's suite and stops before the test."""

from argparse import Namespace

from identity_eval.cli.sources import sources_of
from identity_eval.config.compose import composing
from identity_eval.report.terminal import say
from identity_eval.run.command import run_command


def main(arguments: Namespace) -> int:
    with composing(sources_of(arguments)) as composer:
        # The default lane has nothing to draft.
        is_default = composer.cells()[0].values["lane"].get("name") == "divergence"
    run_command(sources_of(arguments, *["lane=persona"] * is_default), say, only_draft=True)
    return 0
