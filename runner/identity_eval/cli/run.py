"""Implements `identity-eval [-m] [overrides]`, which runs one cell or a sweep."""

from argparse import Namespace

from identity_eval.cli.sources import sources_of
from identity_eval.report.terminal import say
from identity_eval.run.command import run_command
from identity_eval.run.publish import exit_code


def main(arguments: Namespace) -> int:
    return exit_code(run_command(sources_of(arguments), say))
